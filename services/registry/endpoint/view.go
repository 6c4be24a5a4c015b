package endpoint

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var tokenExpired = &cause.Kind{
	Code: "token_expired",
	EN:   "The token has expired. Copy the endpoint URL from the Xiaozhi console again and replace it here.",
	ZH:   "令牌已过期。请从小智控制台重新复制接入点地址，并在这里替换。",
}

// CauseGivenExpiry returns an endpoint's cause, given when its token expires. Either may be nil. An expired
// token explains the gateway's report of a refusal, and will cause one at the next dial. Other failures keep their cause.
func CauseGivenExpiry(reported *v1.Cause, expiry *time.Time) *v1.Cause {
	if (reported == nil || reported.GetCode() == "token_refused") && expiry != nil && expiry.Before(time.Now()) {
		return tokenExpired.New().Cause
	}
	return reported
}

// Get returns one of a tenant's endpoints as its owner sees it.
func Get(ctx context.Context, st *store.Store, tenantID, id string) (*v1.Endpoint, error) {
	rows, err := st.EndpointViews(ctx, tenantID, []string{id})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, store.NotFound.New()
	}
	return show(ctx, st, rows[0])
}

// Show returns endpoints as their owner sees them.
func Show(ctx context.Context, st *store.Store, rows []db.EndpointView) ([]*v1.Endpoint, error) {
	shown := make([]*v1.Endpoint, len(rows))
	for i, row := range rows {
		var err error
		if shown[i], err = show(ctx, st, row); err != nil {
			return nil, err
		}
	}
	return shown, nil
}

func show(ctx context.Context, st *store.Store, row db.EndpointView) (*v1.Endpoint, error) {
	if access.From(ctx).ReadOnly {
		row.SealedSettings = nil
	}
	e, err := resource.JoinToShow[v1.Endpoint](st.Box, row.ID, row.ShownSettings, row.SealedSettings)
	if err != nil {
		return nil, err
	}
	if row.SealedSettings != nil {
		e = resource.Redact(e)
	}
	status := &v1.EndpointStatus{
		State:                v1.EndpointState(row.State),
		LastConnectedTime:    store.Timestamp(row.ConnectedAt),
		LastDisconnectedTime: store.Timestamp(row.DisconnectedAt),
		LastListTime:         store.Timestamp(row.ListedAt),
	}
	if row.Enabled && status.State != v1.EndpointState_ENDPOINT_STATE_OUTLET_ONLY {
		status.NextRetryTime, status.ToolCount = store.Timestamp(row.NextRetryAt), row.ToolCount
		if status.Cause, err = store.Decode[v1.Cause](row.Cause); err != nil {
			return nil, err
		}
		status.Cause = CauseGivenExpiry(status.Cause, row.TokenExpiresAt)
	}
	e.Id, e.Version, e.Managed, e.Status, e.BindingCount = row.ID, row.Version, row.Managed, status, row.BindingCount
	e.Enabled, e.Groups = &row.Enabled, row.Groups
	e.CreateTime, e.UpdateTime = timestamppb.New(row.CreatedAt), timestamppb.New(row.UpdatedAt)
	e.Peer = &v1.EndpointPeer{
		Host: row.Host, Profile: v1.Profile(row.PeerProfile), AgentId: row.AgentID,
		TokenExpireTime: store.Timestamp(row.TokenExpiresAt), DuplicateEndpointId: row.DuplicateID,
	}
	return e, nil
}
