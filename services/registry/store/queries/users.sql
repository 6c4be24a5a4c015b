-- name: SaveUser :exec
INSERT INTO users AS u (id, own_tenant_id, email, name, folded_text, language, admin, admin_by_claim, disabled, password_hash,
                        oidc_issuer, oidc_subject, unverified)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
ON CONFLICT (id) DO UPDATE SET
    own_tenant_id = excluded.own_tenant_id, email = excluded.email, name = excluded.name, folded_text = excluded.folded_text,
    language = excluded.language, admin = excluded.admin, admin_by_claim = excluded.admin_by_claim, disabled = excluded.disabled,
    password_hash = excluded.password_hash, unverified = excluded.unverified,
    version = u.version + ((u.own_tenant_id, u.email, u.name, u.language, u.admin, u.disabled) IS DISTINCT FROM
        (excluded.own_tenant_id, excluded.email, excluded.name, excluded.language, excluded.admin, excluded.disabled))::integer;

-- name: DeleteUser :exec
DELETE FROM users WHERE id = $1;

-- name: RevokeKeysAndLinksOfUser :exec
WITH withdrawn AS (DELETE FROM links l WHERE l.sender_id = @user_id::uuid)
DELETE FROM credentials c WHERE c.user_id = @user_id::uuid AND NOT c.session;

-- name: User :one
SELECT * FROM users WHERE id = $1;

-- name: LockUser :one
SELECT * FROM users WHERE id = $1 FOR UPDATE;

-- name: LockUserBySubject :one
SELECT * FROM users WHERE oidc_issuer = $1 AND oidc_subject = $2 AND oidc_subject <> '' FOR UPDATE;

-- name: UserWithPassword :one
SELECT * FROM users WHERE email = $1 AND password_hash <> '';

-- name: UsersByEmailOrID :many
SELECT * FROM users WHERE email = $1 OR id::text = $1 ORDER BY password_hash = '' LIMIT 2;

-- name: FirstAdmin :one
SELECT * FROM users WHERE own_tenant_id = '00000000-0000-7000-8000-000000000001';

-- name: CountAdmins :one
SELECT count(*) FROM users WHERE admin AND NOT disabled;

-- name: UserView :one
SELECT * FROM user_views WHERE id = $1;
