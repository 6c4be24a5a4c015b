-- Teams: users apart from tenants, which they join as members.

-- +goose Up

-- A public_only row has an address that a member who is no admin chose. It does not get its tenant's trust.
ALTER TABLE endpoints ADD COLUMN public_only boolean NOT NULL DEFAULT false;
ALTER TABLE servers ADD COLUMN public_only boolean NOT NULL DEFAULT false;
ALTER TABLE webhooks ADD COLUMN public_only boolean NOT NULL DEFAULT false;

CREATE OR REPLACE VIEW server_sources AS
SELECT s.id, s.tenant_id, s.name, s.draft, s.tools_revision, t.owner_id, t.owner_email,
       (CASE WHEN s.listing_id IS NOT NULL THEN s.sealed_settings END)::bytea AS sealed_subscriber_settings,
       src.id AS source_id, src.sealed_settings AS sealed_source_settings,
       src.kind,
       (CASE WHEN src_tenant.trusted THEN src.pool ELSE 'default' END)::text AS pool, -- a former admin loses the others
       src.timeout_millis, src.forward_identity, src.sharing,
       (src_tenant.trusted AND NOT src.public_only)::boolean AS trusted,
       (s.revision + CASE WHEN s.listing_id IS NULL THEN 0 ELSE src.revision END)::bigint AS revision,
       (s.enabled AND NOT t.disabled)::boolean AS enabled,
       -- The server whose OAuth grant its calls carry. Sharing 1 is "shared".
       (CASE WHEN s.listing_id IS NOT NULL AND src.sharing = 1 THEN src.id
             ELSE coalesce(s.draft_of, s.id)
        END)::uuid AS grant_id
FROM servers s
JOIN tenants t ON t.id = s.tenant_id
JOIN servers src ON src.id = coalesce(s.listing_id, s.id)
JOIN tenants src_tenant ON src_tenant.id = src.tenant_id
WHERE s.listing_id IS NULL OR (src.published AND src.enabled AND NOT src_tenant.disabled);
