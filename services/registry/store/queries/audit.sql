-- name: AddAuditEvent :exec
INSERT INTO audit_events (id, tenant_id, tenant_name, actor, key_name, action, target_id, target_name, fields, changes, folded_text)
VALUES (@id, sqlc.narg(tenant_id)::uuid, coalesce((SELECT t.name FROM tenants t WHERE t.id = sqlc.narg(tenant_id)::uuid), ''),
        @actor, @key_name, @action, @target_id, @target_name, @fields, @changes, @folded_text);

-- name: DeleteAuditEventsBefore :exec
DELETE FROM audit_events WHERE created_at < $1;

-- It names only what is the tenant's, since its members read the event.
-- name: AuditTargetName :one
SELECT coalesce(
    (SELECT e.name FROM endpoints e WHERE e.id = @id AND e.tenant_id = @tenant_id),
    (SELECT s.name FROM servers s WHERE s.id = @id AND s.tenant_id = @tenant_id),
    (SELECT b.endpoint_name || ' / ' || b.server_name FROM binding_views b WHERE b.id = @id AND b.tenant_id = @tenant_id),
    (SELECT g.name FROM groups g WHERE g.id = @id AND g.tenant_id = @tenant_id),
    (SELECT c.name FROM credentials c WHERE c.id = @id AND c.tenant_id = @tenant_id),
    '')::text;
