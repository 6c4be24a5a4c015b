-- Spares a tenant with many endpoints work that concerns few of them, or none.

-- +goose Up

CREATE INDEX ON endpoints (tenant_id, id) WHERE sealed_url IS NULL;

-- No route holds a tenant's owner.

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION announce_tenant() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH reconnected AS (
        UPDATE servers s SET revision = s.revision + 1
        FROM server_sources src
        WHERE s.tenant_id = NEW.id AND src.id = s.id
          AND (OLD.trusted <> NEW.trusted
               OR src.forward_identity AND (OLD.owner_id, OLD.owner_email) <> (NEW.owner_id, NEW.owner_email))
        RETURNING s.id
    )
    UPDATE server_jobs SET due_at = now() WHERE id IN (SELECT id FROM reconnected);
    PERFORM announce('endpoint', e.tenant_id, e.id) FROM endpoints e
    WHERE e.tenant_id = NEW.id AND (OLD.trusted, OLD.disabled, OLD.calls_per_minute) <> (NEW.trusted, NEW.disabled, NEW.calls_per_minute);
    PERFORM announce('server', s.tenant_id, s.id) FROM servers s WHERE s.tenant_id = NEW.id AND NOT s.draft;
    PERFORM announce('server', sub.tenant_id, sub.id)
    FROM servers s JOIN servers sub ON sub.listing_id = s.id AND NOT sub.draft
    WHERE s.tenant_id = NEW.id;
    RETURN NULL;
END $$;
-- +goose StatementEnd
