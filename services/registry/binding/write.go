// Package binding stores which endpoints get which servers' tools, and serves BindingService.
package binding

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// sealBatchBytes bounds memory when many bindings get the same settings, each sealed for its own row.
const sealBatchBytes = 4 << 20

// AlreadyBound refuses a second binding between the same two.
var AlreadyBound = &cause.Kind{
	Code: "already_bound", Status: codes.AlreadyExists,
	EN: "This server is already bound to this endpoint. Change that binding instead.",
	ZH: "该服务已绑定到此接入点，请直接修改已有的绑定。",
}

// Create checks a binding, adds it to a tenant, and returns its id. After an error, tx must be rolled back.
func Create(ctx context.Context, tx *store.Store, tenantID string, given *v1.Binding) (string, error) {
	switch {
	case given == nil:
		return "", resource.Missing(nil, "binding")
	case given.GetEndpointId() == "":
		return "", resource.Missing(&v1.Binding{}, "endpoint_id")
	case given.GetServerId() == "":
		return "", resource.Missing(&v1.Binding{}, "server_id")
	}
	// Ownership comes first, or "already bound" would tell of other tenants' bindings.
	if _, err := owned(ctx, tx, tenantID, given.GetServerId(), []string{given.GetEndpointId()}); err != nil {
		return "", err
	}
	given, err := withDefaultShapes(ctx, tx, tenantID, given)
	if err != nil {
		return "", err
	}
	settings, err := Check(given)
	if err != nil {
		return "", err
	}
	rows, err := put(ctx, tx, tenantID, given.GetServerId(), []string{given.GetEndpointId()}, settings)
	if err != nil {
		return "", err
	}
	if rows[0].Version > 1 {
		return "", AlreadyBound.New()
	}
	return rows[0].ID, nil
}

// withDefaultShapes returns given, laid over the shapes that its server keeps for new bindings.
func withDefaultShapes(ctx context.Context, st *store.Store, tenantID string, given *v1.Binding) (*v1.Binding, error) {
	row, err := st.ServerRow(ctx, tenantID, given.GetServerId())
	if err != nil {
		return nil, err
	}
	server, err := server.Stored(st, row)
	return toolset.WithDefaultShapes(server.GetToolDefaults(), given), err
}

// owned fails unless the server and all the endpoints, given once each, are the tenant's.
// It returns those endpoints whose binding to the server is not the config file's.
func owned(ctx context.Context, st *store.Store, tenantID, serverID string, endpointIDs []string) ([]string, error) {
	managedServer, err := st.ServerIsManaged(ctx, tenantID, serverID)
	if store.IsMissing(err) {
		return nil, store.NotFound.New().On("server_id")
	} else if err != nil {
		return nil, err
	}
	rows, err := st.BindableEndpoints(ctx, tenantID, endpointIDs)
	if store.IsMissing(err) || err == nil && len(rows) < len(endpointIDs) {
		return nil, store.NotFound.New().On("endpoint_id")
	}
	var free []string
	for _, row := range rows {
		if !managedServer || !row.Managed {
			free = append(free, row.ID)
		}
	}
	return free, err
}

// Put binds a tenant's server to its endpoints, replacing bindings that exist, and returns how many are new.
func Put(ctx context.Context, tx *store.Store, tenantID, serverID string, endpointIDs []string, settings Settings) (created int, err error) {
	rows, err := put(ctx, tx, tenantID, serverID, endpointIDs, settings)
	for _, row := range rows {
		if row.Version == 1 {
			created++
		}
	}
	return created, err
}

// put is the one way in which a binding's settings are written. tx is a transaction.
func put(ctx context.Context, tx *store.Store, tenantID, serverID string, endpointIDs []string, settings Settings) (rows []db.PutBindingsRow, err error) {
	server, err := knownServer(ctx, tx, tenantID, serverID)
	if err != nil {
		return nil, err
	}
	next, err := decode(serverID, settings.enabled, []byte(settings.shown), nil)
	if err != nil {
		return nil, err
	}
	var planned map[string]naming
	if len(server.Tools) > 0 || toolset.HasOtherNames(next) {
		if planned, err = plan(ctx, tx, server, endpointIDs, change{next: next}); err != nil {
			return nil, err
		}
	}
	var given namings
	for _, id := range endpointIDs {
		given.add(store.NewID(), planned[id])
	}
	params := db.PutBindingsParams{
		Ids: given.ids, Namings: given.encoded, OtherNames: given.otherNames, EndpointIds: endpointIDs,
		TenantID: tenantID, ServerID: serverID, Enabled: settings.enabled, ShownSettings: []byte(settings.shown),
	}
	if known := len(server.Tools); known > 0 {
		params.FirstNewTool = server.Tools[known-1].Number + 1
	}
	err = tx.WithinBudget(ctx, tenantID, func(tx *store.Store) (err error) {
		if rows, err = tx.PutBindings(ctx, params); err != nil {
			return err
		}
		ids := make([]string, len(rows))
		for i, row := range rows {
			ids[i] = row.ID
		}
		return sealAll(ctx, tx, ids, settings)
	})
	return rows, err
}

// Restore takes out of the trash those of a server's bindings whose endpoints are not in it.
// Their tools get the names that they had, unless another tool has taken one since.
func Restore(ctx context.Context, tx *store.Store, tenantID, serverID string) error {
	known, err := knownServer(ctx, tx, tenantID, serverID)
	if err != nil {
		return err
	}
	return tx.WithinBudget(ctx, tenantID, func(tx *store.Store) error {
		restored, err := tx.RestoreBindings(ctx, serverID)
		if err != nil {
			return err
		}
		rows := make([]db.ServerNamingsRow, len(restored))
		for i, row := range restored {
			rows[i] = db.ServerNamingsRow(row)
		}
		return nameAgain(ctx, tx, known, rows, true)
	})
}

func sealAll(ctx context.Context, tx *store.Store, bindingIDs []string, settings Settings) error {
	if settings.secret == "" {
		return nil
	}
	for ids := range slices.Chunk(bindingIDs, sealBatchBytes/len(settings.secret)) {
		sealed := make([][]byte, len(ids))
		for i, id := range ids {
			sealed[i] = settings.seal(tx, id)
		}
		if err := tx.SealBindings(ctx, ids, sealed); err != nil {
			return err
		}
	}
	return nil
}
