-- name: Tools :many
SELECT * FROM tools WHERE server_id = ANY (@server_ids::uuid[]) AND NOT gone ORDER BY server_id, position;

-- name: GoneTools :many
SELECT * FROM tools WHERE server_id = $1 AND gone ORDER BY position;

-- name: DeleteTools :exec
DELETE FROM tools WHERE server_id = $1;

-- name: AddTools :copyfrom
INSERT INTO tools (server_id, position, name, title, description, input_schema, output_schema, annotations, resource, opt_in, added_later,
                   number, plain_name, contested, gone)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15);

-- name: NoteNewTools :exec
UPDATE server_health
SET tool_count = @tool_count, tools_revision = tools_revision + 1,
    tools_changed_at = CASE WHEN @drifted::boolean THEN now() ELSE tools_changed_at END
WHERE id = @id;

-- name: AddToolChanges :exec
INSERT INTO tool_changes (server_id, change) SELECT @server_id, unnest(@changes::bytea[]);

-- name: TrimToolChanges :exec
DELETE FROM tool_changes c
WHERE c.server_id = @server_id
  AND c.id <= (SELECT old.id FROM tool_changes old WHERE old.server_id = @server_id ORDER BY old.id DESC LIMIT 1 OFFSET @keep);

-- name: ToolChanges :many
SELECT change FROM tool_changes WHERE server_id = $1 ORDER BY id DESC;

-- A subscription's are its publisher's.
-- name: ShownSourceSettings :many
SELECT s.id, src.shown_settings FROM servers s JOIN servers src ON src.id = coalesce(s.listing_id, s.id)
WHERE s.id = ANY (@ids::uuid[]);
