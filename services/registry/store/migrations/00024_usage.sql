-- Totals of calls, which outlast the history.
--
-- A day is counted from 1970 in UTC, and so is a quarter of an hour. Every time zone's days are made of whole quarters.

-- +goose Up

-- What is counted: all calls, or an endpoint, a group, a server or a tool. It outlives what it stands for.
CREATE TABLE usage_subjects (
    id          uuid PRIMARY KEY, -- a digest of the next five columns
    tenant_id   uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    kind        text COLLATE "C" NOT NULL,
    key         uuid NOT NULL, -- a tool's is its server's id; the nil UUID stands for none
    tool        text COLLATE "C" NOT NULL,
    -- The reports that count it: groups' ids, and the nil UUID for the whole tenant's. An endpoint that changes
    -- groups becomes another subject, so its earlier calls stay with the groups that it was in.
    scopes      uuid[] NOT NULL,
    name        text NOT NULL,
    folded_name text COLLATE "C" NOT NULL,
    first_day   integer NOT NULL,
    last_day    integer NOT NULL
) WITH (fillfactor = 85);
CREATE INDEX ON usage_subjects (tenant_id, kind, folded_name, key, tool);
CREATE INDEX ON usage_subjects (key);

-- A row for each quarter would take several times the space, so a day's row lists the quarters that had calls.
CREATE TABLE usage_days (
    subject_id uuid NOT NULL REFERENCES usage_subjects ON DELETE CASCADE,
    day_calls  bigint NOT NULL,
    day_errors bigint NOT NULL,
    day        integer NOT NULL,
    quarters   smallint[] NOT NULL, -- 0 to 95, in no order; the other arrays follow it
    calls      integer[] NOT NULL,
    errors     integer[] NOT NULL,
    sent       integer[] NOT NULL, -- the calls that a daily cap counts
    PRIMARY KEY (subject_id, day)
) WITH (fillfactor = 85);
CREATE INDEX ON usage_days (day);

CREATE VIEW usage_quarters AS
SELECT subject_id, day, (day * 96 + unnest(quarters))::integer AS quarter,
       unnest(calls)::integer AS calls, unnest(errors)::integer AS errors, unnest(sent)::integer AS sent
FROM usage_days;

-- +goose StatementBegin

-- Adds the calls of one quarter. They go to the groups that their endpoints are in now, or were last in.
CREATE FUNCTION add_usage(at_quarter integer, tenant_ids uuid[], endpoint_ids uuid[], server_ids uuid[], tools text[],
                          call_counts integer[], error_counts integer[], sent_counts integer[])
RETURNS void LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    nil CONSTANT uuid := '00000000-0000-0000-0000-000000000000';
    at_day CONSTANT integer := at_quarter / 96;
    of_day CONSTANT smallint := at_quarter % 96;
BEGIN
    WITH given AS MATERIALIZED (
        SELECT c.*, (SELECT e.groups FROM endpoints e WHERE e.id = c.endpoint_id AND e.tenant_id = c.tenant_id) AS group_names
        FROM unnest(tenant_ids, endpoint_ids, server_ids, tools, call_counts, error_counts, sent_counts)
             AS c (tenant_id, endpoint_id, server_id, tool, calls, errors, sent)
    ), memberships AS MATERIALIZED (
        SELECT m.tenant_id, m.group_names,
               nil || ARRAY(SELECT g.id FROM groups g WHERE g.tenant_id = m.tenant_id AND g.name = ANY (m.group_names) ORDER BY g.id) AS scopes
        FROM (SELECT DISTINCT tenant_id, group_names FROM given WHERE group_names IS NOT NULL) m
    ), scoped AS MATERIALIZED (
        SELECT c.*, coalesce(m.scopes, (
            SELECT s.scopes FROM usage_subjects s WHERE s.key = c.endpoint_id AND s.kind = 'endpoint' AND s.tenant_id = c.tenant_id
            ORDER BY s.last_day DESC LIMIT 1
        ), ARRAY[nil]) AS scopes
        FROM given c LEFT JOIN memberships m USING (tenant_id, group_names)
    ), parts AS (
        SELECT tenant_id, 'endpoint' AS kind, endpoint_id AS key, '' AS tool, scopes, calls, errors, sent FROM scoped
        UNION ALL
        SELECT c.tenant_id, part.*, c.calls, c.errors, c.sent
        FROM (SELECT tenant_id, server_id, tool, scopes, sum(calls) AS calls, sum(errors) AS errors, sum(sent) AS sent
              FROM scoped GROUP BY 1, 2, 3, 4) c,
             unnest(c.scopes) AS scope,
             LATERAL (
                 VALUES ('all', scope, '', ARRAY[scope]), ('server', c.server_id, '', ARRAY[scope]), ('tool', c.server_id, c.tool, ARRAY[scope])
                 UNION ALL
                 SELECT 'group', scope, '', ARRAY[nil, scope] WHERE scope <> nil OR cardinality(c.scopes) = 1
             ) part
    ), sums AS MATERIALIZED (
        SELECT left(encode(sha256(convert_to(concat(tenant_id, kind, key, scopes, tool), 'UTF8')), 'hex'), 32)::uuid AS id,
               tenant_id, kind, key, tool, scopes, sum(calls)::integer AS calls, sum(errors)::integer AS errors, sum(sent)::integer AS sent
        FROM parts GROUP BY tenant_id, kind, key, tool, scopes
    ), subjects AS (
        INSERT INTO usage_subjects AS s (id, tenant_id, kind, key, tool, scopes, name, folded_name, first_day, last_day)
        SELECT u.id, u.tenant_id, u.kind, u.key, u.tool, u.scopes, coalesce(n.name, ''), coalesce(n.folded_name, ''), at_day, at_day
        FROM (SELECT * FROM sums WHERE (SELECT at_day BETWEEN k.first_day AND k.last_day FROM usage_subjects k WHERE k.id = sums.id) IS NOT TRUE) u
        LEFT JOIN LATERAL (
            SELECT x.name, x.folded_name FROM endpoints x WHERE x.id = u.key AND coalesce(x.removed_from, x.tenant_id) = u.tenant_id
            UNION ALL SELECT x.name, x.folded_name FROM servers x WHERE x.id = u.key AND coalesce(x.removed_from, x.tenant_id) = u.tenant_id
            UNION ALL SELECT x.name, x.folded_name FROM groups x WHERE x.id = u.key
            UNION ALL SELECT x.name, x.folded_name FROM usage_subjects x WHERE x.key = nullif(u.key, nil) AND x.tenant_id = u.tenant_id
            LIMIT 1
        ) n ON true
        ORDER BY u.id
        ON CONFLICT (id) DO UPDATE SET first_day = least(s.first_day, at_day), last_day = greatest(s.last_day, at_day)
    )
    INSERT INTO usage_days AS d (subject_id, day, day_calls, day_errors, quarters, calls, errors, sent)
    SELECT id, at_day, calls, errors, ARRAY[of_day], ARRAY[calls], ARRAY[errors], ARRAY[sent] FROM sums ORDER BY id
    ON CONFLICT (subject_id, day) DO UPDATE
    SET day_calls = d.day_calls + excluded.day_calls, day_errors = d.day_errors + excluded.day_errors,
        quarters[array_position(d.quarters || of_day, of_day)] = of_day,
        calls[array_position(d.quarters || of_day, of_day)] = coalesce(d.calls[array_position(d.quarters, of_day)], 0) + excluded.calls[1],
        errors[array_position(d.quarters || of_day, of_day)] = coalesce(d.errors[array_position(d.quarters, of_day)], 0) + excluded.errors[1],
        sent[array_position(d.quarters || of_day, of_day)] = coalesce(d.sent[array_position(d.quarters, of_day)], 0) + excluded.sent[1];
