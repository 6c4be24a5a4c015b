-- name: AddGroup :one
INSERT INTO groups (id, tenant_id, name, folded_name, folded_text, managed) VALUES ($1, $2, $3, $4, '', $5) RETURNING *;

-- name: SaveGroup :exec
UPDATE groups
SET name = @name, folded_name = @folded_name, folded_text = @folded_text, is_default = @is_default,
    shown_settings = @shown_settings, revision = @revision, staged_revision = @staged_revision, version = version + 1, updated_at = now()
WHERE id = @id;

-- name: GroupRow :one
SELECT * FROM groups WHERE tenant_id = $1 AND id = $2;

-- name: GroupRows :many
SELECT * FROM groups WHERE tenant_id = $1 ORDER BY id;

-- name: GroupsByID :many
SELECT * FROM groups WHERE id = ANY (@ids::uuid[]) ORDER BY id;

-- name: GroupNames :many
SELECT name FROM groups WHERE tenant_id = $1 ORDER BY folded_name;

-- name: DefaultGroup :one
SELECT * FROM groups WHERE tenant_id = $1 AND is_default;

-- name: UnmarkDefaultGroup :exec
UPDATE groups SET is_default = false, version = version + 1, updated_at = now() WHERE id = $1;

-- name: DeleteGroup :exec
DELETE FROM groups WHERE id = $1;

-- name: AddGroupRevision :one
INSERT INTO group_revisions (group_id, number, base, was_staged, restored_from, actor)
SELECT @group_id, coalesce(max(r.number), 0) + 1, @base, @was_staged, @restored_from, @actor FROM group_revisions r WHERE r.group_id = @group_id
RETURNING number;

-- name: DeleteOldGroupRevisions :exec
DELETE FROM group_revisions WHERE group_id = @group_id AND number <= @last AND number <> @kept;

-- name: GroupRevision :one
SELECT * FROM group_revisions WHERE group_id = $1 AND number = $2;

-- name: GroupRevisions :many
SELECT * FROM group_revisions WHERE group_id = @group_id AND number < @before ORDER BY number DESC LIMIT @max_rows;

-- name: AddGroupBindings :copyfrom
INSERT INTO group_bindings (id, group_id, revision, server_id, enabled, shown_settings, sealed_settings, naming, other_names, first_new_tool)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- A server in the trash keeps its bindings, for when it returns.
-- name: GroupBindings :many
SELECT sqlc.embed(b), s.name AS server_name, (s.removed_from IS NOT NULL)::boolean AS trashed
FROM group_bindings b JOIN servers s ON s.id = b.server_id
WHERE b.group_id = $1 AND b.revision = $2
ORDER BY b.server_id;

-- One statement, so that a stage and its revisions agree.
-- name: RouteGroupRows :many
SELECT g.id AS group_id, (CASE WHEN row_number() OVER (PARTITION BY g.id ORDER BY b.server_id, b.revision) = 1 THEN g.shown_settings END)::bytea AS group_settings,
       g.staged_revision, b.id, b.revision, b.server_id, b.enabled, b.shown_settings, b.sealed_settings, b.naming, b.first_new_tool
FROM groups g LEFT JOIN group_bindings b ON b.group_id = g.id AND b.revision IN (g.revision, g.staged_revision)
WHERE g.id = ANY (@ids::uuid[])
ORDER BY g.id, b.server_id, b.revision;

-- name: TenantServerIDs :many
SELECT id FROM servers WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]) AND NOT draft;

-- The bindings that meet a group's on some endpoint, and may hold one of the candidates.
-- name: GroupRivals :many
WITH rivals AS (
    SELECT DISTINCT t.server_id FROM tools t JOIN servers s ON s.id = t.server_id
    WHERE s.tenant_id = @tenant_id AND s.id <> @server_id AND t.plain_name = ANY (@candidates::text[])
), own AS (
    SELECT b.endpoint_id, b.server_id, b.enabled, b.shown_settings, b.naming
    FROM bindings b WHERE b.tenant_id = @tenant_id AND b.other_names AND b.server_id <> @server_id
    UNION ALL
    SELECT b.endpoint_id, b.server_id, b.enabled, b.shown_settings, b.naming
    FROM rivals JOIN bindings b ON b.server_id = rivals.server_id
)
SELECT own.server_id, own.enabled, own.shown_settings, own.naming
FROM own WHERE (SELECT @group_name::text = ANY (e.groups) FROM endpoints e WHERE e.id = own.endpoint_id)
UNION
SELECT b.server_id, b.enabled, b.shown_settings, b.naming
FROM live_group_bindings b
WHERE b.tenant_id = @tenant_id AND b.group_name <> @group_name::text AND b.server_id <> @server_id
  AND CASE WHEN b.other_names OR b.server_id IN (SELECT rivals.server_id FROM rivals)
           THEN EXISTS (SELECT FROM endpoints e WHERE e.tenant_id = @tenant_id AND e.groups @> ARRAY[@group_name::text, b.group_name])
      END;

