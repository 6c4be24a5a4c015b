-- Claims due servers, taking turns among the tenants near the head of the queue. A claim moves
-- the due time to its own end, so the job runs again if its registry dies.
-- name: ClaimDueServers :many
WITH head AS (
    SELECT s.id, s.tenant_id, s.due_at, s.attempts FROM server_jobs s
    WHERE s.queued AND s.due_at <= now() AND coalesce(s.claimed_until, 'epoch') < now()
      AND s.tenant_id <> ALL (@busy_tenants::uuid[])
      AND (SELECT src.enabled FROM server_sources src WHERE src.id = s.id)
    ORDER BY s.due_at LIMIT 256
), turns AS (
    SELECT id FROM head
    ORDER BY row_number() OVER (PARTITION BY tenant_id ORDER BY attempts, due_at, id), due_at
    LIMIT @max_jobs
), free AS (
    SELECT s.id FROM server_jobs s
    WHERE s.id IN (SELECT id FROM turns) AND s.due_at <= now() AND coalesce(s.claimed_until, 'epoch') < now()
    FOR NO KEY UPDATE SKIP LOCKED
)
UPDATE server_jobs s
SET claim_id = gen_random_uuid(), attempts = s.attempts + 1,
    claimed_until = now() + make_interval(secs => @lease_seconds), due_at = now() + make_interval(secs => @lease_seconds)
WHERE s.id IN (SELECT id FROM free)
RETURNING s.id, s.tenant_id, s.claim_id::uuid AS claim_id, s.due_at,
          (SELECT h.health FROM server_health h WHERE h.id = s.id)::integer AS health;

-- Takes a server's claim whether it is due or not.
-- name: ClaimServer :one
UPDATE server_jobs s
SET claim_id = gen_random_uuid(), attempts = s.attempts + 1,
    claimed_until = now() + make_interval(secs => @lease_seconds), due_at = now() + make_interval(secs => @lease_seconds)
WHERE s.id = @id
RETURNING s.id, s.tenant_id, s.claim_id::uuid AS claim_id, s.due_at,
          (SELECT h.health FROM server_health h WHERE h.id = s.id)::integer AS health;

-- name: RenewClaim :exec
UPDATE server_jobs SET claimed_until = now() + make_interval(secs => @lease_seconds)
WHERE id = @id AND claim_id = @claim_id::uuid;

-- name: ServerAttempts :one
SELECT attempts FROM server_jobs WHERE id = $1;

-- A due time that was moved during the job stands: the server changed under it.
-- name: ReleaseClaim :exec
UPDATE server_jobs
SET claim_id = NULL, claimed_until = NULL, attempts = @attempts,
    due_at = CASE WHEN due_at = @claimed_due_at THEN now() + make_interval(secs => @wait_seconds) ELSE due_at END
WHERE id = @id AND claim_id = @claim_id::uuid;

-- name: HastenServers :exec
UPDATE server_jobs j SET due_at = least(j.due_at, greatest(now(), h.synced_at + make_interval(secs => @gap_seconds)))
FROM server_health h WHERE j.id = ANY (@ids::uuid[]) AND h.id = j.id;

-- name: QueueAllServers :execrows
UPDATE server_jobs s SET due_at = least(s.due_at, now())
WHERE s.id IN (SELECT src.id FROM server_sources src WHERE src.enabled AND NOT src.draft);

-- name: RediscoverManagedServers :exec
WITH locked AS (
    SELECT s.id FROM servers s WHERE s.tenant_id = $1 AND s.managed AND s.enabled ORDER BY s.id FOR NO KEY UPDATE
), reset AS (
    UPDATE server_health SET health = 1, cause = NULL WHERE id IN (SELECT id FROM locked) RETURNING id
)
UPDATE server_jobs SET due_at = 'epoch', attempts = 0, claim_id = NULL, claimed_until = NULL WHERE id IN (SELECT id FROM reset);

-- name: DiscoveryTarget :one
SELECT pool, revision FROM server_sources WHERE id = $1 AND enabled;

-- name: LockDiscovered :one
SELECT s.tenant_id, s.name, s.draft, h.health, h.cause, h.tool_count, h.tools_revision, h.synced_at, s.listing_id
FROM servers s JOIN server_health h ON h.id = s.id
WHERE s.id = $1 FOR NO KEY UPDATE OF s, h;

-- name: DiscoveredSource :one
SELECT revision, sharing FROM server_sources WHERE id = $1;

-- name: SetServerStatus :exec
WITH noted AS (
    UPDATE server_health h
    SET health = @health, cause = @cause, sealed_stderr = @sealed_stderr, protocol_version = @protocol_version, synced_at = now(),
        down_since = CASE WHEN @healthy::boolean THEN NULL ELSE coalesce(h.down_since, now()) END
    WHERE h.id = @id RETURNING h.id
)
UPDATE server_jobs SET attempts = 0 WHERE id IN (SELECT id FROM noted) AND @healthy::boolean;

-- Each server's subscriptions follow it, and healthy ones come first.
-- name: ProbedServers :many
SELECT src.id, src.source_id, src.pool, src.revision, h.synced_at, (h.health = @healthy::integer)::boolean AS healthy
FROM server_sources src JOIN server_health h ON h.id = src.id
WHERE src.enabled AND NOT src.draft AND src.kind = ANY (@kinds::integer[]) AND h.health IN (@healthy::integer, @failing::integer)
  AND (EXISTS (SELECT FROM bindings b WHERE b.server_id = src.id AND b.enabled)
       OR EXISTS (SELECT FROM live_group_bindings g WHERE g.server_id = src.id AND g.enabled))
ORDER BY src.source_id, h.health <> @healthy::integer, src.id;

-- name: ServerHealth :one
SELECT health, cause FROM server_health WHERE id = $1;

-- name: ServerTenant :one
SELECT tenant_id FROM servers WHERE id = $1;
