-- name: AddCallBatch :execrows
INSERT INTO call_batches (id) VALUES ($1) ON CONFLICT DO NOTHING;

-- name: HoldTenants :many
SELECT id FROM tenants WHERE id = ANY (@ids::uuid[]) FOR KEY SHARE;

-- Stores chunks, and adds their totals to each roll-up that is still kept. The order keeps registries from deadlocking.
-- name: AddCallChunks :exec
WITH chunk AS (
    SELECT unnest(@ids::text[])::uuid AS id, unnest(@tenant_ids::text[])::uuid AS tenant_id,
           unnest(@endpoint_ids::text[])::uuid AS endpoint_id, unnest(@server_ids::text[])::uuid AS server_id,
           unnest(@tools::text[]) COLLATE "C" AS tool, unnest(@outcomes::integer[]) AS outcome,
           unnest(@first_micros::bigint[]) AS first_micros, unnest(@last_micros::bigint[]) AS micros,
           unnest(@records::bytea[]) AS records, unnest(@sealed_payloads::bytea[]) AS sealed_payloads,
           unnest(@calls::bigint[]) AS calls, unnest(@total_micros::bigint[]) AS total_micros, unnest(@max_micros::bigint[]) AS max_micros,
           unnest(@hour_micros::bigint[]) AS hour_micros
), stored AS (
    INSERT INTO call_chunks (id, tenant_id, endpoint_id, server_id, first_micros, last_micros, outcome, tool, records, sealed_payloads)
    SELECT id, tenant_id, endpoint_id, server_id, first_micros, micros, outcome, tool, records, sealed_payloads FROM chunk
), step AS (
    SELECT unnest(@step_seconds::integer[]) AS seconds, unnest(@kept_from_micros::bigint[]) AS kept_from
)
INSERT INTO call_rollups AS r (tenant_id, step_seconds, shape, start_micros, endpoint_id, server_id, tool, outcome, calls, total_micros, max_micros)
SELECT c.tenant_id, step.seconds, shape.number,
       CASE step.seconds WHEN 3600 THEN c.hour_micros ELSE c.micros - c.micros % (step.seconds * 1000000::bigint) END,
       CASE WHEN shape.number = 1 THEN '00000000-0000-0000-0000-000000000000' ELSE c.endpoint_id END,
       CASE WHEN shape.number = 2 THEN '00000000-0000-0000-0000-000000000000' ELSE c.server_id END,
       CASE WHEN shape.number = 2 THEN '' ELSE c.tool END,
       c.outcome, sum(c.calls), sum(c.total_micros), max(c.max_micros)
FROM chunk c
JOIN step ON c.micros >= step.kept_from
CROSS JOIN (SELECT generate_series(1, 3) AS number) shape
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
ORDER BY 1, 2, 3, 4, 5, 6, 7, 8
ON CONFLICT (tenant_id, step_seconds, shape, start_micros, endpoint_id, server_id, tool, outcome) DO UPDATE
SET calls = r.calls + excluded.calls, total_micros = r.total_micros + excluded.total_micros,
    max_micros = greatest(r.max_micros, excluded.max_micros);

-- name: AddCallNames :exec
INSERT INTO call_names (tenant_id, day_micros, server_id, tool, agent_tool)
SELECT unnest(@tenant_ids::text[])::uuid, unnest(@day_micros::bigint[]), unnest(@server_ids::text[])::uuid,
       unnest(@tools::text[]), unnest(@agent_tools::text[])
ORDER BY 1, 2, 3, 4, 5
ON CONFLICT DO NOTHING;

-- name: CallNames :many
SELECT DISTINCT server_id, tool, agent_tool FROM call_names
WHERE tenant_id = @tenant_id AND day_micros >= @from_micros AND day_micros < @before_micros;

-- Has each query of this transaction planned for its own filters, and never compiled.
-- name: PlanForArguments :exec
SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true);

-- Here and in CallFigures, tools picks the index and server_tools tells apart two servers' tools of one name.
-- The planner takes array_position to pass nearly every row, as it does, but would guess ANY to pass few.
-- name: CallChunks :many
SELECT call_chunks.id, endpoint_id, server_id, last_micros, outcome, tool, records, (sealed_payloads IS NOT NULL)::boolean AS has_payloads
FROM call_chunks
WHERE call_chunks.tenant_id = @tenant_id AND last_micros >= @last_from AND last_micros < @last_before AND first_micros <= @first_until
  AND (sqlc.narg(endpoint_id)::uuid IS NULL OR endpoint_id = sqlc.narg(endpoint_id))
  AND (sqlc.narg(group_name)::text IS NULL OR EXISTS (SELECT FROM endpoints e WHERE e.id = endpoint_id AND sqlc.narg(group_name)::text = ANY (e.groups)))
  AND (sqlc.narg(server_id)::uuid IS NULL OR server_id = sqlc.narg(server_id))
  AND (sqlc.narg(tool)::text IS NULL OR tool = sqlc.narg(tool))
  AND (@tools::text[] IS NULL OR tool = ANY (@tools::text[]) AND array_position(@server_tools::text[], server_id::text || tool) IS NOT NULL)
  AND (@outcomes::integer[] IS NULL OR outcome = ANY (@outcomes::integer[]))
