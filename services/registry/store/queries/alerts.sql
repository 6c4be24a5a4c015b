-- name: Channel :one
SELECT * FROM channels WHERE tenant_id = $1 AND id = $2;

-- name: ChannelNamed :one
SELECT * FROM channels WHERE tenant_id = $1 AND name = $2;

-- name: Channels :many
SELECT * FROM channels WHERE tenant_id = $1 ORDER BY name;

-- name: TroubledChannels :many
SELECT * FROM channels WHERE tenant_id = $1 AND enabled AND failures >= $2 ORDER BY name;

-- name: PutChannel :exec
INSERT INTO channels AS c (id, tenant_id, name, sealed_settings, enabled, managed, public_only) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (id) DO UPDATE
SET name = excluded.name, sealed_settings = excluded.sealed_settings, holds_json = false, enabled = excluded.enabled,
    managed = excluded.managed, public_only = excluded.public_only, version = c.version + 1;

-- name: ForgetDeliveries :exec
UPDATE channels SET delivered_at = NULL, last_failure = NULL, failures = 0, retry_at = 'epoch' WHERE id = $1;

-- name: DeleteChannel :exec
DELETE FROM channels WHERE id = $1;

-- The language is that of the longest-standing owner who has chosen one.
-- name: ChannelTenant :one
SELECT t.trusted, coalesce((
    SELECT u.language FROM members m JOIN users u ON u.id = m.user_id
    WHERE m.tenant_id = t.id AND m.role = 3 AND u.language <> '' ORDER BY m.created_at LIMIT 1
), '')::text AS language
FROM tenants t WHERE t.id = $1;

-- name: TryLockAlertScan :one
SELECT pg_try_advisory_xact_lock(hashtext('alert scan'))::boolean AS locked, now()::timestamptz AS now;

-- name: Incidents :many
SELECT * FROM incidents;

-- name: AddIncidents :copyfrom
INSERT INTO incidents (id, tenant_id, subject_id, kind, moment, alerted, well_since) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: DeleteIncidents :exec
DELETE FROM incidents WHERE id = ANY (@ids::uuid[]);

-- No discovery runs for a withdrawn subscription, so nothing else notes that it is down.
-- The one that is due once its listing returns ends that.
-- name: NoteWithdrawals :exec
WITH noted AS (
    UPDATE server_health h SET down_since = now()
    FROM servers s
    WHERE s.id = h.id AND s.listing_id IS NOT NULL AND h.down_since IS NULL AND s.enabled AND NOT s.draft
      AND s.tenant_id IN (SELECT t.id FROM alerted_tenants t)
      AND NOT EXISTS (SELECT FROM listing_views l WHERE l.id = s.listing_id)
    RETURNING h.id
)
UPDATE server_jobs SET due_at = least(due_at, now()) WHERE id IN (SELECT id FROM noted);

-- name: TroubledSubjects :many
SELECT * FROM alert_subjects WHERE failing AND moment IS NOT NULL AND (kind <> 'token' OR moment < @expiring_before::timestamptz);

-- name: AlertSubjects :many
SELECT * FROM alert_subjects WHERE subject_id = ANY (@ids::uuid[]);

-- name: AddAlerts :exec
INSERT INTO alerts (channel_id, id, body)
SELECT c.id, a.id, a.body
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@tenant_ids::uuid[]) AS tenant_id, unnest(@bodies::bytea[]) AS body) a
JOIN channels c ON c.tenant_id = a.tenant_id AND c.enabled;

-- name: OldestAlerts :many
SELECT id, body FROM alerts WHERE channel_id = $1 ORDER BY id LIMIT $2;

-- In seconds, and zero if none waits.
-- name: AlertAges :one
SELECT coalesce(extract(epoch FROM now() - min(created_at)), 0)::float8 AS oldest,
       coalesce(extract(epoch FROM now() - max(created_at)), 0)::float8 AS newest
FROM alerts WHERE channel_id = $1;

-- name: DeleteAlerts :exec
DELETE FROM alerts WHERE channel_id = @channel_id AND id = ANY (@ids::uuid[]);

-- name: DeleteChannelAlerts :exec
DELETE FROM alerts WHERE channel_id = $1;

-- name: DeleteAlertsBefore :execrows
DELETE FROM alerts WHERE created_at < $1;

-- name: ClaimChannels :many
UPDATE channels SET claimed_until = now() + make_interval(secs => @seconds::float8)
WHERE id = ANY (ARRAY(
    SELECT c.id FROM channels c
    WHERE c.enabled AND c.retry_at <= now() AND c.claimed_until < now() AND EXISTS (SELECT FROM alerts a WHERE a.channel_id = c.id)
    ORDER BY c.retry_at LIMIT @max_rows FOR NO KEY UPDATE SKIP LOCKED
))
RETURNING id, tenant_id;

-- name: ReleaseChannel :exec
UPDATE channels SET claimed_until = now() + make_interval(secs => @after_seconds::float8) WHERE id = @id;

-- Returns the seconds until the reserved time, and no row if that would be more than max_seconds.
-- name: ReserveSendTime :one
UPDATE channels SET free_at = greatest(free_at, now()) + make_interval(secs => @gap_seconds::float8)
WHERE id = @id AND free_at <= now() + make_interval(secs => @max_seconds::float8)
RETURNING (extract(epoch FROM free_at - now()) - @gap_seconds::float8)::float8 AS seconds;

-- These two say nothing of a channel that has been edited meanwhile.
-- name: NoteChannelSuccess :exec
UPDATE channels SET delivered_at = now(), last_failure = NULL, failures = 0, retry_at = now() WHERE id = $1 AND version = $2;

-- name: NoteChannelFailure :exec
UPDATE channels SET last_failure = @failure, failures = failures + 1, retry_at = now() + make_interval(secs => @retry_seconds::float8)
WHERE id = @id AND version = @version;
