-- Teams: users apart from tenants, which they join as members.

-- +goose Up

-- A public_only row has an address that a member who is no admin chose. It does not get its tenant's trust.
ALTER TABLE endpoints ADD COLUMN public_only boolean NOT NULL DEFAULT false;
ALTER TABLE servers ADD COLUMN public_only boolean NOT NULL DEFAULT false;
ALTER TABLE webhooks ADD COLUMN public_only boolean NOT NULL DEFAULT false;

CREATE OR REPLACE VIEW server_sources AS
SELECT s.id, s.tenant_id, s.name, s.draft, s.tools_revision, t.owner_id, t.owner_email,
       (CASE WHEN s.listing_id IS NOT NULL THEN s.sealed_settings END)::bytea AS sealed_subscriber_settings,
       src.id AS source_id, src.sealed_settings AS sealed_source_settings,
       src.kind,
       (CASE WHEN src_tenant.trusted THEN src.pool ELSE 'default' END)::text AS pool, -- a former admin loses the others
       src.timeout_millis, src.forward_identity, src.sharing,
       (src_tenant.trusted AND NOT src.public_only)::boolean AS trusted,
       (s.revision + CASE WHEN s.listing_id IS NULL THEN 0 ELSE src.revision END)::bigint AS revision,
       (s.enabled AND NOT t.disabled)::boolean AS enabled,
       -- The server whose OAuth grant its calls carry. Sharing 1 is "shared".
       (CASE WHEN s.listing_id IS NOT NULL AND src.sharing = 1 THEN src.id
             ELSE coalesce(s.draft_of, s.id)
        END)::uuid AS grant_id
FROM servers s
JOIN tenants t ON t.id = s.tenant_id
JOIN servers src ON src.id = coalesce(s.listing_id, s.id)
JOIN tenants src_tenant ON src_tenant.id = src.tenant_id
WHERE s.listing_id IS NULL OR (src.published AND src.enabled AND NOT src_tenant.disabled);

-- Users and tenants

ALTER TABLE tenants
    ADD COLUMN name text NOT NULL DEFAULT '',
    ADD COLUMN folded_name text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN version bigint NOT NULL DEFAULT 1;

DROP VIEW user_views;

-- A user's own tenant is the one that was made for them, for as long as they are an owner of it.
ALTER TABLE users RENAME COLUMN tenant_id TO own_tenant_id;
ALTER TABLE users ALTER COLUMN own_tenant_id DROP NOT NULL;
ALTER TABLE users DROP CONSTRAINT users_tenant_id_fkey;
ALTER TABLE users
    ADD FOREIGN KEY (own_tenant_id) REFERENCES tenants ON DELETE SET NULL,
    ADD COLUMN disabled boolean NOT NULL DEFAULT false,
    ADD COLUMN version bigint NOT NULL DEFAULT 1;

CREATE TABLE members (
    tenant_id  uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    user_id    uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    role       integer NOT NULL, -- 1 viewer, 2 editor, 3 owner
    version    bigint NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, user_id)
);
CREATE INDEX ON members (user_id);

INSERT INTO members (tenant_id, user_id, role, created_at) SELECT own_tenant_id, id, 3, created_at FROM users;
UPDATE users u SET disabled = true FROM tenants t WHERE t.id = u.own_tenant_id AND t.disabled;
UPDATE tenants t SET name = coalesce(nullif(u.email, ''), u.name), folded_name = u.folded_text FROM users u WHERE u.own_tenant_id = t.id;

CREATE VIEW user_views AS
SELECT u.id, u.own_tenant_id, u.email, u.name, u.folded_text, u.language, u.admin, u.disabled, u.unverified, u.oidc_issuer,
       u.version, u.created_at,
       (u.password_hash <> '')::boolean AS has_password,
       coalesce(t.max_endpoints, 0)::integer AS max_endpoints,
       coalesce(t.max_servers, 0)::integer AS max_servers,
       coalesce(t.calls_per_minute, 0)::integer AS calls_per_minute,
       (SELECT count(*) FROM endpoints e WHERE e.tenant_id = t.id)::integer AS endpoint_count,
       (SELECT count(*) FROM servers s WHERE s.tenant_id = t.id AND NOT s.draft)::integer AS server_count,
       (SELECT count(*) FROM members m WHERE m.user_id = u.id)::integer AS tenant_count
FROM users u
LEFT JOIN tenants t ON t.id = u.own_tenant_id;

CREATE VIEW tenant_views AS
SELECT t.id, t.name, t.folded_name, t.trusted, t.disabled, t.max_endpoints, t.max_servers, t.calls_per_minute, t.version,
       (SELECT count(*) FROM members m WHERE m.tenant_id = t.id)::integer AS member_count
FROM tenants t;

CREATE VIEW member_views AS
SELECT m.tenant_id, m.user_id, m.role, m.version, m.created_at, u.email, u.name, u.admin, u.disabled, u.own_tenant_id
FROM members m
JOIN users u ON u.id = m.user_id;

-- Sessions and keys. A key's tenant is fixed. A session's is where it acts when a request names no other.

ALTER TABLE credentials ALTER COLUMN tenant_id DROP NOT NULL;
ALTER TABLE credentials
    ADD COLUMN user_id uuid REFERENCES users ON DELETE CASCADE, -- NULL for a key that the operator made
    ADD CHECK (session OR tenant_id IS NOT NULL);
CREATE INDEX ON credentials (user_id, id);

