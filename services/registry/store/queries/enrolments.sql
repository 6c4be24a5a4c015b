-- It finds none that is in the trash.
-- name: LockEnrolledEndpoint :one
SELECT e.* FROM endpoints e JOIN enrolments n ON n.endpoint_id = e.id
WHERE e.tenant_id = $1 AND n.group_id = $2 AND n.device = $3
FOR NO KEY UPDATE OF e;

-- name: PutEnrolment :exec
INSERT INTO enrolments (group_id, device, endpoint_id) VALUES ($1, $2, $3)
ON CONFLICT (group_id, device) DO UPDATE SET endpoint_id = excluded.endpoint_id;

-- name: EndpointNameIsTaken :one
SELECT EXISTS (SELECT FROM endpoints WHERE tenant_id = $1 AND folded_name = $2 AND name = $3);

-- name: AgentIsTaken :one
SELECT EXISTS (SELECT FROM endpoints WHERE tenant_id = $1 AND peer_key = $2);
