-- name: CountEndpointStates :many
SELECT state, count(*) FROM endpoint_views GROUP BY state;

-- name: CountServerHealths :many
SELECT health, count(*) FROM server_views WHERE NOT draft GROUP BY health;
