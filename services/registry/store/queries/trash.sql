-- It comes before either end moves to the trash.
-- name: TrashBindings :exec
WITH moved AS (
    DELETE FROM bindings b WHERE b.endpoint_id = ANY (@endpoint_ids::uuid[]) OR b.server_id = ANY (@server_ids::uuid[]) RETURNING b.*
)
INSERT INTO removed_bindings SELECT * FROM moved;

-- name: TrashEndpoints :exec
UPDATE endpoints SET removed_from = tenant_id, removed_at = now(), tenant_id = @trash_id, version = version + 1
WHERE id = ANY (@ids::uuid[]);

-- A dial-in token that the file chose is freed for another server. The file gives it again.
-- name: TrashServers :exec
WITH freed AS (DELETE FROM dial_in_tokens WHERE server_id = ANY (@ids::uuid[]) AND from_file)
UPDATE servers SET removed_from = tenant_id, removed_at = now(), tenant_id = @trash_id, version = version + 1
WHERE id = ANY (@ids::uuid[]);

-- name: TrashedEndpoints :many
SELECT * FROM endpoints WHERE removed_from = @tenant_id::uuid ORDER BY removed_at DESC, id;

-- name: TrashedServers :many
SELECT * FROM servers WHERE removed_from = @tenant_id::uuid ORDER BY removed_at DESC, id;

-- name: RestoreEndpoints :exec
UPDATE endpoints SET tenant_id = removed_from, removed_from = NULL, removed_at = NULL, managed = @managed, version = version + 1
WHERE id = ANY (@ids::uuid[]);

-- name: RestoreServer :exec
UPDATE servers SET tenant_id = removed_from, removed_from = NULL, removed_at = NULL, managed = @managed, version = version + 1
WHERE id = @id;

-- name: ServersOfTrashedBindings :many
SELECT s.id FROM servers s WHERE s.tenant_id = $1 AND EXISTS (SELECT FROM removed_bindings r WHERE r.server_id = s.id) ORDER BY s.id;

-- Brings back those of a server's bindings whose endpoints are out of the trash.
-- name: RestoreBindings :many
WITH moved AS (
    DELETE FROM removed_bindings r USING endpoints e
    WHERE r.server_id = $1 AND e.id = r.endpoint_id AND e.tenant_id = r.tenant_id
    RETURNING r.*
)
INSERT INTO bindings SELECT * FROM moved RETURNING id, endpoint_id, naming, other_names;

-- name: DeleteTrashBefore :exec
WITH old_endpoints AS (DELETE FROM endpoints e WHERE e.removed_from IS NOT NULL AND e.removed_at < @before::timestamptz)
DELETE FROM servers s WHERE s.removed_from IS NOT NULL AND s.removed_at < @before::timestamptz;
