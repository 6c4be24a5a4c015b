-- name: PutServer :exec
INSERT INTO servers AS s (id, tenant_id, name, description, folded_name, folded_text, enabled, managed, kind, host, pool,
                          timeout_millis, forward_identity, shown_settings, sealed_settings, listing_id, draft, draft_of, confirm,
                          public_only, editors_only, shapes_catalog)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)
ON CONFLICT (id) DO UPDATE
SET name = excluded.name, description = excluded.description, folded_name = excluded.folded_name,
    folded_text = excluded.folded_text, enabled = excluded.enabled, kind = excluded.kind, host = excluded.host,
    pool = excluded.pool, timeout_millis = excluded.timeout_millis, forward_identity = excluded.forward_identity,
    shown_settings = excluded.shown_settings, sealed_settings = excluded.sealed_settings, confirm = excluded.confirm,
    public_only = excluded.public_only, editors_only = excluded.editors_only, shapes_catalog = excluded.shapes_catalog,
    version = s.version + 1, updated_at = now();

-- Replaces the sessions of a server and its subscriptions, and discovers them without
-- waiting for a discovery that uses the old settings.
-- name: ReconnectServer :exec
WITH reconnected AS (
    UPDATE servers s SET revision = s.revision + 1 WHERE s.id = @id OR (s.listing_id = @id AND NOT s.draft) RETURNING s.id
), reset AS (
    UPDATE server_health SET health = 1, cause = NULL, sealed_stderr = NULL WHERE id IN (SELECT id FROM reconnected) RETURNING id
)
UPDATE server_jobs SET due_at = 'epoch', attempts = 0, claim_id = NULL, claimed_until = NULL WHERE id IN (SELECT id FROM reset);

-- name: DropSubscriberCredentials :exec
UPDATE servers SET shown_settings = NULL, sealed_settings = NULL, version = version + 1
WHERE listing_id = @listing_id::uuid AND NOT draft AND sealed_settings IS NOT NULL;

-- name: LockServer :one
SELECT * FROM servers WHERE tenant_id = $1 AND id = $2 AND NOT draft FOR NO KEY UPDATE;

-- name: ServerRow :one
SELECT * FROM servers WHERE tenant_id = $1 AND id = $2 AND NOT draft;

-- name: ServerRows :many
SELECT * FROM servers WHERE tenant_id = $1 AND NOT draft ORDER BY id;

-- name: ServerViews :many
SELECT * FROM server_views WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]) AND NOT draft ORDER BY id;

-- name: TestedServer :one
SELECT * FROM server_views WHERE id = $1;

-- name: ServerIDs :many
SELECT id FROM servers WHERE tenant_id = $1 AND NOT draft ORDER BY id;

-- name: CountServers :one
SELECT count(*) FROM servers WHERE tenant_id = $1 AND NOT draft;

-- name: DeleteServers :exec
DELETE FROM servers WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]);

-- name: DeleteAbandonedDrafts :exec
DELETE FROM servers WHERE draft AND created_at < now() - make_interval(secs => @age_seconds);

-- name: EnabledSources :many
SELECT * FROM server_sources WHERE id = ANY (@ids::uuid[]) AND enabled;

-- name: PoolServerIDs :many
SELECT id FROM server_sources WHERE pool = $1 AND enabled AND NOT draft;

-- name: ServerPool :one
SELECT pool FROM server_sources WHERE id = $1;

-- In a tenant that is not trusted, every server is public only, so none stands out.
-- name: PublicOnlyServerIDs :many
SELECT s.id FROM servers s JOIN tenants t ON t.id = s.tenant_id WHERE s.id = ANY (@ids::uuid[]) AND s.public_only AND t.trusted;
