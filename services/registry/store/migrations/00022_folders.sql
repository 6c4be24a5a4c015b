-- Servers whose endpoints have folders on a toolrunner.

-- +goose Up

-- A row says that some toolrunner has made the server's directory, so no other may make an empty one.
CREATE TABLE server_folders (
    server_id uuid PRIMARY KEY REFERENCES servers ON DELETE CASCADE,
    claim     text NOT NULL
);
