-- Calls that endpoints make later. Migration 26, in jobqueue.go, makes the tables of the job queue.

-- +goose Up

CREATE TABLE schedules (
    id               uuid PRIMARY KEY,
    tenant_id        uuid NOT NULL,
    endpoint_id      uuid NOT NULL,
    device           text NOT NULL,
    tool             text NOT NULL,
    -- What that name stood for, so that it never comes to run another tool.
    server_id        uuid NOT NULL,
    server_tool      text NOT NULL,
    sealed_arguments bytea NOT NULL,
    agreed           boolean NOT NULL, -- the tool asked first, and was told yes
    repeat           integer NOT NULL,
    wall_clock       timestamptz NOT NULL, -- what a clock in time_zone showed at the first due time, as if in UTC
    time_zone        text NOT NULL,
    due_at           timestamptz, -- NULL once it will not run again
    running          boolean NOT NULL DEFAULT false,
    -- Its one job, which alone may change it, and that job's time. While it is running, that is when to give up on the outcome.
    job_id           bigint,
    job_at           timestamptz,
    last_due_at      timestamptz,
    last_outcome     integer NOT NULL DEFAULT 0,
    last_cause       bytea,
    troubled         boolean NOT NULL DEFAULT false, -- the last outcome needs its owner's attention
    created_at       timestamptz NOT NULL DEFAULT now(),
    -- They follow their endpoint into the trash, and back.
    FOREIGN KEY (tenant_id, endpoint_id) REFERENCES endpoints (tenant_id, id) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON schedules (endpoint_id, id);
CREATE INDEX ON schedules (tenant_id, id);
CREATE INDEX ON schedules (tenant_id, job_at);
CREATE INDEX ON schedules (job_at);
CREATE INDEX ON schedules (tenant_id, last_due_at) WHERE troubled;

-- +goose StatementBegin
CREATE FUNCTION drop_schedule_job() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM river_job WHERE id = OLD.job_id;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER job_replaced AFTER DELETE OR UPDATE OF job_id ON schedules FOR EACH ROW EXECUTE FUNCTION drop_schedule_job();
CREATE TRIGGER listed AFTER INSERT OR DELETE ON schedules FOR EACH ROW EXECUTE FUNCTION announce_row('schedule');
CREATE TRIGGER changed AFTER UPDATE ON schedules FOR EACH ROW WHEN (NOT NEW.running) EXECUTE FUNCTION announce_row('schedule');
