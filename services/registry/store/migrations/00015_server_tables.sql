-- A server's settings stay in servers. Its place in the marketplace, its health and its discovery job
-- get tables of their own. Rows are locked in the order servers, server_health, server_jobs.

-- +goose Up

-- Only a server that was ever offered or published has one. A change also raises the server's version.
CREATE TABLE server_listings (
    id        uuid PRIMARY KEY REFERENCES servers ON DELETE CASCADE,
    offered   boolean NOT NULL,
    published boolean NOT NULL,
    sharing   integer NOT NULL
);

-- What discoveries have found. Every server has one.
CREATE TABLE server_health (
    id               uuid PRIMARY KEY REFERENCES servers ON DELETE CASCADE,
    health           integer NOT NULL DEFAULT 1, -- discovering
    cause            bytea,
    sealed_stderr    bytea,
    protocol_version text NOT NULL DEFAULT '',
    tool_count       integer NOT NULL DEFAULT 0,
    tools_weight     bigint NOT NULL DEFAULT 0, -- in bytes, for the tenant's budget
    tools_revision   bigint NOT NULL DEFAULT 0, -- 0 until the first discovery has ended
    synced_at        timestamptz,
    tools_changed_at timestamptz,
    down_since       timestamptz
);

-- The queue of discoveries. Every server has one.
CREATE TABLE server_jobs (
    id            uuid PRIMARY KEY REFERENCES servers ON DELETE CASCADE,
    tenant_id     uuid NOT NULL,
    queued        boolean NOT NULL, -- the server is enabled and no draft
    due_at        timestamptz NOT NULL DEFAULT 'epoch', -- 'epoch' jumps the queue
    claim_id      uuid, -- of the discovery that is running
    claimed_until timestamptz,
    attempts      integer NOT NULL DEFAULT 0 -- since the server was last healthy
);
CREATE INDEX ON server_jobs (due_at) WHERE queued;

INSERT INTO server_listings SELECT id, offered, published, sharing FROM servers WHERE offered OR published OR sharing <> 0;
INSERT INTO server_health
SELECT id, health, cause, sealed_stderr, protocol_version, tool_count, tools_weight, tools_revision, synced_at, tools_changed_at, down_since
FROM servers;
INSERT INTO server_jobs SELECT id, tenant_id, enabled AND NOT draft, due_at, claim_id, claimed_until, attempts FROM servers;

-- Whether sealed_settings has something that editors are shown. Lists read it only then, since it can be large.
ALTER TABLE servers ADD COLUMN editors_only boolean NOT NULL DEFAULT false;
UPDATE servers SET editors_only = true WHERE kind = 5; -- until now, only hand-defined tools

CREATE OR REPLACE VIEW listing_views AS
SELECT s.id, s.name, s.description, s.folded_name, s.folded_text, l.sharing, s.shown_settings, h.tool_count, s.forward_identity
FROM server_listings l
JOIN servers s ON s.id = l.id
JOIN server_health h ON h.id = s.id
JOIN tenants t ON t.id = s.tenant_id
WHERE l.published AND s.enabled AND NOT t.disabled;

CREATE OR REPLACE VIEW server_sources AS
SELECT s.id, s.tenant_id, s.name, s.draft,
       (SELECT h.tools_revision FROM server_health h WHERE h.id = s.id)::bigint AS tools_revision,
       t.owner_id, t.owner_email,
       (CASE WHEN s.listing_id IS NOT NULL THEN s.sealed_settings END)::bytea AS sealed_subscriber_settings,
       src.id AS source_id, src.sealed_settings AS sealed_source_settings,
       src.kind,
       (CASE WHEN src_tenant.trusted THEN src.pool ELSE 'default' END)::text AS pool, -- a former admin loses the others
       src.timeout_millis, src.forward_identity, coalesce(l.sharing, 0)::integer AS sharing,
       (src_tenant.trusted AND NOT src.public_only)::boolean AS trusted,
       (s.revision + CASE WHEN s.listing_id IS NULL THEN 0 ELSE src.revision END)::bigint AS revision,
       (s.enabled AND NOT t.disabled)::boolean AS enabled,
       -- The server whose OAuth grant its calls carry. Sharing 1 is "shared".
       (CASE WHEN s.listing_id IS NOT NULL AND l.sharing = 1 THEN src.id
             ELSE coalesce(s.draft_of, s.id)
        END)::uuid AS grant_id
FROM servers s
JOIN tenants t ON t.id = s.tenant_id
JOIN servers src ON src.id = coalesce(s.listing_id, s.id)
JOIN tenants src_tenant ON src_tenant.id = src.tenant_id
LEFT JOIN server_listings l ON l.id = src.id
WHERE s.listing_id IS NULL OR (l.published AND src.enabled AND NOT src_tenant.disabled);

