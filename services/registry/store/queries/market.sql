-- name: LockAnyServer :one
SELECT * FROM servers WHERE id = $1 AND NOT draft FOR NO KEY UPDATE;

-- name: SetPublication :exec
UPDATE servers SET offered = $2, published = $3, sharing = $4, version = version + 1, updated_at = now() WHERE id = $1;

-- name: ReconnectSubscriptions :exec
UPDATE servers
SET revision = revision + 1, health = 1, cause = NULL, due_at = now(), attempts = 0, claim_id = NULL, claimed_until = NULL
WHERE listing_id = @listing_id::uuid AND NOT draft;

-- name: Listing :one
SELECT * FROM listing_views WHERE id = $1;

-- The lock keeps its publisher from moving it while credentials for it are being stored.
-- name: ShareListedServer :one
SELECT s.* FROM servers s WHERE s.id = $1 AND EXISTS (SELECT FROM listing_views l WHERE l.id = s.id) FOR SHARE;

-- name: Subscriptions :many
SELECT id, listing_id::uuid AS listing_id FROM servers
WHERE tenant_id = @tenant_id AND listing_id = ANY (@listing_ids::uuid[]) AND NOT draft;

-- name: OwnerEmails :many
SELECT DISTINCT ON (tenant_id) tenant_id, email FROM member_views
WHERE tenant_id = ANY (@ids::uuid[]) AND role = 3 -- owner
ORDER BY tenant_id, created_at;
