-- name: Tenant :one
SELECT * FROM tenants WHERE id = $1;

-- name: LockTenant :one
SELECT * FROM tenants WHERE id = $1 FOR NO KEY UPDATE;

-- name: TenantView :one
SELECT * FROM tenant_views WHERE id = $1;

-- name: AddTenant :exec
INSERT INTO tenants (id, owner_id, max_endpoints, max_servers, calls_per_minute) VALUES ($1, $2, $3, $4, $5);

-- name: IsOwnerIDInUse :one
SELECT EXISTS (SELECT FROM tenants WHERE owner_id = $1);

-- A user's page shows the quota of their own tenant, so that user's version rises too.
-- name: SaveTenant :exec
WITH shown AS (UPDATE users SET version = users.version + 1 WHERE own_tenant_id = @id)
UPDATE tenants
SET name = @name, folded_name = @folded_name, max_endpoints = @max_endpoints, max_servers = @max_servers,
    calls_per_minute = @calls_per_minute, version = tenants.version + 1
WHERE tenants.id = @id;

-- name: DeleteTenant :exec
DELETE FROM tenants WHERE id = $1;

-- name: LockTenantsOfUser :many
SELECT t.id FROM tenants t JOIN members m ON m.tenant_id = t.id WHERE m.user_id = $1 ORDER BY t.id FOR NO KEY UPDATE OF t;

-- RefreshTenants sets what follows from the owners of tenants, which must be locked.
--
-- A tenant gains trust only when the user whom it was made for is an admin, so nobody gains it by inviting one.
-- Once that user has left, it keeps its trust while an owner is an admin. Its X-User-Id never changes,
-- since servers key their data by it.
-- name: RefreshTenants :exec
UPDATE tenants t
SET trusted = coalesce(u.admin, t.trusted AND EXISTS (SELECT FROM member_views m WHERE m.tenant_id = t.id AND m.role = 3 AND m.admin))
              OR t.id = '00000000-0000-7000-8000-000000000001',
    disabled = coalesce((SELECT bool_and(m.disabled) FROM member_views m WHERE m.tenant_id = t.id AND m.role = 3), false),
    owner_id = coalesce(nullif(t.owner_id, ''), nullif(u.oidc_subject, ''), u.id::text, ''),
    owner_email = CASE WHEN NOT u.unverified THEN u.email ELSE '' END,
    name = coalesce(nullif(t.name, ''), nullif(u.email, ''), u.name, ''),
    folded_name = coalesce(nullif(t.folded_name, ''), u.folded_text, '')
FROM tenants listed
LEFT JOIN users u ON u.own_tenant_id = listed.id
WHERE listed.id = t.id AND t.id = ANY (@ids::uuid[]);

-- name: Members :many
SELECT * FROM member_views WHERE tenant_id = $1 ORDER BY created_at, user_id;

-- name: Memberships :many
SELECT * FROM members WHERE user_id = $1;

-- PutMember adds a member or changes their role. An owner who steps down no longer has it as their own tenant.
-- name: PutMember :exec
WITH stepped_down AS (
    UPDATE users SET own_tenant_id = NULL, version = users.version + 1
    WHERE users.id = @user_id AND own_tenant_id = @tenant_id AND sqlc.arg(role)::integer <> 3
)
INSERT INTO members AS m (tenant_id, user_id, role) VALUES (@tenant_id, @user_id, @role)
ON CONFLICT (tenant_id, user_id) DO UPDATE SET role = excluded.role, version = m.version + 1;

-- name: DeleteMember :exec
WITH left_own AS (UPDATE users SET own_tenant_id = NULL, version = users.version + 1 WHERE users.id = @user_id AND own_tenant_id = @tenant_id),
     revoked AS (
         DELETE FROM credentials c WHERE c.user_id = @user_id AND NOT c.session
         AND (c.tenant_id = @tenant_id OR c.outlet_id IN (SELECT e.id FROM endpoints e WHERE e.removed_from = @tenant_id))
     ),
     withdrawn AS (DELETE FROM links l WHERE l.tenant_id = @tenant_id AND l.sender_id = @user_id)
DELETE FROM members m WHERE m.tenant_id = @tenant_id AND m.user_id = @user_id;

-- name: FirstMembership :one
SELECT m.* FROM members m
JOIN users u ON u.id = m.user_id
JOIN tenants t ON t.id = m.tenant_id
WHERE m.user_id = @user_id AND NOT t.disabled
ORDER BY m.tenant_id IS DISTINCT FROM sqlc.narg(preferred_tenant_id)::uuid, m.tenant_id IS DISTINCT FROM u.own_tenant_id, m.created_at
LIMIT 1;
