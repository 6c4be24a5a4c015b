-- Whether all of a server's tools ask first.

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
