-- A binding counts its server's tools again, since a gateway may build a list of its own for it.
-- A group's do so once, and again for each other list that they are part of: one for each combination
-- of groups, and one for each endpoint that has bindings of its own too.
-- name: TenantWeight :one
WITH lists AS (
    SELECT ARRAY[g.name] AS groups FROM groups g WHERE g.tenant_id = @tenant_id
    UNION ALL
    SELECT DISTINCT e.groups FROM endpoints e WHERE e.tenant_id = @tenant_id AND cardinality(e.groups) > 1
    UNION ALL
    SELECT e.groups FROM endpoints e
    WHERE e.groups <> '{}' AND e.id IN (SELECT b.endpoint_id FROM bindings b WHERE b.tenant_id = @tenant_id)
)
SELECT (
    (SELECT coalesce(sum(coalesce(octet_length(s.sealed_settings), 0) + h.tools_weight), 0)
     FROM servers s JOIN server_health h ON h.id = s.id WHERE s.tenant_id = @tenant_id)
  + (SELECT coalesce(sum(coalesce(octet_length(b.shown_settings), 0) + coalesce(octet_length(b.sealed_settings), 0) + h.tools_weight), 0)
     FROM bindings b JOIN server_health h ON h.id = b.server_id WHERE b.tenant_id = @tenant_id)
  + (SELECT coalesce(sum(coalesce(octet_length(b.shown_settings), 0) + coalesce(octet_length(b.sealed_settings), 0)), 0)
     FROM groups g JOIN group_bindings b ON b.group_id = g.id WHERE g.tenant_id = @tenant_id)
  + (SELECT coalesce(sum(h.tools_weight), 0)
     FROM lists JOIN live_group_bindings b ON b.tenant_id = @tenant_id AND b.group_name = ANY (lists.groups)
     JOIN server_health h ON h.id = b.server_id)
)::bigint;

-- name: SetToolsWeight :exec
UPDATE server_health SET tools_weight = @tools_weight WHERE id = @id;
