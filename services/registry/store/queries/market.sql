-- name: LockAnyServer :one
SELECT * FROM servers WHERE id = $1 AND NOT draft FOR NO KEY UPDATE;

-- Read it after the server is locked, which keeps it as it is.
-- name: Publication :one
SELECT s.id, coalesce(l.offered, false)::boolean AS offered, coalesce(l.published, false)::boolean AS published,
       coalesce(l.sharing, 0)::integer AS sharing
FROM servers s LEFT JOIN server_listings l ON l.id = s.id WHERE s.id = $1;

-- name: SetPublication :exec
WITH changed AS (UPDATE servers s SET version = s.version + 1, updated_at = now() WHERE s.id = $1 RETURNING s.id)
INSERT INTO server_listings (id, offered, published, sharing) SELECT changed.id, $2, $3, $4 FROM changed
ON CONFLICT (id) DO UPDATE SET offered = excluded.offered, published = excluded.published, sharing = excluded.sharing;

-- name: ReconnectSubscriptions :exec
WITH reconnected AS (
    UPDATE servers s SET revision = s.revision + 1 WHERE s.listing_id = @listing_id::uuid AND NOT s.draft RETURNING s.id
), reset AS (
    UPDATE server_health SET health = 1, cause = NULL WHERE id IN (SELECT id FROM reconnected) RETURNING id
)
UPDATE server_jobs SET due_at = now(), attempts = 0, claim_id = NULL, claimed_until = NULL WHERE id IN (SELECT id FROM reset);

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
