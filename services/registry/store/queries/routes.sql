-- name: EnabledEndpointIDs :many
SELECT id FROM endpoints WHERE enabled ORDER BY id;

-- name: RouteRows :many
SELECT e.id, e.tenant_id, e.sealed_url, e.peer_profile, e.shown_settings, e.sealed_settings, e.agent_id, e.dial_epoch, t.calls_per_minute,
       (t.trusted AND NOT e.public_only)::boolean AS trusted,
       (e.enabled AND NOT t.disabled)::boolean AS enabled,
       ARRAY(SELECT g.id FROM groups g WHERE e.groups <> '{}' AND g.tenant_id = e.tenant_id AND g.name = ANY (e.groups)
             ORDER BY array_position(e.groups, g.name))::uuid[] AS group_ids
FROM endpoints e JOIN tenants t ON t.id = e.tenant_id
WHERE e.id = ANY (@ids::uuid[]);

-- name: RouteBindings :many
SELECT id, endpoint_id, server_id, enabled, shown_settings, sealed_settings, naming, first_new_tool FROM bindings
WHERE endpoint_id = ANY (@endpoint_ids::uuid[])
ORDER BY id;

-- name: CatalogRows :many
SELECT src.id, src.name, src.kind, src.pool, src.timeout_millis, src.tools_revision, s.confirm,
       (s.shapes_catalog OR source.shapes_catalog)::boolean AS shapes_catalog
FROM server_sources src JOIN servers s ON s.id = src.id JOIN servers source ON source.id = src.source_id
WHERE src.id = ANY (@ids::uuid[]) AND src.enabled AND NOT src.draft;

-- name: BoundServerIDs :many
SELECT s.id FROM servers s
WHERE s.id = ANY (@ids::uuid[])
  AND ((SELECT true FROM bindings b WHERE b.server_id = s.id ORDER BY b.id LIMIT 1)
       OR EXISTS (SELECT FROM live_group_bindings g WHERE g.server_id = s.id));
