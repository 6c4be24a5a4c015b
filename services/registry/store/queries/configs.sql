-- Makes loads of a tenant's configuration take turns, on whichever replica. Tenants share
-- 1,024 locks, because one transaction may load more tenants than PostgreSQL can hold locks.
-- name: LockConfig :exec
SELECT pg_advisory_xact_lock(hashtext('config'), hashtext(@tenant_id::text) & 1023);

-- A discovery locks its server and then its tenant, so a load, which locks both, takes the servers first.
-- name: LockTenantServers :exec
SELECT FROM servers WHERE tenant_id = $1 AND NOT draft ORDER BY id FOR NO KEY UPDATE;

-- name: LockTenantEndpoints :exec
SELECT FROM endpoints WHERE tenant_id = $1 ORDER BY id FOR NO KEY UPDATE;

-- name: RefreshStatistics :exec
ANALYZE (SKIP_LOCKED) tenants, users, endpoints, servers, server_listings, server_health, server_jobs, bindings, removed_bindings, groups, group_bindings;
