-- The built-in server: notes, and the rate of its messages.

-- +goose Up

-- The notes of one endpoint or group. An endpoint in the trash keeps them until it is deleted.
CREATE TABLE notebooks (
    id          uuid PRIMARY KEY CHECK (id = coalesce(endpoint_id, group_id)),
    endpoint_id uuid UNIQUE REFERENCES endpoints ON DELETE CASCADE,
    group_id    uuid UNIQUE REFERENCES groups ON DELETE CASCADE,
    tenant_id   uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    -- New at each change. Unlike a counter, it stays true when a backup is restored under a running registry.
    stamp       uuid NOT NULL DEFAULT gen_random_uuid(),
    notes       integer NOT NULL DEFAULT 0,
    bytes       bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON notebooks (tenant_id);

-- A note is never edited.
CREATE TABLE notes (
    id          uuid PRIMARY KEY,
    notebook_id uuid NOT NULL REFERENCES notebooks ON DELETE CASCADE,
    origin      text COLLATE "C" NOT NULL, -- a fingerprint of its device or file
    digest      text COLLATE "C" NOT NULL, -- a fingerprint of its origin and text
    bytes       integer NOT NULL,
    sealed_note bytea NOT NULL
);
CREATE INDEX ON notes (notebook_id, digest);

CREATE TABLE notify_rates (
    endpoint_id uuid PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    full_at     timestamptz NOT NULL -- when the endpoint's allowance is whole again
);

-- A built-in server (kind 7) offers notify only while its channel is there.
-- +goose StatementBegin
CREATE FUNCTION rediscover_builtin() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE server_jobs j SET due_at = least(j.due_at, now()) FROM servers s
    WHERE s.id = j.id AND s.kind = 7 AND s.tenant_id = coalesce(NEW.tenant_id, OLD.tenant_id);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER rediscover_builtin AFTER INSERT OR DELETE OR UPDATE OF name, enabled ON channels FOR EACH ROW
    EXECUTE FUNCTION rediscover_builtin();
