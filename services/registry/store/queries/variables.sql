-- Another replica waits here until these are done, so it does not serve before then.
-- name: ClaimUnescapedSettings :many
DELETE FROM unescaped_settings WHERE id IN (SELECT id FROM unescaped_settings ORDER BY id LIMIT @max_rows FOR UPDATE) RETURNING id;

-- name: SealedServerSettings :one
SELECT sealed_settings FROM servers WHERE id = $1 FOR NO KEY UPDATE;

-- name: SealedBindingSettings :many
SELECT id, sealed_settings FROM bindings WHERE id = ANY (@ids::uuid[]) ORDER BY id FOR NO KEY UPDATE;

-- name: ResealServer :exec
UPDATE servers SET shown_settings = $2, sealed_settings = $3 WHERE id = $1;
