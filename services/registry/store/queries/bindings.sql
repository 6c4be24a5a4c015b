-- Binds one server to many endpoints with the same settings. A binding that exists keeps its id,
-- so SealBindings must follow if the settings pin anything.
-- name: PutBindings :many
INSERT INTO bindings AS b (id, endpoint_id, tenant_id, server_id, enabled, shown_settings, naming, other_names, first_new_tool)
SELECT unnest(@ids::uuid[]), unnest(@endpoint_ids::uuid[]), @tenant_id, @server_id, @enabled, @shown_settings,
       unnest(@namings::bytea[]), unnest(@other_names::boolean[]), @first_new_tool
ON CONFLICT (endpoint_id, server_id) DO UPDATE
SET enabled = excluded.enabled, shown_settings = excluded.shown_settings, sealed_settings = NULL,
    naming = excluded.naming, other_names = excluded.other_names, version = b.version + 1, updated_at = now()
WHERE b.tenant_id = excluded.tenant_id
RETURNING b.id, b.version;

-- name: SealBindings :exec
UPDATE bindings b SET sealed_settings = given.sealed
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@sealed::bytea[]) AS sealed) given
WHERE b.id = given.id;

-- name: PausedEndpointIDs :many
SELECT endpoint_id FROM bindings WHERE server_id = $1 AND NOT enabled;

-- name: LockBinding :exec
SELECT FROM bindings WHERE tenant_id = $1 AND id = $2 FOR NO KEY UPDATE;

-- name: BindingView :one
SELECT * FROM binding_views WHERE tenant_id = $1 AND id = $2;

-- name: ServerBindings :many
SELECT id, endpoint_id, enabled, shown_settings, sealed_settings FROM bindings WHERE server_id = $1;

-- name: LockPinnedBindings :many
SELECT id, sealed_settings FROM bindings
WHERE server_id = @server_id AND endpoint_id = ANY (@endpoint_ids::uuid[]) AND sealed_settings IS NOT NULL
ORDER BY id FOR NO KEY UPDATE;

-- name: DeleteBinding :exec
DELETE FROM bindings WHERE id = $1;

-- name: UnbindEndpoints :exec
DELETE FROM bindings WHERE server_id = @server_id AND endpoint_id = ANY (@endpoint_ids::uuid[]);

-- name: BindableEndpoints :many
SELECT id, managed FROM endpoints WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]) ORDER BY id;

-- name: ServerIsManaged :one
SELECT managed FROM servers WHERE tenant_id = $1 AND id = $2 AND NOT draft;

-- Each endpoint with its own binding to a server, if it has one. Those that have come first.
-- name: EndpointsWithBinding :many
SELECT e.name, b.id AS binding_id, coalesce(b.enabled, false)::boolean AS enabled, b.shown_settings, b.sealed_settings
FROM endpoints e LEFT JOIN bindings b ON b.endpoint_id = e.id AND b.server_id = @server_id
WHERE e.id = ANY (@endpoint_ids::uuid[])
ORDER BY b.id IS NULL, e.id;
