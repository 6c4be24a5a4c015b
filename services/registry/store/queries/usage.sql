-- name: AddUsage :exec
SELECT add_usage(@quarter::integer, (@tenant_ids::text[])::uuid[], (@endpoint_ids::text[])::uuid[], (@server_ids::text[])::uuid[],
                 @tools::text[], @calls::integer[], @errors::integer[], @sent::integer[]);

-- Has UsageRows follow the index of names, and stop at the end of its page, whatever the statistics say.
-- name: AvoidSorting :exec
SELECT set_config('enable_sort', 'off', true), set_config('enable_hashagg', 'off', true);

-- The first names that hold a text. Reading the table straight through is several times quicker than following its index.
-- name: UsageNames :many
WITH found AS MATERIALIZED (
    SELECT u.folded_name FROM usage_subjects u
    WHERE strpos(u.folded_name, @search::text) > 0 AND u.tenant_id = @tenant_id AND u.kind = @kind::text
)
SELECT folded_name FROM found WHERE folded_name >= @from_name::text ORDER BY folded_name LIMIT @max_rows;

-- bounds are the quarters at which the periods begin, and then the end of the last. A day of UTC that
-- none of them cuts is read as a whole.
-- name: UsageRows :many
SELECT s.folded_name, s.key, s.tool, s.name::text AS name, p.start::integer AS start, p.calls::bigint AS calls, p.errors::bigint AS errors
FROM (
    SELECT u.folded_name, u.key, u.tool, min(u.name) AS name, array_agg(u.id) AS ids
    FROM usage_subjects u
    WHERE u.tenant_id = @tenant_id AND u.kind = @kind::text AND @scope::uuid = ANY (u.scopes)
      AND u.last_day >= @first_day::integer AND u.first_day <= @last_day::integer
      AND (sqlc.narg(key)::uuid IS NULL OR u.key = sqlc.narg(key))
      AND (@search::text = '' OR strpos(u.folded_name, @search::text) > 0 OR u.tool <> '' AND strpos(lower(u.tool COLLATE "default"), @search::text) > 0)
      AND (sqlc.narg(names)::text[] IS NULL OR u.folded_name = ANY (sqlc.narg(names)::text[]))
      AND (u.folded_name, u.key, u.tool) >= (@after_name::text, @after_key::uuid, @after_tool::text)
    GROUP BY u.folded_name, u.key, u.tool
    ORDER BY u.folded_name, u.key, u.tool
) s, LATERAL (
    SELECT (@bounds::integer[])[width_bucket(parts.quarter, @bounds::integer[])] AS start, sum(parts.calls) AS calls, sum(parts.errors) AS errors
    FROM (
        SELECT d.day * 96 AS quarter, d.day_calls AS calls, d.day_errors AS errors FROM usage_days d
        WHERE d.subject_id = ANY (s.ids) AND d.day BETWEEN @first_day::integer AND @last_day::integer AND d.day <> ALL (@cut_days::integer[])
        UNION ALL
        SELECT q.quarter, q.calls, q.errors FROM usage_quarters q WHERE q.subject_id = ANY (s.ids) AND q.day = ANY (@cut_days::integer[])
    ) parts
    WHERE width_bucket(parts.quarter, @bounds::integer[]) BETWEEN 1 AND cardinality(@bounds::integer[]) - 1
    GROUP BY 1
) p
WHERE p.start > @after_start::integer OR (s.folded_name, s.key, s.tool) <> (@after_name::text, @after_key::uuid, @after_tool::text)
ORDER BY s.folded_name, s.key, s.tool, p.start
LIMIT @max_rows;

-- A name means the group that has it or, failing that, the last one that had it.
-- name: UsageGroupID :one
SELECT found.id::uuid FROM (
    SELECT g.id, 2147483647 AS last_day FROM groups g WHERE g.tenant_id = @tenant_id AND g.folded_name = @folded_name
    UNION ALL
    SELECT s.key, s.last_day FROM usage_subjects s
    WHERE s.tenant_id = @tenant_id AND s.kind = 'group' AND s.folded_name = @folded_name AND s.name <> ''
) found ORDER BY found.last_day DESC, found.id DESC LIMIT 1;

-- name: LivingUsageKeys :many
SELECT e.id FROM endpoints e WHERE e.tenant_id = @tenant_id AND e.id = ANY (@ids::uuid[])
UNION ALL
SELECT s.id FROM servers s WHERE s.tenant_id = @tenant_id AND s.id = ANY (@ids::uuid[])
UNION ALL
SELECT g.id FROM groups g WHERE g.tenant_id = @tenant_id AND g.id = ANY (@ids::uuid[]);

-- The calls that endpoints or groups sent in some quarters, in the order of keys.
-- name: SentCalls :many
SELECT (
    SELECT coalesce(sum(q.sent), 0) FROM usage_quarters q
    WHERE q.subject_id = ANY (ARRAY(SELECT s.id FROM usage_subjects s WHERE s.key = c.key AND s.kind IN ('endpoint', 'group')))
      AND q.day BETWEEN c.start / 96 AND c.stop / 96 AND q.quarter >= c.start AND q.quarter < c.stop
)::bigint AS sent
FROM (SELECT unnest(@keys::uuid[]) AS key, unnest(@starts::integer[]) AS start, unnest(@stops::integer[]) AS stop,
             generate_subscripts(@starts::integer[], 1) AS place) c
ORDER BY c.place;

-- name: DeleteOldUsageDays :execrows
DELETE FROM usage_days WHERE ctid = ANY (ARRAY(SELECT d.ctid FROM usage_days d WHERE d.day < @before_day ORDER BY d.day LIMIT @max_rows));

-- name: DeleteOldUsageSubjects :exec
DELETE FROM usage_subjects WHERE last_day < $1;
