-- Only a session can choose its tenant. The role is NULL if its user is no member there, or it has no user.
-- name: CredentialByDigest :one
SELECT c.id, c.name, c.session, c.read_only, c.outlet_id, c.enrol_group_id, c.used_at, c.user_id, u.email, u.admin, u.own_tenant_id,
       t.id AS tenant_id, m.role
FROM credentials c
LEFT JOIN users u ON u.id = c.user_id
LEFT JOIN tenants t ON NOT t.disabled
    AND t.id = CASE WHEN c.session THEN coalesce(sqlc.narg(chosen_tenant_id)::uuid, c.tenant_id) ELSE c.tenant_id END
LEFT JOIN members m ON m.tenant_id = t.id AND m.user_id = c.user_id
WHERE c.digest = @digest AND u.disabled IS NOT TRUE AND (c.expires_at IS NULL OR c.expires_at > now());

-- name: MarkCredentialUsed :exec
UPDATE credentials SET used_at = now() WHERE id = $1;

-- name: AddCredential :one
INSERT INTO credentials (id, tenant_id, user_id, digest, session, read_only, name, hint, expires_at, outlet_id, enrol_group_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
RETURNING *;

-- name: APIKeys :many
SELECT sqlc.embed(c), coalesce(u.email, '')::text AS user_email
FROM credentials c LEFT JOIN users u ON u.id = c.user_id
WHERE c.tenant_id = @tenant_id::uuid AND NOT c.session AND (@everyones::boolean OR c.user_id IS NOT DISTINCT FROM sqlc.narg(user_id)::uuid)
ORDER BY c.id;

-- name: DeleteKey :execrows
DELETE FROM credentials
WHERE tenant_id = @tenant_id::uuid AND id = @id AND NOT session AND (@anyones::boolean OR user_id = sqlc.narg(user_id)::uuid);

-- name: EndSession :exec
DELETE FROM credentials WHERE id = $1 AND session;

-- name: EndSessionsExcept :exec
DELETE FROM credentials WHERE user_id = @user_id::uuid AND session AND id::text <> @kept_id::text;

-- name: EndOldestSessions :exec
DELETE FROM credentials
WHERE id IN (SELECT c.id FROM credentials c WHERE c.user_id = @user_id::uuid AND c.session ORDER BY c.id DESC OFFSET sqlc.arg(kept));

-- name: AddLink :exec
INSERT INTO links (id, digest, kind, tenant_id, role, user_id, sender_id, email, admin, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: LinkByDigest :one
SELECT * FROM live_links WHERE digest = $1;

-- name: TakeLink :execrows
DELETE FROM links WHERE links.id = (SELECT l.id FROM live_links l WHERE l.id = $1);

-- name: DeleteLinks :exec
DELETE FROM links WHERE kind = @kind AND user_id IS NOT DISTINCT FROM sqlc.narg(user_id)::uuid;

-- An invitation with no tenant gives a tenant of one's own. Kind 2 is an invitation.

-- name: DeleteInvitationsOfEmail :exec
DELETE FROM links WHERE kind = 2 AND email = @email AND tenant_id IS NOT DISTINCT FROM sqlc.narg(tenant_id)::uuid;

-- name: DeleteInvitation :one
DELETE FROM links WHERE kind = 2 AND id = @id AND tenant_id IS NOT DISTINCT FROM sqlc.narg(tenant_id)::uuid RETURNING email;

-- name: CountAttempt :one
INSERT INTO attempts AS a (key, count, resets_at) VALUES (@key, 1, now() + make_interval(secs => @seconds::float8))
ON CONFLICT (key) DO UPDATE SET
    count = CASE WHEN a.resets_at <= now() THEN 1 ELSE a.count + 1 END,
    resets_at = CASE WHEN a.resets_at <= now() THEN excluded.resets_at ELSE a.resets_at END
RETURNING count, resets_at;

-- name: RefundAttempts :exec
UPDATE attempts SET count = count - 1 WHERE key = ANY (@keys::text[]) AND count > 0;

-- name: IsFamiliarAddress :one
SELECT EXISTS (SELECT FROM familiar_addresses WHERE key = $1 AND expires_at > now());

-- name: AddFamiliarAddress :exec
WITH forgiven AS (DELETE FROM attempts WHERE attempts.key = $1)
INSERT INTO familiar_addresses (key, expires_at) VALUES ($1, $2)
ON CONFLICT (key) DO UPDATE SET expires_at = excluded.expires_at;

-- name: DeleteExpiredCredentials :exec
WITH old_links AS (DELETE FROM links WHERE links.expires_at <= now()),
     old_attempts AS (DELETE FROM attempts WHERE resets_at <= now()),
     old_addresses AS (DELETE FROM familiar_addresses WHERE familiar_addresses.expires_at <= now())
DELETE FROM credentials WHERE credentials.expires_at <= now();
