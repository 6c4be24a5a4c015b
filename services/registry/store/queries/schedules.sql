-- name: AddSchedule :one
INSERT INTO schedules (id, tenant_id, endpoint_id, device, tool, server_id, server_tool, sealed_arguments, agreed, repeat, wall_clock, time_zone, due_at, job_id, job_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
RETURNING *;

-- name: LockSchedulesOf :exec
SELECT pg_advisory_xact_lock(hashtext('schedules'), hashtext(@endpoint_id::text));

-- name: CountSchedules :one
SELECT count(*) AS of_endpoint, count(*) FILTER (WHERE device = @device) AS of_device
FROM schedules WHERE endpoint_id = @endpoint_id AND due_at IS NOT NULL;

-- name: TrimEndedSchedules :exec
DELETE FROM schedules WHERE id IN (
    SELECT s.id FROM schedules s WHERE s.endpoint_id = @endpoint_id AND s.due_at IS NULL ORDER BY s.last_due_at DESC OFFSET @kept
);

-- name: ScheduleByID :one
SELECT sqlc.embed(s), e.name AS endpoint_name FROM schedules s JOIN endpoints e ON e.id = s.endpoint_id WHERE s.id = $1;

-- name: TenantSchedules :many
SELECT sqlc.embed(s), e.name AS endpoint_name FROM schedules s JOIN endpoints e ON e.id = s.endpoint_id
WHERE s.tenant_id = @tenant_id AND s.id < @before ORDER BY s.id DESC LIMIT @max_rows;

-- name: EndpointSchedules :many
SELECT * FROM schedules WHERE endpoint_id = @endpoint_id AND id < @before ORDER BY id DESC LIMIT @max_rows;

-- name: DeviceSchedules :many
SELECT * FROM schedules WHERE endpoint_id = $1 AND device = $2 ORDER BY due_at, id;

-- name: TroubledSchedules :many
SELECT sqlc.embed(s), e.name AS endpoint_name FROM schedules s JOIN endpoints e ON e.id = s.endpoint_id
WHERE s.tenant_id = @tenant_id AND s.troubled AND s.last_due_at > @since ORDER BY s.last_due_at DESC LIMIT @max_rows;

-- name: DeleteSchedule :one
DELETE FROM schedules WHERE tenant_id = $1 AND id = $2 RETURNING *;

-- This and the next change no row if another job has taken over.
-- name: DeleteScheduleOfJob :exec
DELETE FROM schedules WHERE id = $1 AND job_id = $2;

-- name: MoveSchedule :execrows
UPDATE schedules
SET time_zone = @time_zone, due_at = @due_at, running = @running, job_id = @job_id, job_at = @job_at,
    last_due_at = @last_due_at, last_outcome = @last_outcome, last_cause = @last_cause, troubled = @troubled
WHERE id = @id AND job_id = @was_job_id;

-- name: NextScheduleJob :one
SELECT job_at FROM schedules WHERE job_at IS NOT NULL ORDER BY job_at LIMIT 1;

-- Whether a tenant has that many jobs in a span of time.
-- name: HasScheduleCrowd :one
SELECT EXISTS (
    SELECT FROM schedules
    WHERE tenant_id = @tenant_id AND job_at >= @since AND job_at < @until
    ORDER BY job_at OFFSET @crowd
);

-- name: EndpointsThatRepeat :many
SELECT DISTINCT endpoint_id FROM schedules WHERE repeat > 1;

-- name: RepeatingSchedules :many
SELECT * FROM schedules WHERE endpoint_id = ANY (@endpoint_ids::uuid[]) AND repeat > 1 AND NOT running;

-- name: CommitWithoutWaiting :exec
SET LOCAL synchronous_commit = off;