END $$;

CREATE FUNCTION rename_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE usage_subjects SET name = NEW.name, folded_name = NEW.folded_name WHERE key = NEW.id;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER rename_usage AFTER UPDATE OF name ON endpoints FOR EACH ROW WHEN (NEW.name <> OLD.name) EXECUTE FUNCTION rename_usage();
CREATE TRIGGER rename_usage AFTER UPDATE OF name ON servers FOR EACH ROW WHEN (NEW.name <> OLD.name) EXECUTE FUNCTION rename_usage();
CREATE TRIGGER rename_usage AFTER UPDATE OF name ON groups FOR EACH ROW WHEN (NEW.name <> OLD.name) EXECUTE FUNCTION rename_usage();

-- The stored calls are counted. Only their chunks know the quarter: roll-ups are kept by the hour or the day.

-- +goose StatementBegin
DO $$
DECLARE
    q record;
BEGIN
    -- Each record is a byte of tag, a length in groups of seven bits, and that many bytes.
    CREATE FUNCTION pg_temp.count_records(stored bytea) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $f$
    DECLARE
        records bytea := stored || ''::bytea; -- unpacked once
        place integer := 0;
        total integer := 0;
        size integer;
        shift integer;
    BEGIN
        WHILE place < length(records) LOOP
            size := 0;
            shift := 0;
            LOOP
                place := place + 1;
                size := size + ((get_byte(records, place) & 127) << shift);
                EXIT WHEN get_byte(records, place) < 128;
                shift := shift + 7;
            END LOOP;
            place := place + 1 + size;
            total := total + 1;
        END LOOP;
        RETURN total;
    END $f$;

    FOR q IN
        SELECT quarter, array_agg(tenant_id) AS tenant_ids, array_agg(endpoint_id) AS endpoint_ids, array_agg(server_id) AS server_ids,
               array_agg(CASE WHEN server_id = '00000000-0000-0000-0000-000000000000' THEN '' ELSE tool END) AS tools, array_agg(calls) AS calls,
               array_agg(CASE WHEN outcome BETWEEN 2 AND 4 THEN calls ELSE 0 END) AS errors,
               array_agg(CASE WHEN outcome IN (3, 6) OR server_id = '00000000-0000-0000-0000-000000000000' THEN 0 ELSE calls END) AS sent
        FROM (SELECT (last_micros / 900000000)::integer AS quarter, tenant_id, endpoint_id, server_id, tool, outcome,
                     sum(pg_temp.count_records(records))::integer AS calls
              FROM call_chunks WHERE tenant_id IN (SELECT id FROM tenants) GROUP BY 1, 2, 3, 4, 5, 6) c
        GROUP BY quarter ORDER BY quarter
    LOOP
        PERFORM add_usage(q.quarter, q.tenant_ids, q.endpoint_ids, q.server_ids, q.tools, q.calls, q.errors, q.sent);
    END LOOP;
    DROP FUNCTION pg_temp.count_records;
END $$;
-- +goose StatementEnd
