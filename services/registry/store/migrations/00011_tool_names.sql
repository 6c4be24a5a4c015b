-- The names that endpoints give to tools, and whether all of a server's tools ask first.

-- +goose Up

ALTER TABLE servers ADD COLUMN confirm boolean; -- NULL leaves it to each tool

CREATE OR REPLACE VIEW server_views AS
SELECT s.id, s.tenant_id, s.name, s.description, s.folded_name, s.folded_text, s.enabled, s.managed,
       s.kind, s.host, s.pool, s.timeout_millis, s.shown_settings,
       (CASE WHEN s.kind = 5 THEN s.sealed_settings END)::bytea AS sealed_http_tools, -- other kinds' can be large
       coalesce(src.forward_identity, s.forward_identity)::boolean AS forward_identity,
       s.listing_id, s.offered, s.published, s.sharing, s.draft,
       (src.id IS NULL)::boolean AS withdrawn,
       (CASE WHEN NOT s.enabled THEN 5 -- disabled
             WHEN src.id IS NULL THEN 3 -- failing
             ELSE s.health
        END)::integer AS health,
       s.cause, s.sealed_stderr, s.protocol_version, s.tool_count, s.synced_at, s.tools_changed_at, s.down_since,
       s.version, s.created_at, s.updated_at,
       (SELECT count(*) FROM bindings b WHERE b.server_id = s.id)::integer AS binding_count,
       (SELECT count(*) FROM servers sub WHERE sub.listing_id = s.id AND NOT sub.draft)::integer AS subscriber_count,
       s.confirm
FROM servers s
LEFT JOIN LATERAL (SELECT x.id, x.forward_identity FROM server_sources x WHERE x.id = s.id LIMIT 1) src ON true;

-- A tool keeps its row, without its definition, when its server drops it, and so keeps its names.
ALTER TABLE tools
    ADD COLUMN number     bigint NOT NULL DEFAULT 0, -- in order of discovery, and never used again
    ADD COLUMN plain_name text COLLATE "C" NOT NULL DEFAULT '', -- its name where no other tool has that
    ADD COLUMN contested  boolean NOT NULL DEFAULT false,
    ADD COLUMN gone       boolean NOT NULL DEFAULT false;
UPDATE tools SET number = position;
CREATE INDEX ON tools (plain_name, server_id);

ALTER TABLE bindings
    ADD COLUMN naming         bytea,
    ADD COLUMN other_names    boolean NOT NULL DEFAULT false, -- it may hold a name that is no plain_name of its server
    ADD COLUMN first_new_tool bigint NOT NULL DEFAULT 0;
CREATE INDEX ON bindings (tenant_id) WHERE other_names;

-- A binding with pins goes on holding back what it does now.
UPDATE bindings b SET first_new_tool = s.tool_count
FROM servers s
WHERE s.id = b.server_id AND b.sealed_settings IS NULL AND EXISTS (SELECT FROM tools t WHERE t.server_id = s.id AND t.added_later);

-- The registry works out these tenants' names before it serves, and deletes each row as it does.
CREATE TABLE unnamed_tenants (
    tenant_id uuid PRIMARY KEY REFERENCES tenants ON DELETE CASCADE
);
INSERT INTO unnamed_tenants SELECT DISTINCT tenant_id FROM servers;

CREATE TRIGGER named AFTER UPDATE OF naming ON bindings FOR EACH ROW
    WHEN (OLD.version = NEW.version) EXECUTE FUNCTION announce_binding();

CREATE OR REPLACE VIEW binding_views AS
SELECT b.id, b.tenant_id, b.endpoint_id, b.server_id, b.enabled, b.shown_settings, b.sealed_settings,
       b.version, b.created_at, b.updated_at,
       (e.managed AND s.managed)::boolean AS managed,
       e.name AS endpoint_name, s.name AS server_name,
       e.folded_name AS folded_endpoint_name, s.folded_name AS folded_server_name,
       b.first_new_tool
FROM bindings b
JOIN endpoints e ON e.id = b.endpoint_id
JOIN servers s ON s.id = b.server_id;