UPDATE credentials c SET user_id = u.id FROM users u WHERE u.own_tenant_id = c.tenant_id;

-- Links. A tenant and a role are set for an invitation to join that tenant, and a user for a recovery.

ALTER TABLE links ALTER COLUMN tenant_id DROP NOT NULL;
ALTER TABLE links
    ADD COLUMN id uuid NOT NULL DEFAULT gen_random_uuid() UNIQUE,
    ADD COLUMN role integer NOT NULL DEFAULT 0,
    ADD COLUMN user_id uuid REFERENCES users ON DELETE CASCADE,
    ADD COLUMN sender_id uuid REFERENCES users ON DELETE CASCADE; -- NULL for the operator
CREATE INDEX ON links (tenant_id, id);

UPDATE links l SET sender_id = u.id FROM users u WHERE u.own_tenant_id = l.tenant_id AND l.kind = 2; -- invitation
UPDATE links l SET user_id = u.id FROM users u WHERE u.own_tenant_id = l.tenant_id AND l.kind = 3; -- recovery
UPDATE links SET tenant_id = NULL;

-- A link works only while its sender could still make it, so nobody returns by a link that they made earlier.
CREATE VIEW live_links AS
SELECT l.id, l.digest, l.kind, l.tenant_id, l.role, l.user_id, l.email, l.admin, l.expires_at,
       coalesce(nullif(sender.email, ''), sender.id::text, 'operator')::text AS sender,
       coalesce(sender.admin, true)::boolean AS from_admin
FROM links l
LEFT JOIN users sender ON sender.id = l.sender_id
LEFT JOIN members m ON m.tenant_id = l.tenant_id AND m.user_id = l.sender_id
WHERE l.expires_at > now()
  AND (l.sender_id IS NULL OR NOT sender.disabled AND CASE WHEN l.tenant_id IS NULL THEN sender.admin ELSE m.role = 3 END);

-- The audit log

ALTER TABLE audit_events
    ADD COLUMN tenant_id uuid,
    ADD COLUMN tenant_name text NOT NULL DEFAULT '',
    ADD COLUMN key_name text NOT NULL DEFAULT '',
    ADD COLUMN changes bytea; -- an AuditEvent that holds its changes alone
CREATE INDEX ON audit_events (tenant_id, id);

-- An earlier change goes to its actor's tenant. If the actor's email is not one user's alone, it goes to
-- the tenant of its target, and failing that it stays in the admins' log only.
WITH actors AS (
    SELECT coalesce(nullif(email, ''), id::text) AS actor, min(own_tenant_id::text)::uuid AS tenant_id, min(created_at) AS since
    FROM users GROUP BY 1 HAVING count(*) = 1
    UNION ALL
    SELECT 'operator', '00000000-0000-7000-8000-000000000001'::uuid, '-infinity'::timestamptz
), targets AS (
    SELECT id::text AS id, tenant_id FROM endpoints
    UNION ALL SELECT id::text, tenant_id FROM servers
    UNION ALL SELECT id::text, tenant_id FROM bindings
    UNION ALL SELECT id::text, tenant_id FROM credentials
), placed AS (
    SELECT e.id, coalesce(targets.tenant_id, actors.tenant_id) AS tenant_id
    FROM audit_events e
    LEFT JOIN actors ON actors.actor = e.actor AND actors.since <= e.created_at
    LEFT JOIN targets ON targets.id = e.target_id AND actors.tenant_id IS NULL
    WHERE e.action NOT IN ('RedeemLink', 'SignUp', 'SignIn', 'FinishOidc', 'SignOut', 'UpdateMe', 'ChangePassword',
                           'InviteUser', 'UpdateUser', 'DeleteUser', 'RecoverUser', 'CreateSignInLink',
                           'PublishServer', 'UnpublishServer', 'SyncAllServers', 'ImportVerdure')
)
UPDATE audit_events e SET tenant_id = t.id, tenant_name = t.name
FROM placed JOIN tenants t ON t.id = placed.tenant_id
WHERE placed.id = e.id;

-- The topic "access" makes a tenant's open streams check their credentials again.

-- +goose StatementBegin
CREATE FUNCTION announce_member_access() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce('access', OLD.tenant_id, OLD.tenant_id);
    RETURN NULL;
END $$;

CREATE FUNCTION announce_user_access() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce('access', m.tenant_id, m.tenant_id) FROM members m WHERE m.user_id = OLD.id;
    RETURN NULL;
END $$;

CREATE FUNCTION announce_session_access() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce('access', m.tenant_id, m.tenant_id) FROM members m WHERE m.user_id = OLD.user_id;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER access_changed AFTER UPDATE OR DELETE ON members FOR EACH ROW
    EXECUTE FUNCTION announce_member_access();
CREATE TRIGGER access_changed AFTER UPDATE ON users FOR EACH ROW
    WHEN ((OLD.admin, OLD.disabled) <> (NEW.admin, NEW.disabled)) EXECUTE FUNCTION announce_user_access();
DROP TRIGGER access_changed ON credentials;
CREATE TRIGGER key_revoked AFTER DELETE ON credentials FOR EACH ROW
    WHEN (NOT OLD.session) EXECUTE FUNCTION announce_row('access');
CREATE TRIGGER session_ended AFTER DELETE ON credentials FOR EACH ROW
    WHEN (OLD.session) EXECUTE FUNCTION announce_session_access();
