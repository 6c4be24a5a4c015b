-- name: ClaimFolders :one
INSERT INTO server_folders (server_id, claim) SELECT s.id, @claim::text FROM servers s WHERE s.id = @server_id
ON CONFLICT (server_id) DO UPDATE SET claim = server_folders.claim
RETURNING claim;

-- name: BoundEndpointIDs :many
-- The enabled endpoints that may call a server: all of them, or those among some. The last edited come first.
SELECT e.id FROM endpoints e
WHERE e.tenant_id = @tenant_id AND e.enabled AND (sqlc.narg(among)::uuid[] IS NULL OR e.id = ANY (sqlc.narg(among)::uuid[]))
  AND coalesce((SELECT b.enabled FROM bindings b WHERE b.endpoint_id = e.id AND b.server_id = @server_id),
               e.groups && ARRAY(SELECT g.group_name FROM live_group_bindings g WHERE g.server_id = @server_id AND g.enabled))
ORDER BY e.updated_at DESC, e.id DESC;

-- name: EndpointValueRows :many
SELECT id, agent_id, shown_settings, sealed_settings FROM endpoints WHERE id = ANY (@ids::uuid[]) ORDER BY id;

-- name: TenantsOf :many
SELECT e.tenant_id FROM endpoints e WHERE e.id = ANY (@ids::uuid[])
UNION SELECT g.tenant_id FROM groups g WHERE g.id = ANY (@ids::uuid[]);