ALTER TABLE server_views RENAME COLUMN sealed_http_tools TO sealed_for_editors;
CREATE OR REPLACE VIEW server_views AS
SELECT s.id, s.tenant_id, s.name, s.description, s.folded_name, s.folded_text, s.enabled, s.managed,
       s.kind, s.host, s.pool, s.timeout_millis, s.shown_settings,
       (CASE WHEN s.editors_only THEN s.sealed_settings END)::bytea AS sealed_for_editors,
       coalesce(src.forward_identity, s.forward_identity)::boolean AS forward_identity,
       s.listing_id, coalesce(l.offered, false)::boolean AS offered, coalesce(l.published, false)::boolean AS published,
       coalesce(l.sharing, 0)::integer AS sharing, s.draft,
       (src.id IS NULL)::boolean AS withdrawn,
       (CASE WHEN NOT s.enabled THEN 5 -- disabled
             WHEN src.id IS NULL THEN 3 -- failing
             ELSE h.health
        END)::integer AS health,
       h.cause, h.sealed_stderr, h.protocol_version, h.tool_count, h.synced_at, h.tools_changed_at, h.down_since,
       s.version, s.created_at, s.updated_at,
       (SELECT count(*) FROM bindings b WHERE b.server_id = s.id)::integer AS binding_count,
       (SELECT count(*) FROM servers sub WHERE sub.listing_id = s.id AND NOT sub.draft)::integer AS subscriber_count,
       s.confirm
FROM servers s
JOIN server_health h ON h.id = s.id
LEFT JOIN server_listings l ON l.id = s.id
LEFT JOIN LATERAL (SELECT x.id, x.forward_identity FROM server_sources x WHERE x.id = s.id LIMIT 1) src ON true;

DROP TRIGGER changed ON servers;
DROP TRIGGER status_changed ON servers;
DROP TRIGGER due ON servers;

ALTER TABLE servers
    DROP COLUMN offered, DROP COLUMN published, DROP COLUMN sharing,
    DROP COLUMN health, DROP COLUMN cause, DROP COLUMN sealed_stderr, DROP COLUMN protocol_version, DROP COLUMN tool_count,
    DROP COLUMN tools_weight, DROP COLUMN tools_revision, DROP COLUMN synced_at, DROP COLUMN tools_changed_at, DROP COLUMN down_since,
    DROP COLUMN due_at, DROP COLUMN claim_id, DROP COLUMN claimed_until, DROP COLUMN attempts;

-- +goose StatementBegin
CREATE FUNCTION follow_server() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO server_health (id) VALUES (NEW.id);
        INSERT INTO server_jobs (id, tenant_id, queued) VALUES (NEW.id, NEW.tenant_id, NEW.enabled AND NOT NEW.draft);
    ELSIF NEW.enabled <> OLD.enabled THEN
        UPDATE server_jobs SET queued = NEW.enabled AND NOT NEW.draft WHERE id = NEW.id;
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION announce_server() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce(TG_ARGV[0], s.tenant_id, s.id) FROM servers s WHERE s.id = NEW.id AND NOT s.draft;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION announce_tenant() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH reconnected AS (
        UPDATE servers s SET revision = s.revision + 1
        FROM server_sources src
        WHERE s.tenant_id = NEW.id AND src.id = s.id
          AND (OLD.trusted <> NEW.trusted
               OR src.forward_identity AND (OLD.owner_id, OLD.owner_email) <> (NEW.owner_id, NEW.owner_email))
        RETURNING s.id
    )
    UPDATE server_jobs SET due_at = now() WHERE id IN (SELECT id FROM reconnected);
    PERFORM announce('endpoint', e.tenant_id, e.id) FROM endpoints e WHERE e.tenant_id = NEW.id;
    PERFORM announce('server', s.tenant_id, s.id) FROM servers s WHERE s.tenant_id = NEW.id AND NOT s.draft;
    PERFORM announce('server', sub.tenant_id, sub.id)
    FROM servers s JOIN servers sub ON sub.listing_id = s.id AND NOT sub.draft
    WHERE s.tenant_id = NEW.id;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER follow AFTER INSERT OR UPDATE OF enabled ON servers FOR EACH ROW EXECUTE FUNCTION follow_server();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OF version, revision ON servers FOR EACH ROW
    WHEN (NOT NEW.draft) EXECUTE FUNCTION announce_row('server');
CREATE TRIGGER tools_changed AFTER UPDATE OF tools_revision ON server_health FOR EACH ROW
    EXECUTE FUNCTION announce_server('server');
CREATE TRIGGER status_changed AFTER UPDATE OF health ON server_health FOR EACH ROW
    EXECUTE FUNCTION announce_server('server_status');
CREATE TRIGGER due AFTER UPDATE OF due_at ON server_jobs FOR EACH ROW
    WHEN (NEW.queued AND NEW.due_at <= now()) EXECUTE FUNCTION announce_row('discovery_due');