-- name: ServerGroupNamings :many
SELECT id, group_id, group_name, revision FROM live_group_bindings
WHERE server_id = @server_id AND (@also_empty::boolean OR octet_length(naming) > 0)
ORDER BY group_id, revision;

-- name: SetGroupNaming :exec
UPDATE group_bindings SET naming = $2, other_names = $3 WHERE id = $1;

-- name: GroupMembers :many
SELECT id, managed FROM endpoints WHERE tenant_id = @tenant_id AND groups @> ARRAY[@name::text] ORDER BY id;

-- name: AnnounceGroupMembers :exec
SELECT announce('endpoint', tenant_id, id) FROM endpoints WHERE tenant_id = @tenant_id AND groups @> ARRAY[@name::text];

-- Endpoints have few distinct lists of groups, so they are counted by list before any is taken apart.
-- name: GroupTotals :many
SELECT member.name::text AS name, sum(lists.endpoints)::integer AS endpoints,
       coalesce(sum(lists.endpoints) FILTER (WHERE lists.state = 2), 0)::integer AS connected,
       coalesce(sum(lists.endpoints) FILTER (WHERE lists.state NOT IN (6, 7)), 0)::integer AS dialled
FROM (
    SELECT e.groups, e.state, count(*) AS endpoints FROM endpoint_views e
    WHERE e.tenant_id = @tenant_id AND e.groups && @names::text[]
    GROUP BY 1, 2
) lists, unnest(lists.groups) AS member (name)
GROUP BY 1;

-- Routes hold groups' ids, so no gateway needs to hear of it.
-- name: RenameGroupInEndpoints :exec
UPDATE endpoints SET groups = array_replace(groups, @old_name::text, @new_name::text)
WHERE tenant_id = @tenant_id AND groups @> ARRAY[@old_name::text];

-- name: EmptyGroup :exec
UPDATE endpoints SET groups = array_remove(groups, @name::text), version = version + 1, updated_at = now()
WHERE tenant_id = @tenant_id AND groups @> ARRAY[@name::text];

-- name: MoveEndpoints :execrows
UPDATE endpoints SET groups = @groups::text[], version = version + 1, updated_at = now()
WHERE id = ANY (@ids::uuid[]) AND groups <> @groups::text[];

-- name: EnableEndpoints :many
UPDATE endpoints SET enabled = @enabled, version = version + 1, updated_at = now()
WHERE id = ANY (@ids::uuid[]) AND enabled <> @enabled
RETURNING id;

-- name: DialledEndpointIDs :many
SELECT id FROM endpoints WHERE id = ANY (@ids::uuid[]) AND enabled AND sealed_url IS NOT NULL;

-- It passes over revisions that are gone. The order keeps two writers from a deadlock.
-- name: AddGroupCalls :exec
INSERT INTO group_calls AS c (group_id, revision, staged_revision, calls, errors, total_micros, max_micros)
SELECT g.id, r.number, g.staged_revision, given.calls, given.errors, given.total_micros, given.max_micros
FROM (SELECT unnest(@group_ids::uuid[]) AS group_id, unnest(@revisions::bigint[]) AS revision, unnest(@calls::bigint[]) AS calls,
             unnest(@errors::bigint[]) AS errors, unnest(@total_micros::bigint[]) AS total_micros, unnest(@max_micros::bigint[]) AS max_micros) given
JOIN groups g ON g.id = given.group_id
JOIN group_revisions r ON r.group_id = g.id AND r.number = given.revision
ORDER BY g.id, r.number
FOR KEY SHARE OF r
ON CONFLICT (group_id, revision, staged_revision) DO UPDATE
SET calls = c.calls + excluded.calls, errors = c.errors + excluded.errors,
    total_micros = c.total_micros + excluded.total_micros, max_micros = greatest(c.max_micros, excluded.max_micros);

-- With a staged revision other than 0, it sums only the calls made beside that one.
-- name: GroupCallFigures :one
SELECT coalesce(sum(calls), 0)::bigint AS calls, coalesce(sum(errors), 0)::bigint AS errors,
       coalesce(sum(total_micros), 0)::bigint AS total_micros, coalesce(max(max_micros), 0)::bigint AS max_micros
FROM group_calls WHERE group_id = @group_id AND revision = @revision AND @staged_revision::bigint IN (0, staged_revision);

-- name: ServeGroupRevision :exec
UPDATE groups
SET revision = CASE WHEN @staged::boolean THEN revision ELSE @number::bigint END,
    staged_revision = CASE WHEN @staged::boolean THEN @number::bigint ELSE 0 END
WHERE id = @id;

-- name: SetGroupManaged :exec
UPDATE groups SET managed = $2 WHERE id = $1;

-- name: GroupMembersNamed :many
SELECT id, name FROM endpoints WHERE tenant_id = @tenant_id AND groups @> ARRAY[@group_name::text] AND name = ANY (@names::text[]);
