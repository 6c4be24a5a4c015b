package endpoint

import (
	"context"
	"errors"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// Get returns one of a tenant's endpoints as its owner sees it.
func Get(ctx context.Context, st *store.Store, tenantID, id string) (*v1.Endpoint, error) {
	rows, err := st.EndpointViews(ctx, tenantID, []string{id})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, store.NotFound.New()
	}
	return show(rows[0])
}

// Show returns endpoints as their owner sees them.
func Show(rows []db.EndpointView) ([]*v1.Endpoint, error) {
	shown := make([]*v1.Endpoint, len(rows))
	for i, row := range rows {
		var err error
		if shown[i], err = show(row); err != nil {
			return nil, err
		}
	}
	return shown, nil
}

func show(row db.EndpointView) (*v1.Endpoint, error) {
	status := &v1.EndpointStatus{
		State:                v1.EndpointState(row.State),
		LastConnectedTime:    store.Timestamp(row.ConnectedAt),
		LastDisconnectedTime: store.Timestamp(row.DisconnectedAt),
		LastListTime:         store.Timestamp(row.ListedAt),
	}
	var causeErr error
	if row.Enabled && status.State != v1.EndpointState_ENDPOINT_STATE_OUTLET_ONLY {
		status.Cause, causeErr = store.Decode[v1.Cause](row.Cause)
		status.NextRetryTime, status.ToolCount = store.Timestamp(row.NextRetryAt), row.ToolCount
	}
	options, optionsErr := store.Decode[v1.EndpointOptions](row.Options)
	return &v1.Endpoint{
		Id: row.ID, Name: row.Name, Description: row.Description, Enabled: new(row.Enabled),
		Profile: v1.Profile(row.Profile), Options: options, Version: row.Version, Managed: row.Managed,
		Peer: &v1.EndpointPeer{
			Host: row.Host, Profile: v1.Profile(row.PeerProfile), AgentId: row.AgentID,
			TokenExpireTime: store.Timestamp(row.TokenExpiresAt), DuplicateEndpointId: row.DuplicateID,
		},
		Status: status, BindingCount: row.BindingCount,
		CreateTime: timestamppb.New(row.CreatedAt), UpdateTime: timestamppb.New(row.UpdatedAt),
	}, errors.Join(causeErr, optionsErr)
}
