-- name: EndpointName :one
SELECT name FROM endpoints WHERE tenant_id = $1 AND id = $2;

-- It finds no row when the endpoint has used up its allowance.
-- name: TakeNotifyTurn :one
INSERT INTO notify_rates AS r (endpoint_id, full_at) VALUES (@endpoint_id, now() + make_interval(secs => @gap_seconds::float8))
ON CONFLICT (endpoint_id) DO UPDATE SET full_at = greatest(r.full_at, now()) + make_interval(secs => @gap_seconds::float8)
WHERE r.full_at <= now() + make_interval(secs => @ahead_seconds::float8)
RETURNING full_at;

-- name: NotebookOwnerName :one
SELECT e.name FROM endpoints e WHERE e.tenant_id = @tenant_id AND e.id = sqlc.narg(endpoint_id)::uuid
UNION ALL
SELECT g.name FROM groups g WHERE g.tenant_id = @tenant_id AND g.id = sqlc.narg(group_id)::uuid;

-- name: Notebook :one
SELECT * FROM notebooks WHERE id = $1;

-- Those of an endpoint and of its groups.
-- name: EndpointNotebooks :many
SELECT b.* FROM notebooks b WHERE b.notes > 0 AND b.id = ANY (ARRAY(
    SELECT g.id FROM endpoints e JOIN groups g ON g.tenant_id = e.tenant_id AND g.name = ANY (e.groups) WHERE e.id = sqlc.arg(endpoint_id)::uuid
) || sqlc.arg(endpoint_id)::uuid)
ORDER BY b.id;

-- It makes the notebook if need be, and marks it as changed.
-- name: LockNotebook :exec
INSERT INTO notebooks (id, endpoint_id, group_id, tenant_id) VALUES ($1, $2, $3, $4)
ON CONFLICT (id) DO UPDATE SET stamp = gen_random_uuid();

-- name: CountNotes :one
UPDATE notebooks SET notes = notes + sqlc.arg(notes), bytes = bytes + sqlc.arg(bytes) WHERE id = @id RETURNING notes, bytes;

-- name: TenantNotes :one
SELECT coalesce(sum(notes), 0)::bigint AS notes, coalesce(sum(bytes), 0)::bigint AS bytes FROM notebooks WHERE tenant_id = $1;

-- They come as one value of 16 bytes for each, which is several times quicker to read than rows.
-- name: NoteIDs :one
SELECT coalesce(string_agg(uuid_send(id), ''), '')::bytea FROM notes WHERE notebook_id = $1;

-- name: SealedNotes :many
SELECT id, sealed_note FROM notes WHERE id = ANY (@ids::uuid[]) ORDER BY id;

-- name: AddNotes :copyfrom
INSERT INTO notes (id, notebook_id, origin, digest, bytes, sealed_note) VALUES ($1, $2, $3, $4, $5, $6);

-- The deletions return the size of each note.
-- name: DeleteNote :many
DELETE FROM notes WHERE notebook_id = $1 AND id = $2 RETURNING bytes;

-- name: DeleteNotesByDigest :many
DELETE FROM notes WHERE notebook_id = $1 AND digest = $2 RETURNING bytes;

-- name: DeleteNotesByOrigin :many
DELETE FROM notes WHERE notebook_id = $1 AND origin = $2 RETURNING bytes;

-- name: DeleteAllNotes :many
DELETE FROM notes WHERE notebook_id = $1 RETURNING bytes;
