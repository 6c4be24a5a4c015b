-- +goose Up

-- The names under which tools were called on each day. A search reads these few rows, and not the calls.
CREATE TABLE call_names (
    tenant_id  uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    day_micros bigint NOT NULL,
    server_id  uuid NOT NULL,
    tool       text COLLATE "C" NOT NULL,
    agent_tool text COLLATE "C" NOT NULL, -- empty if it is the same
    PRIMARY KEY (tenant_id, day_micros, server_id, tool, agent_tool)
);
INSERT INTO call_names
SELECT DISTINCT r.tenant_id, r.start_micros, r.server_id, r.tool, ''
FROM call_rollups r JOIN tenants t ON t.id = r.tenant_id
WHERE r.step_seconds = 86400 AND r.shape = 1;

-- Hours now last as long as days, since they make up the days of other time zones. Calls whose hours
-- were deleted go to noon UTC, which is on the same date nearly everywhere.
INSERT INTO call_rollups AS r (tenant_id, step_seconds, shape, start_micros, endpoint_id, server_id, tool, outcome, calls, total_micros, max_micros)
SELECT tenant_id, 3600, shape, day + 43200000000, endpoint_id, server_id, tool, outcome,
       sum(sign * calls), sum(sign * total_micros), max(max_micros)
FROM (
    SELECT *, start_micros - start_micros % 86400000000 AS day, CASE step_seconds WHEN 86400 THEN 1 ELSE -1 END AS sign
    FROM call_rollups WHERE step_seconds IN (3600, 86400)
) signed
GROUP BY tenant_id, shape, day, endpoint_id, server_id, tool, outcome
HAVING sum(sign * calls) > 0
ON CONFLICT (tenant_id, step_seconds, shape, start_micros, endpoint_id, server_id, tool, outcome) DO UPDATE
SET calls = r.calls + excluded.calls, total_micros = r.total_micros + excluded.total_micros,
    max_micros = greatest(r.max_micros, excluded.max_micros);

-- Of the tool list that the agent last fetched.
ALTER TABLE endpoint_states ADD COLUMN list_digest bytea;
