-- One pass gives the totals and the troubled endpoints, of which those that are down (retrying, token refused, evicted) come first.
-- name: EndpointTotals :one
SELECT count(*)::integer AS endpoints, (count(*) FILTER (WHERE state = 2))::integer AS connected,
       (count(*) FILTER (WHERE state NOT IN (6, 7)))::integer AS dialled, -- neither disabled nor outlet only
       ((array_agg(id ORDER BY state IN (3, 4, 5) DESC, id) FILTER (WHERE enabled AND (
           state IN (3, 4, 5) OR state = 2 AND (tool_count = 0 OR cause IS NOT NULL) OR state = 7 AND groups = '{}' AND binding_count = 0
           OR token_expires_at < @expiring_before::timestamptz
       )))[1:sqlc.arg(max_troubled)::integer])::uuid[] AS troubled_ids
FROM endpoint_views WHERE tenant_id = @tenant_id;

-- name: ServerTotals :one
SELECT count(*)::integer AS servers, (count(*) FILTER (WHERE health = 2))::integer AS healthy,
       coalesce(sum(tool_count), 0)::integer AS tools, coalesce(sum(binding_count), 0)::integer AS bindings
FROM server_views WHERE tenant_id = $1 AND NOT draft;

-- The outlet-only endpoints that may have tools, newest first.
-- name: BoundOutletIDs :many
SELECT e.id FROM endpoints e
WHERE e.tenant_id = @tenant_id AND e.enabled AND e.sealed_url IS NULL
  AND (e.groups <> '{}' OR EXISTS (SELECT FROM bindings b WHERE b.endpoint_id = e.id))
ORDER BY e.id DESC
LIMIT @max_rows;

-- Failing, or in need of a sign-in.
-- name: TroubledServers :many
SELECT * FROM server_views WHERE tenant_id = @tenant_id AND NOT draft AND health IN (3, 4) ORDER BY id LIMIT @max_rows;
