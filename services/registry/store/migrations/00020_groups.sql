-- Groups: bindings that many endpoints share, in revisions.

-- +goose Up

CREATE TABLE groups (
    id              uuid PRIMARY KEY,
    tenant_id       uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name            text NOT NULL,
    folded_name     text COLLATE "C" NOT NULL,
    folded_text     text COLLATE "C" NOT NULL,
    managed         boolean NOT NULL,
    is_default      boolean NOT NULL DEFAULT false,
    shown_settings  bytea, -- without is_default and the bindings
    revision        bigint NOT NULL DEFAULT 0, -- the stable one
    staged_revision bigint NOT NULL DEFAULT 0, -- 0 for none
    version         bigint NOT NULL DEFAULT 0,
    created_at      timestamptz NOT NULL DEFAULT now(),
    updated_at      timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant_id, folded_name)
);
CREATE INDEX ON groups (tenant_id, name);
CREATE UNIQUE INDEX one_default_group ON groups (tenant_id) WHERE is_default;

CREATE TABLE group_revisions (
    group_id      uuid NOT NULL REFERENCES groups ON DELETE CASCADE,
    number        bigint NOT NULL,
    base          bigint NOT NULL, -- the revision that was stable when this one was made
    was_staged    boolean NOT NULL,
    restored_from bigint NOT NULL,
    actor         text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (group_id, number)
);

-- The columns are those of bindings. Only the naming ever changes, when a server adds tools.
CREATE TABLE group_bindings (
    id              uuid PRIMARY KEY,
    group_id        uuid NOT NULL,
    revision        bigint NOT NULL,
    server_id       uuid NOT NULL REFERENCES servers ON DELETE CASCADE,
    enabled         boolean NOT NULL,
    shown_settings  bytea,
    sealed_settings bytea,
    naming          bytea,
    other_names     boolean NOT NULL,
    first_new_tool  bigint NOT NULL,
    UNIQUE (group_id, revision, server_id),
    FOREIGN KEY (group_id, revision) REFERENCES group_revisions ON DELETE CASCADE
);
CREATE INDEX ON group_bindings (server_id);

-- Those of the stable and the staged revisions.
CREATE VIEW live_group_bindings AS
SELECT b.id, b.group_id, b.revision, b.server_id, b.enabled, b.shown_settings, b.sealed_settings, b.naming, b.other_names,
       b.first_new_tool, g.tenant_id, g.name AS group_name
FROM groups g JOIN group_bindings b ON b.group_id = g.id AND b.revision IN (g.revision, g.staged_revision);

-- The calls to each revision's tools, apart for each revision that was staged meanwhile.
CREATE TABLE group_calls (
    group_id        uuid NOT NULL,
    revision        bigint NOT NULL,
    staged_revision bigint NOT NULL,
    calls           bigint NOT NULL,
    errors          bigint NOT NULL,
    total_micros    bigint NOT NULL,
    max_micros      bigint NOT NULL,
    PRIMARY KEY (group_id, revision, staged_revision),
    FOREIGN KEY (group_id, revision) REFERENCES group_revisions ON DELETE CASCADE
);

-- The names of an endpoint's groups, in order. Whoever writes them, or a group's name, locks the tenant first.
ALTER TABLE endpoints ADD COLUMN groups text[] NOT NULL DEFAULT '{}';
CREATE INDEX ON endpoints USING gin (groups) WITH (fastupdate = off);

CREATE OR REPLACE VIEW endpoint_views AS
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
                 LIMIT 1), '')::text AS duplicate_id,
       e.groups
FROM endpoints e
LEFT JOIN endpoint_states s ON s.endpoint_id = e.id;

-- A group counts as one binding of each server that it binds.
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
       ((SELECT count(*) FROM bindings b WHERE b.server_id = s.id)
        + (SELECT count(DISTINCT b.group_id) FROM live_group_bindings b WHERE b.server_id = s.id))::integer AS binding_count,
       (SELECT count(*) FROM servers sub WHERE sub.listing_id = s.id AND NOT sub.draft)::integer AS subscriber_count,
       s.confirm
FROM servers s
JOIN server_health h ON h.id = s.id
LEFT JOIN server_listings l ON l.id = s.id
LEFT JOIN LATERAL (SELECT x.id, x.forward_identity FROM server_sources x WHERE x.id = s.id LIMIT 1) src ON true;

-- +goose StatementBegin
CREATE FUNCTION announce_group_binding() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce('group', g.tenant_id, g.id) FROM groups g WHERE g.id = NEW.group_id;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE OF version ON groups FOR EACH ROW EXECUTE FUNCTION announce_row('group');
CREATE TRIGGER named AFTER UPDATE OF naming ON group_bindings FOR EACH ROW EXECUTE FUNCTION announce_group_binding();
