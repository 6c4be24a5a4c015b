package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// Stored returns the settings in a row, secrets included. Those of the config file's
// servers are empty if they cannot be decrypted, so that loading the file stores them anew.
func Stored(st *store.Store, row db.Server) (*v1.Server, error) {
	s, err := resource.Open[v1.Server](st.Box, row.ID, row.SealedSettings)
	if row.Managed && secret.IsUnreadable(err) {
		s = &v1.Server{}
	} else if err != nil {
		return nil, err
	}
	s.Name, s.Description, s.Enabled, s.Confirm = row.Name, row.Description, new(row.Enabled), row.Confirm
	s.Kind, s.Pool, s.Timeout, s.ForwardIdentity = v1.ServerKind(row.Kind), row.Pool, Timeout(row.TimeoutMillis), row.ForwardIdentity
	return s, nil
}

// Resolve returns how a server is reached, secrets included. A subscription gets its
// publisher's settings, with the credentials that the listing calls for.
func Resolve(st *store.Store, row db.ServerSource) (*v1.Server, error) {
	s, err := resource.Open[v1.Server](st.Box, row.SourceID, row.SealedSourceSettings)
	if err != nil {
		return nil, err
	}
	if row.SourceID != row.ID && v1.CredentialSharing(row.Sharing) != v1.CredentialSharing_CREDENTIAL_SHARING_SHARED {
		own, err := resource.Open[v1.Server](st.Box, row.ID, row.SealedSubscriberSettings)
		if err != nil {
			return nil, err
		}
		// Headers may hold the publisher's credentials too.
		s.Headers, s.Auth = nil, withCredentials(s.GetAuth(), own.GetAuth())
	}
	s.Id, s.Name, s.ToolDefaults = row.ID, row.Name, nil
	s.Kind, s.Pool, s.Timeout, s.ForwardIdentity = v1.ServerKind(row.Kind), row.Pool, Timeout(row.TimeoutMillis), row.ForwardIdentity
	return s, nil
}

// Timeout converts a timeout_millis column.
func Timeout(millis int64) *durationpb.Duration {
	return durationpb.New(time.Duration(millis) * time.Millisecond)
}

// Get returns one of a tenant's servers as its owner sees it.
func Get(ctx context.Context, st *store.Store, tenantID, id string) (*v1.Server, error) {
	rows, err := st.ServerViews(ctx, tenantID, []string{id})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, store.NotFound.New()
	}
	shown, err := Show(ctx, st, rows)
	if err != nil {
		return nil, err
	}
	return shown[0], nil
}

// Query starts a list of the servers, of any tenant, that match search.
func Query(search string) *resource.Query[db.ServerView] {
	query := &resource.Query[db.ServerView]{
		View:       "server_views",
		ID:         func(row db.ServerView) string { return row.ID },
		FoldedName: func(row db.ServerView) string { return row.FoldedName },
	}
	query.Where("NOT draft")
	query.Search("folded_text", search)
	return query
}

// Show returns servers as their owner sees them. What may hold secrets is only for a caller who may edit them.
func Show(ctx context.Context, st *store.Store, rows []db.ServerView) ([]*v1.Server, error) {
	shown, ids := make([]*v1.Server, len(rows)), make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.ID
	}
	publicOnly, err := st.PublicOnlyServerIDs(ctx, ids)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		if shown[i], err = show(ctx, st, row); err != nil {
			return nil, err
		}
		shown[i].PublicOnly = slices.Contains(publicOnly, row.ID)
	}
	return shown, nil
}

func show(ctx context.Context, st *store.Store, row db.ServerView) (*v1.Server, error) {
	s, err := store.Decode[v1.Server](row.ShownSettings)
	if err != nil {
		return nil, err
	}
	s = cmp.Or(s, &v1.Server{})
	if caller := access.From(ctx); caller.TenantID == row.TenantID && !caller.ReadOnly {
		if row.SealedForEditors != nil {
			if whole, err := resource.Open[v1.Server](st.Box, row.ID, row.SealedForEditors); err == nil {
				s = resource.Redact(whole)
			} else if !secret.IsUnreadable(err) { // which its status tells
				return nil, err
			}
		}
	} else {
		row.SealedStderr = nil // a child may log its calls, with their pinned arguments
	}
	s.Id, s.Name, s.Description, s.Enabled, s.Confirm = row.ID, row.Name, row.Description, new(row.Enabled), row.Confirm
	s.Kind, s.Pool, s.Timeout, s.ForwardIdentity = v1.ServerKind(row.Kind), row.Pool, Timeout(row.TimeoutMillis), row.ForwardIdentity
	s.Version, s.Managed, s.Host, s.BindingCount = row.Version, row.Managed, row.Host, row.BindingCount
	s.CreateTime, s.UpdateTime = timestamppb.New(row.CreatedAt), timestamppb.New(row.UpdatedAt)
	if row.ListingID != nil {
		s.ListingId = *row.ListingID
	} else {
		s.Publication = &v1.Publication{
			Offered: row.Offered, Published: row.Published,
			Sharing: v1.CredentialSharing(row.Sharing), SubscriberCount: row.SubscriberCount,
		}
	}
	s.Status, err = Status(st, row)
	return s, err
}

// Status returns how a server is doing.
func Status(st *store.Store, row db.ServerView) (*v1.ServerStatus, error) {
	status := &v1.ServerStatus{
		Health: v1.ServerHealth(row.Health), ToolCount: row.ToolCount, ProtocolVersion: row.ProtocolVersion,
		LastSyncTime: store.Timestamp(row.SyncedAt), LastChangeTime: store.Timestamp(row.ToolsChangedAt),
	}
	if !row.Enabled {
		return status, nil
	}
	if row.Withdrawn {
		status.Cause = Withdrawn.New().Cause
		return status, nil
	}
	why, err := store.Decode[v1.Cause](row.Cause)
	stderr, _ := st.Box.Open(row.ID, row.SealedStderr) // the next discovery replaces what cannot be read
	status.Cause, status.StderrTail = why, string(stderr)
	return status, err
}
