-- Enrolment: a back end's own ids for its devices, and keys that can only enrol.

-- +goose Up

CREATE TABLE enrolments (
    group_id    uuid NOT NULL REFERENCES groups ON DELETE CASCADE,
    device      text NOT NULL,
    endpoint_id uuid NOT NULL REFERENCES endpoints ON DELETE CASCADE,
    PRIMARY KEY (group_id, device)
);
CREATE INDEX ON enrolments (endpoint_id);

-- The group into which this key enrols, which is all that it does.
ALTER TABLE credentials ADD COLUMN enrol_group_id uuid REFERENCES groups ON DELETE CASCADE;
CREATE INDEX ON credentials (enrol_group_id) WHERE enrol_group_id IS NOT NULL;