ORDER BY last_micros DESC, call_chunks.id DESC
LIMIT sqlc.narg(max_rows);

-- name: CallPayloads :one
SELECT sealed_payloads FROM call_chunks WHERE id = $1;

-- Sums roll-ups by "time", "tool", "server" or "endpoint", busiest first. Outcomes 2 to 4 are errors.
-- name: CallFigures :many
SELECT coalesce(start_micros, 0)::bigint AS start_micros, coalesce(tool, id::text, '')::text AS key, calls, errors, total_micros, max_micros,
       (count(*) OVER ())::integer AS row_count
FROM (
    SELECT CASE WHEN @sum_by::text = 'time' THEN r.start_micros END AS start_micros,
           CASE WHEN @sum_by::text = 'tool' THEN r.tool END AS tool,
           CASE @sum_by::text WHEN 'server' THEN r.server_id WHEN 'endpoint' THEN r.endpoint_id END AS id,
           sum(r.calls::float8)::bigint AS calls,
           sum(CASE WHEN r.outcome BETWEEN 2 AND 4 THEN r.calls::float8 ELSE 0 END)::bigint AS errors,
           sum(r.total_micros::float8)::float8 AS total_micros, max(r.max_micros)::bigint AS max_micros
    FROM call_rollups r
    WHERE r.tenant_id = @tenant_id AND r.step_seconds = @step_seconds AND r.shape = @shape
      AND r.start_micros >= @from_micros AND r.start_micros < @before_micros
      AND (sqlc.narg(endpoint_id)::uuid IS NULL OR r.endpoint_id = sqlc.narg(endpoint_id))
      AND (sqlc.narg(group_name)::text IS NULL OR EXISTS (SELECT FROM endpoints e WHERE e.id = r.endpoint_id AND sqlc.narg(group_name)::text = ANY (e.groups)))
      AND (sqlc.narg(server_id)::uuid IS NULL OR r.server_id = sqlc.narg(server_id))
      AND (sqlc.narg(tool)::text IS NULL OR r.tool = sqlc.narg(tool))
      AND (@tools::text[] IS NULL OR r.tool = ANY (@tools::text[]) AND array_position(@server_tools::text[], r.server_id::text || r.tool) IS NOT NULL)
      AND (@outcomes::integer[] IS NULL OR r.outcome = ANY (@outcomes::integer[]))
    GROUP BY 1, 2, 3
) sums
ORDER BY calls DESC, key
LIMIT sqlc.narg(max_rows);

-- name: EndpointAndServerNames :many
SELECT e.id, e.name FROM endpoints e WHERE e.tenant_id = @tenant_id AND e.id = ANY (@ids::uuid[])
UNION ALL
SELECT s.id, s.name FROM servers s WHERE s.tenant_id = @tenant_id AND s.id = ANY (@ids::uuid[]);

-- The deletions go tenant by tenant, to use the indexes that reads need anyway.

-- name: DeleteOldCallChunks :execrows
DELETE FROM call_chunks WHERE ctid = ANY (ARRAY(
    SELECT old.place FROM tenants t, LATERAL (
        SELECT c.ctid AS place FROM call_chunks c WHERE c.tenant_id = t.id AND c.last_micros < @before_micros
        ORDER BY c.last_micros LIMIT @max_rows
    ) old LIMIT @max_rows
));

-- name: DeleteOldCallRollups :execrows
DELETE FROM call_rollups WHERE ctid = ANY (ARRAY(
    SELECT old.place FROM tenants t, generate_series(1, 3) AS shapes (number), LATERAL (
        SELECT r.ctid AS place FROM call_rollups r
        WHERE r.tenant_id = t.id AND r.step_seconds = @step_seconds AND r.shape = shapes.number AND r.start_micros < @before_micros
        ORDER BY r.start_micros LIMIT @max_rows
    ) old LIMIT @max_rows
));

-- name: DeleteOldCallNames :exec
DELETE FROM call_names WHERE day_micros < $1;

-- A batch comes again within seconds, unless the registry is away in between.
-- name: DeleteOldCallBatches :exec
DELETE FROM call_batches WHERE stored_at < now() - interval '3 days';
