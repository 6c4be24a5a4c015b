-- An endpoint's settings become one message, and what leaves the config file is kept in a trash.

-- +goose Up

-- Endpoints. Like a binding, each has its settings in two columns, so a new one needs no migration.
-- The URL stays apart from them, and the other columns are copies for SQL to filter and sort by.

ALTER TABLE endpoints
    ADD COLUMN shown_settings  bytea,
    ADD COLUMN sealed_settings bytea; -- NULL when shown_settings has them all

-- +goose StatementBegin
DO $$
BEGIN
    -- A protobuf field that has a length, which is below 16,384 here.
    CREATE FUNCTION pg_temp.field(tag bytea, value bytea) RETURNS bytea LANGUAGE sql AS $f$
        SELECT CASE WHEN coalesce(length(value), 0) = 0 THEN ''::bytea
                    WHEN length(value) < 128 THEN tag || set_byte('\x00', 0, length(value)) || value
                    ELSE tag || set_byte(set_byte('\x0000', 0, length(value) % 128 + 128), 1, length(value) / 128) || value
               END
    $f$;
    UPDATE endpoints
    SET shown_settings = pg_temp.field('\x12', convert_to(name, 'UTF8')) || pg_temp.field('\x1a', convert_to(description, 'UTF8'))
        || set_byte('\x2800', 1, enabled::integer) || set_byte('\x3000', 1, profile) || pg_temp.field('\x3a', options);
    DROP FUNCTION pg_temp.field;

    -- This view reads endpoint_views, and is made again as it was.
    CREATE TEMPORARY TABLE dependent ON COMMIT DROP AS SELECT pg_get_viewdef('alert_subjects') AS definition;
    DROP VIEW alert_subjects;
END $$;
-- +goose StatementEnd

DROP VIEW endpoint_views;
ALTER TABLE endpoints DROP COLUMN description, DROP COLUMN profile, DROP COLUMN options;

CREATE VIEW endpoint_views AS
SELECT e.id, e.tenant_id, e.name, e.folded_name, e.folded_text, e.enabled, e.managed, e.shown_settings, e.sealed_settings,
       e.host, e.peer_profile, e.agent_id, e.token_expires_at, e.version, e.created_at, e.updated_at,
       (CASE WHEN NOT e.enabled THEN 6 -- disabled
             WHEN e.sealed_url IS NULL THEN 7 -- outlet only
             WHEN (SELECT g.cause IS NOT NULL FROM gateway_presence g) THEN 3 -- retrying
             ELSE coalesce(nullif(s.state, 6), 1) -- connecting, until a gateway says more
        END)::integer AS state,
       coalesce((SELECT g.cause FROM gateway_presence g), s.cause)::bytea AS cause,
       coalesce(s.tool_count, 0)::integer AS tool_count,
       s.next_retry_at, s.connected_at, s.disconnected_at, s.listed_at,
       coalesce(s.down_since, (SELECT g.seen_at FROM gateway_presence g WHERE g.cause IS NOT NULL)) AS down_since,
       (SELECT count(*) FROM bindings b WHERE b.endpoint_id = e.id)::integer AS binding_count,
       coalesce((SELECT d.id::text FROM endpoints d
                 WHERE d.tenant_id = e.tenant_id AND d.peer_key = e.peer_key AND d.id <> e.id AND e.peer_key <> ''
                 LIMIT 1), '')::text AS duplicate_id
FROM endpoints e
LEFT JOIN endpoint_states s ON s.endpoint_id = e.id;

-- +goose StatementBegin
DO $$
BEGIN
    EXECUTE 'CREATE VIEW alert_subjects AS ' || (SELECT definition FROM dependent);
END $$;
-- +goose StatementEnd

-- The trash is a disabled tenant with no members. Queries are limited to one tenant or to enabled ones
-- anyway, so a row that moves there is neither shown nor served, and all that refers to it stays.

INSERT INTO tenants (id, disabled) VALUES ('00000000-0000-7000-8000-000000000000', true);

CREATE OR REPLACE VIEW tenant_views AS
SELECT t.id, t.name, t.folded_name, t.trusted, t.disabled, t.max_endpoints, t.max_servers, t.calls_per_minute, t.version,
       (SELECT count(*) FROM members m WHERE m.tenant_id = t.id)::integer AS member_count
FROM tenants t
WHERE t.id <> '00000000-0000-7000-8000-000000000000';

ALTER TABLE endpoints ADD COLUMN removed_from uuid REFERENCES tenants ON DELETE CASCADE, ADD COLUMN removed_at timestamptz;
ALTER TABLE servers ADD COLUMN removed_from uuid REFERENCES tenants ON DELETE CASCADE, ADD COLUMN removed_at timestamptz;
CREATE INDEX ON endpoints (removed_from) WHERE removed_from IS NOT NULL;
CREATE INDEX ON servers (removed_from) WHERE removed_from IS NOT NULL;

-- An outlet's keys go with their endpoint, and come back with it.
ALTER TABLE credentials DROP CONSTRAINT credentials_tenant_id_outlet_id_fkey;
ALTER TABLE credentials ADD FOREIGN KEY (tenant_id, outlet_id) REFERENCES endpoints (tenant_id, id) ON DELETE CASCADE ON UPDATE CASCADE;

-- No binding can join two tenants, so one with an end in the trash waits here.
-- A column that is added to bindings must be added to this table too.
CREATE TABLE removed_bindings (LIKE bindings);
ALTER TABLE removed_bindings
    ADD PRIMARY KEY (id),
    ADD FOREIGN KEY (endpoint_id) REFERENCES endpoints ON DELETE CASCADE,
    ADD FOREIGN KEY (server_id) REFERENCES servers ON DELETE CASCADE;
CREATE INDEX ON removed_bindings (endpoint_id);
CREATE INDEX ON removed_bindings (server_id);

-- +goose StatementBegin
CREATE FUNCTION announce_removal() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce(TG_ARGV[0], OLD.tenant_id, OLD.id);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION forget_payloads() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE call_chunks SET sealed_payloads = NULL
    WHERE tenant_id = coalesce(OLD.removed_from, OLD.tenant_id) AND endpoint_id = OLD.id AND sealed_payloads IS NOT NULL;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER removed AFTER UPDATE OF tenant_id ON endpoints FOR EACH ROW EXECUTE FUNCTION announce_removal('endpoint');
CREATE TRIGGER removed AFTER UPDATE OF tenant_id ON servers FOR EACH ROW EXECUTE FUNCTION announce_removal('server');
