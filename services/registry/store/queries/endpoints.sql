-- name: PutEndpoints :batchexec
INSERT INTO endpoints AS e (id, tenant_id, name, folded_name, folded_text, enabled, managed, shown_settings, sealed_settings,
                            sealed_url, host, peer_profile, agent_id, peer_key, token_expires_at, groups)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
ON CONFLICT (id) DO UPDATE
SET name = excluded.name, folded_name = excluded.folded_name, folded_text = excluded.folded_text,
    enabled = excluded.enabled, shown_settings = excluded.shown_settings, sealed_settings = excluded.sealed_settings,
    sealed_url = excluded.sealed_url, host = excluded.host,
    peer_profile = excluded.peer_profile, agent_id = excluded.agent_id, peer_key = excluded.peer_key,
    token_expires_at = excluded.token_expires_at, groups = excluded.groups, version = e.version + 1, updated_at = now();

-- name: SetEndpointsPublicOnly :exec
UPDATE endpoints SET public_only = @public_only WHERE id = ANY (@ids::uuid[]) AND public_only <> @public_only;

-- The state goes back to "connecting", and the new epoch makes sure that a gateway reports again.
-- name: RedialEndpoints :exec
WITH forgotten AS (
    UPDATE endpoint_states s
    SET state = 1, cause = NULL, next_retry_at = NULL, down_since = NULL,
        disconnected_at = CASE WHEN s.state = 2 THEN now() ELSE s.disconnected_at END
    FROM endpoints owned
    WHERE owned.id = s.endpoint_id AND owned.tenant_id = @tenant_id AND owned.id = ANY (@ids::uuid[])
)
UPDATE endpoints e SET dial_epoch = e.dial_epoch + 1 WHERE e.tenant_id = @tenant_id AND e.id = ANY (@ids::uuid[]);

-- name: LockEndpoint :one
SELECT * FROM endpoints WHERE tenant_id = $1 AND id = $2 FOR NO KEY UPDATE;

-- name: EndpointRow :one
SELECT * FROM endpoints WHERE tenant_id = $1 AND id = $2;

-- name: EndpointRows :many
SELECT * FROM endpoints WHERE tenant_id = $1 ORDER BY id;

-- name: EndpointViews :many
SELECT * FROM endpoint_views WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]) ORDER BY id;

-- name: EndpointIDs :many
SELECT id FROM endpoints WHERE tenant_id = $1 ORDER BY id;

-- name: CountEndpoints :one
SELECT count(*) FROM endpoints WHERE tenant_id = $1;

-- name: DeleteEndpoints :exec
DELETE FROM endpoints WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]);

-- name: ReportedStates :many
SELECT e.id, e.tenant_id, e.name, s.state, s.cause, s.tool_count, s.connected_at, s.down_since, s.event_nanos
FROM endpoints e LEFT JOIN endpoint_states s ON s.endpoint_id = e.id AND s.endpoint_id = ANY (@ids::uuid[])
WHERE e.id = ANY (@ids::uuid[]);

-- Times are in Unix microseconds, with 0 for none.
-- name: PutEndpointStates :exec
INSERT INTO endpoint_states AS s (endpoint_id, state, cause, tool_count, event_nanos, list_digest,
                                  next_retry_at, connected_at, disconnected_at, listed_at, down_since)
SELECT unnest(@ids::uuid[]), unnest(@states::integer[]), unnest(@causes::bytea[]),
       unnest(@tool_counts::integer[]), unnest(@event_nanos::bigint[]), unnest(@list_digests::bytea[]),
       to_timestamp(nullif(unnest(@next_retries::bigint[]), 0) / 1e6),
       to_timestamp(nullif(unnest(@connections::bigint[]), 0) / 1e6),
       to_timestamp(nullif(unnest(@disconnections::bigint[]), 0) / 1e6),
       to_timestamp(nullif(unnest(@listings::bigint[]), 0) / 1e6),
       to_timestamp(nullif(unnest(@down_sinces::bigint[]), 0) / 1e6)
ON CONFLICT (endpoint_id) DO UPDATE
SET state = excluded.state, cause = excluded.cause, tool_count = excluded.tool_count,
    event_nanos = excluded.event_nanos, next_retry_at = excluded.next_retry_at, down_since = excluded.down_since,
    connected_at = coalesce(excluded.connected_at, s.connected_at),
    disconnected_at = coalesce(excluded.disconnected_at, s.disconnected_at),
    listed_at = coalesce(excluded.listed_at, s.listed_at), list_digest = coalesce(excluded.list_digest, s.list_digest)
WHERE s.event_nanos <= excluded.event_nanos;

-- name: FetchedAnotherList :one
SELECT EXISTS (SELECT FROM endpoint_states WHERE endpoint_id = $1 AND list_digest <> $2);

-- While gateways are in sight, seen_at is 'infinity', so that an idle service writes nothing.
-- name: NoteGatewaySeen :exec
UPDATE gateway_presence SET seen_at = 'infinity', cause = NULL WHERE seen_at <> 'infinity';

-- Starts the wait of NoteGatewaysGone, which any replica that still sees a gateway ends.
-- name: NoteGatewaysMissed :exec
UPDATE gateway_presence SET seen_at = now() WHERE seen_at = 'infinity';

-- name: NoteGatewaysGone :execrows
UPDATE gateway_presence SET cause = @cause
WHERE cause IS NULL AND seen_at < now() - make_interval(secs => @seconds::float8);
