-- name: Webhook :one
SELECT * FROM webhooks WHERE id = $1;

-- name: PutWebhook :exec
INSERT INTO webhooks (id, sealed_target, host, managed, public_only) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (id) DO UPDATE
SET sealed_target = excluded.sealed_target, host = excluded.host, managed = excluded.managed, public_only = excluded.public_only,
    delivered_at = NULL, last_failure = NULL, failures = 0, retry_at = 'epoch';

-- name: DeleteWebhook :exec
DELETE FROM webhooks WHERE id = $1;

-- name: TryLockAlertScan :one
SELECT pg_try_advisory_xact_lock(hashtext('alert scan'));

-- name: Incidents :many
SELECT * FROM incidents;

-- name: AddIncidents :copyfrom
INSERT INTO incidents (id, tenant_id, subject_id, kind, moment) VALUES ($1, $2, $3, $4, $5);

-- name: DeleteIncidents :exec
DELETE FROM incidents WHERE id = ANY (@ids::uuid[]);

-- No discovery runs for a withdrawn subscription, so nothing else notes that it is down.
-- The one that is due once its listing returns ends that.
-- name: NoteWithdrawals :exec
WITH noted AS (
    UPDATE server_health h SET down_since = now()
    FROM servers s
    WHERE s.id = h.id AND s.listing_id IS NOT NULL AND h.down_since IS NULL AND s.enabled AND NOT s.draft
      AND s.tenant_id IN (SELECT w.id FROM webhooks w)
      AND NOT EXISTS (SELECT FROM listing_views l WHERE l.id = s.listing_id)
    RETURNING h.id
)
UPDATE server_jobs SET due_at = least(due_at, now()) WHERE id IN (SELECT id FROM noted);

-- name: TroubledSubjects :many
SELECT * FROM alert_subjects
WHERE failing AND moment < now() + make_interval(secs => CASE kind WHEN 'token' THEN @token_seconds::float8 ELSE -(@down_seconds::float8) END);

-- name: AlertSubjects :many
SELECT * FROM alert_subjects WHERE subject_id = ANY (@ids::uuid[]);

-- name: AddAlerts :copyfrom
INSERT INTO alerts (id, tenant_id, body) VALUES ($1, $2, $3);

-- name: OldestAlert :one
SELECT * FROM alerts WHERE tenant_id = $1 ORDER BY id LIMIT 1;

-- name: DeleteAlert :exec
DELETE FROM alerts WHERE id = $1;

-- name: DeleteAlertsBefore :execrows
DELETE FROM alerts WHERE created_at < $1;

-- name: ClaimWebhooks :many
UPDATE webhooks SET claimed_until = now() + make_interval(secs => @seconds::float8)
WHERE id = ANY (ARRAY(
    SELECT w.id FROM webhooks w
    WHERE w.retry_at <= now() AND w.claimed_until < now() AND EXISTS (SELECT FROM alerts a WHERE a.tenant_id = w.id)
    ORDER BY w.retry_at LIMIT @max_rows FOR NO KEY UPDATE SKIP LOCKED
))
RETURNING id;

-- name: ReleaseWebhook :exec
UPDATE webhooks SET claimed_until = 'epoch' WHERE id = $1;

-- name: NoteWebhookSuccess :exec
UPDATE webhooks SET delivered_at = now(), last_failure = NULL, failures = 0, retry_at = now() WHERE id = $1;

-- name: NoteWebhookFailure :exec
UPDATE webhooks SET last_failure = @failure, failures = failures + 1, retry_at = now() + make_interval(secs => @retry_seconds::float8)
WHERE id = @id;
