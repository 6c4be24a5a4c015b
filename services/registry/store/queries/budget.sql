-- A binding counts its server's tools again, since a gateway may build a list of its own for it.
-- name: TenantWeight :one
SELECT (
    (SELECT coalesce(sum(coalesce(octet_length(s.sealed_settings), 0) + h.tools_weight), 0)
     FROM servers s JOIN server_health h ON h.id = s.id WHERE s.tenant_id = @tenant_id)
  + (SELECT coalesce(sum(coalesce(octet_length(b.shown_settings), 0) + coalesce(octet_length(b.sealed_settings), 0) + h.tools_weight), 0)
     FROM bindings b JOIN server_health h ON h.id = b.server_id WHERE b.tenant_id = @tenant_id)
)::bigint;

-- name: SetToolsWeight :exec
UPDATE server_health SET tools_weight = @tools_weight WHERE id = @id;
