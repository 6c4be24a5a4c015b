package verdure

import (
	"cmp"
	"context"

	"queqiao/services/registry/bindings"
	"queqiao/services/registry/servers"
	"queqiao/services/registry/store"
)

var (
	orphan = fault("orphan",
		"Its endpoint or server no longer exists in Verdure.", "它的接入点或服务在 Verdure 中已不存在。")
	endSkipped = fault("end_skipped", "Its endpoint or server was skipped.", "它的接入点或服务已被跳过。")
	notOwn     = fault("foreign_endpoint", "Its endpoint belongs to another user.", "它的接入点属于其他用户。")
	notShared  = fault("private_server", "Its server is another user's, and is not public.", "它的服务属于其他用户，且未公开。")
)

func (im *importer) importBinding(ctx context.Context, row bindingRow) error {
	endpoint, server := im.endpoints[row.EndpointID], im.servers[row.ServerID]
	if endpoint == nil || server == nil {
		return im.skip("binding", row.ID, orphan.New())
	}
	name := server.name + " → " + endpoint.name
	binding, err := row.binding()
	switch {
	case endpoint.id == "" || server.id == "":
		err = endSkipped.New()
	case cmp.Or(row.UserID, endpoint.owner) != endpoint.owner:
		err = notOwn.New()
	case err == nil:
		binding.EndpointId = endpoint.id
		binding.ServerId, err = im.reach(ctx, endpoint.owner, server)
	}
	var id string
	if err == nil {
		// A savepoint, so that a binding that is there already stays as it was.
		err = im.tx.Tx(ctx, func(tx *store.Store) (err error) {
			id, err = bindings.Create(ctx, tx, im.users[endpoint.owner].tenantID, binding)
			return err
		})
	}
	if err != nil && !bindings.AlreadyBound.Is(err) {
		return im.skip("binding", name, err)
	}
	im.report("binding", name, id, createdIf(err == nil))
	return nil
}

// reach returns the id by which a user binds a server: its own, or that of their subscription to it.
func (im *importer) reach(ctx context.Context, subject string, server *imported) (string, error) {
	if server.owner == subject {
		return server.id, nil
	}
	u := im.users[subject]
	if err := im.loadSubscriptions(ctx, u); err != nil || u.subscriptions[server.id] != "" {
		return u.subscriptions[server.id], err
	}
	listing, err := im.tx.LockAnyServer(ctx, server.id)
	if err != nil {
		return "", err
	}
	if !listing.Published {
		return "", notShared.New()
	}
	name := u.serverNames.claim(server.name)
	id, err := servers.Subscribe(ctx, im.tx, u.tenantID, listing, name, nil)
	if err == nil {
		u.subscriptions[server.id] = id
		im.report("server", name, id, created)
	}
	return id, err
}

func (im *importer) loadSubscriptions(ctx context.Context, u *user) error {
	if u.subscriptions != nil {
		return nil
	}
	rows, err := im.tx.ServerRows(ctx, u.tenantID)
	u.subscriptions = map[string]string{}
	for _, row := range rows {
		if row.ListingID != nil {
			u.subscriptions[*row.ListingID] = row.ID
		}
	}
	return err
}
