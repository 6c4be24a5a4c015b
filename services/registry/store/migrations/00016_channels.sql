-- Several alert channels for a tenant. Its webhook becomes the one named "webhook".

-- +goose Up

DROP VIEW alert_subjects;

-- These robots refused a webhook's JSON with status 200, which was noted as a delivery.
UPDATE webhooks SET delivered_at = NULL WHERE host IN ('qyapi.weixin.qq.com', 'oapi.dingtalk.com', 'open.feishu.cn', 'open.larksuite.com');

-- A webhook keeps its id, which was its tenant's, because its sealed value is bound to that.
ALTER TABLE webhooks RENAME TO channels;
ALTER INDEX webhooks_pkey RENAME TO channels_pkey;
ALTER TABLE channels RENAME COLUMN sealed_target TO sealed_settings;
ALTER TABLE channels
    DROP CONSTRAINT webhooks_id_fkey,
    DROP COLUMN host,
    ADD COLUMN tenant_id uuid REFERENCES tenants ON DELETE CASCADE,
    ADD COLUMN name text NOT NULL DEFAULT 'webhook',
    ADD COLUMN enabled boolean NOT NULL DEFAULT true,
    ADD COLUMN version bigint NOT NULL DEFAULT 1,
    -- What is sealed is a webhook's JSON, which SQL cannot convert. The next edit does.
    ADD COLUMN holds_json boolean NOT NULL DEFAULT true,
    -- When its service's rate allows the next message.
    ADD COLUMN free_at timestamptz NOT NULL DEFAULT 'epoch';
UPDATE channels SET tenant_id = id;
ALTER TABLE channels
    ALTER COLUMN tenant_id SET NOT NULL,
    ALTER COLUMN name DROP DEFAULT,
    ALTER COLUMN holds_json SET DEFAULT false,
    ADD UNIQUE (tenant_id, name);

CREATE TRIGGER announce_channel AFTER INSERT OR DELETE OR UPDATE OF version, failures ON channels FOR EACH ROW
    EXECUTE FUNCTION announce_row('channel');

-- Each channel has its own copy of an alert.
ALTER TABLE alerts RENAME COLUMN tenant_id TO channel_id;
ALTER TABLE alerts RENAME CONSTRAINT alerts_tenant_id_fkey TO alerts_channel_id_fkey;
ALTER TABLE alerts DROP CONSTRAINT alerts_pkey;
ALTER TABLE alerts ADD PRIMARY KEY (channel_id, id);
DROP INDEX alerts_tenant_id_id_idx;

-- An incident lasts from the first failure that a scan sees until its subject has been well for a while.
ALTER TABLE incidents
    DROP CONSTRAINT incidents_tenant_id_fkey,
    ADD FOREIGN KEY (tenant_id) REFERENCES tenants ON DELETE CASCADE,
    ADD COLUMN alerted boolean NOT NULL DEFAULT true,
    ADD COLUMN well_since timestamptz;

CREATE VIEW alerted_tenants AS
SELECT t.id FROM tenants t WHERE NOT t.disabled AND EXISTS (SELECT FROM channels c WHERE c.tenant_id = t.id AND c.enabled);

-- What can go wrong in those tenants. A moment is when the subject went down, or when its token expires.
-- A server that is neither failing nor well is being tried again.
CREATE VIEW alert_subjects AS
SELECT e.tenant_id, e.id AS subject_id, 'endpoint'::text AS kind, e.name, e.cause, e.down_since AS moment,
       (e.state <> 2)::boolean AS failing, (e.state = 2)::boolean AS well, -- connected
       false::boolean AS withdrawn, e.connected_at
FROM endpoint_views e
JOIN alerted_tenants t ON t.id = e.tenant_id
WHERE e.state NOT IN (6, 7) -- disabled, outlet only
UNION ALL
SELECT s.tenant_id, s.id, 'server', s.name, s.cause, s.down_since,
       s.health IN (3, 4), s.health = 2, -- failing or sign-in needed; healthy
       s.withdrawn, NULL
FROM server_views s
JOIN alerted_tenants t ON t.id = s.tenant_id
WHERE s.enabled AND NOT s.draft
UNION ALL
SELECT e.tenant_id, e.id, 'token', e.name, NULL, e.token_expires_at, true, false, false, NULL
FROM endpoints e
JOIN alerted_tenants t ON t.id = e.tenant_id
WHERE e.enabled AND e.token_expires_at IS NOT NULL;
