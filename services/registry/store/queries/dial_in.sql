-- name: DialInToken :one
SELECT * FROM dial_in_tokens WHERE server_id = $1;

-- name: PutDialInToken :exec
INSERT INTO dial_in_tokens (server_id, digest, from_file) VALUES ($1, $2, $3)
ON CONFLICT (server_id) DO UPDATE SET digest = excluded.digest, from_file = excluded.from_file;

-- name: DeleteDialInToken :exec
DELETE FROM dial_in_tokens WHERE server_id = $1;

-- Raising the revision announces the change, and has the api check its sockets.
-- name: ReopenDialIn :exec
WITH reopened AS (UPDATE servers s SET revision = s.revision + 1 WHERE s.id = $1 RETURNING s.id)
UPDATE server_jobs SET due_at = now() WHERE id IN (SELECT id FROM reopened);

-- name: DialInsByDigest :many
SELECT d.digest, d.server_id, s.tenant_id
FROM dial_in_tokens d
JOIN servers s ON s.id = d.server_id
JOIN tenants t ON t.id = s.tenant_id
WHERE d.digest = ANY (@digests::bytea[]) AND s.kind = @kind AND NOT t.disabled;
