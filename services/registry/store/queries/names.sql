-- name: ServerNames :many
SELECT id, name FROM servers WHERE id = ANY (@ids::uuid[]);

-- name: KnownTools :many
SELECT server_id, name, plain_name, number, contested, gone FROM tools
WHERE server_id = ANY (@server_ids::uuid[]) ORDER BY server_id, number;

-- name: ContestTools :exec
UPDATE tools SET contested = true WHERE server_id = @server_id AND number >= @first_number;

-- name: PlainNameIsShared :one
SELECT EXISTS (
    SELECT FROM tools t JOIN servers s ON s.id = t.server_id
    WHERE s.tenant_id = @tenant_id AND s.id <> @server_id AND NOT s.draft AND t.plain_name = ANY (@names::text[])
);

-- name: BindingsWithOtherNames :many
SELECT server_id, enabled, shown_settings, naming FROM bindings b WHERE b.tenant_id = $1 AND b.other_names
UNION
SELECT server_id, enabled, shown_settings, naming FROM live_group_bindings g WHERE g.tenant_id = $1 AND g.other_names;

-- A server's bindings to some endpoints, and the others there, their own or their groups', that may hold one of the candidates.
-- Bindings that are alike come as one row.
-- name: RivalBindings :many
SELECT b.server_id, b.enabled, b.shown_settings, b.naming, array_agg(b.endpoint_id)::uuid[] AS endpoint_ids
FROM bindings b
WHERE b.endpoint_id = ANY (@endpoint_ids::uuid[])
GROUP BY b.server_id, b.enabled, b.shown_settings, b.naming
HAVING bool_or(b.other_names) OR b.server_id = @server_id OR @every_server::boolean
    OR EXISTS (SELECT FROM tools t WHERE t.server_id = b.server_id AND t.plain_name = ANY (@candidates::text[]))
UNION ALL
SELECT g.server_id, g.enabled, g.shown_settings, g.naming, array_agg(e.id)::uuid[] AS endpoint_ids
FROM endpoints e JOIN live_group_bindings g ON g.tenant_id = e.tenant_id AND g.group_name = ANY (e.groups)
WHERE e.id = ANY (@endpoint_ids::uuid[]) AND g.server_id <> @server_id
  AND (g.other_names OR @every_server::boolean
       OR EXISTS (SELECT FROM tools t WHERE t.server_id = g.server_id AND t.plain_name = ANY (@candidates::text[])))
GROUP BY g.server_id, g.enabled, g.shown_settings, g.naming;

-- name: ServerNamings :many
SELECT id, endpoint_id, naming, other_names FROM bindings
WHERE server_id = @server_id AND (@also_empty::boolean OR octet_length(naming) > 0);

-- name: SetNamings :exec
UPDATE bindings b SET naming = given.naming, other_names = given.other_names
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@namings::bytea[]) AS naming, unnest(@other_names::boolean[]) AS other_names) given
WHERE b.id = given.id;

-- The server just before this one, if both are new, await their first lists, and share an endpoint or a group.
-- name: OlderUndiscoveredServer :one
SELECT older.id, (sqlc.arg(age_seconds)::float8 - extract(epoch FROM now() - older.created_at))::float8 AS seconds_left
FROM servers s
JOIN server_health h ON h.id = s.id
CROSS JOIN LATERAL (
    SELECT o.id, o.created_at FROM servers o
    WHERE o.tenant_id = s.tenant_id AND o.id < s.id AND o.enabled AND o.created_at > now() - make_interval(secs => sqlc.arg(age_seconds)::float8)
      AND (SELECT oh.tools_revision = 0 FROM server_health oh WHERE oh.id = o.id)
      AND (EXISTS (SELECT FROM bindings a JOIN bindings b ON b.endpoint_id = a.endpoint_id
                   WHERE a.server_id = s.id AND a.enabled AND b.server_id = o.id AND b.enabled)
           OR EXISTS (SELECT FROM live_group_bindings a JOIN live_group_bindings b ON b.group_id = a.group_id
                      WHERE a.server_id = s.id AND a.enabled AND b.server_id = o.id AND b.enabled))
    ORDER BY o.id DESC LIMIT 1
) older
WHERE s.id = @id AND h.tools_revision = 0 AND s.created_at > now() - make_interval(secs => sqlc.arg(age_seconds)::float8);

-- The rest serves the upgrade from 0.1.

-- name: UnnamedTenants :many
SELECT tenant_id FROM unnamed_tenants ORDER BY tenant_id;

-- name: ClaimUnnamedTenant :execrows
DELETE FROM unnamed_tenants WHERE tenant_id = $1;

-- Servers that offer their tools, or will as soon as their tenant is enabled.
-- name: LiveServerIDs :many
SELECT s.id FROM servers s JOIN server_sources src ON src.id = s.id WHERE s.id = ANY (@ids::uuid[]) AND s.enabled;

-- name: SetPlainNames :exec
UPDATE tools t SET plain_name = given.name
FROM unnest(@names::text[]) WITH ORDINALITY AS given (name, place)
WHERE t.server_id = @server_id AND t.position = given.place - 1;

-- name: OldBindings :many
SELECT id, endpoint_id, server_id, enabled, shown_settings FROM bindings WHERE endpoint_id = ANY (@endpoint_ids::uuid[]) ORDER BY id;
