package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/tenant"
)

var noOwner = verdureFault("no_owner", "It belongs to no user.", "它不属于任何用户。")

// A takeover is one attempt at the import's transaction.
type takeover struct {
	reporter
	tx       *store.Store
	accounts *tenant.Service
	issuer   string

	users              map[string]*user     // by OIDC subject
	endpoints, servers map[string]*imported // by Verdure's id
	growth             store.Growth
}

// A user is one of Verdure's, with their rows.
type user struct {
	tables
	tenantID                   string
	endpointNames, serverNames names
	subscriptions              map[string]string // server ids, by listing; nil until needed
}

// An imported is what became of an endpoint's or a server's row.
type imported struct {
	owner, name string
	id          string // empty if it was skipped
}

func newTakeover(tx *store.Store, accounts *tenant.Service, issuer string) *takeover {
	return &takeover{
		tx: tx, accounts: accounts, issuer: issuer,
		users: map[string]*user{}, endpoints: map[string]*imported{}, servers: map[string]*imported{},
	}
}

// importAll leaves bindings to the end, because they may lead to other users' public servers.
func (im *takeover) importAll(ctx context.Context, all tables) error {
	for _, row := range all.endpoints {
		if owner := im.owner(row.UserID, "endpoint", row.Name); owner != nil {
			owner.endpoints = append(owner.endpoints, row)
		}
	}
	for _, row := range all.servers {
		if owner := im.owner(row.UserID, "server", row.Name); owner != nil {
			owner.servers = append(owner.servers, row)
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(im.users)) {
		if err := im.keepPlansFit(ctx, len(im.entries)); err != nil {
			return err
		}
		if err := im.importUser(ctx, subject); err != nil {
			return err
		}
	}
	im.growth = store.Growth{} // the table of bindings has not grown with the others
	for i, row := range all.bindings {
		if err := im.keepPlansFit(ctx, i); err != nil {
			return err
		}
		if err := im.importBinding(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

func (im *takeover) keepPlansFit(ctx context.Context, rows int) error {
	if !im.growth.Doubled(rows) {
		return nil
	}
	return im.tx.RefreshStatistics(ctx)
}

// owner reports the row as skipped, and returns nil, if it has none.
func (im *takeover) owner(subject, kind, name string) *user {
	if strings.TrimSpace(subject) == "" {
		im.report(kind, name, "", skipped).Cause = noOwner.New().Cause
		return nil
	}
	if im.users[subject] == nil {
		im.users[subject] = &user{endpointNames: names{}, serverNames: names{}}
	}
	return im.users[subject]
}

func (im *takeover) importUser(ctx context.Context, subject string) (err error) {
	u, added := im.users[subject], false
	if u.tenantID, added, err = im.accounts.TenantOfSubject(ctx, im.tx, im.issuer, subject); err != nil {
		return err
	}
	im.report("user", subject, "", createdIf(added))

	// The two go apart, because a configuration that has both binds each to each.
	config, byName := &v1.Config{}, map[string]*imported{}
	for _, row := range u.endpoints {
		item := &imported{owner: subject, name: u.endpointNames.claim(row.Name)}
		im.endpoints[row.ID], byName[item.name] = item, item
		// With no URL it would be taken for an endpoint that has only its outlet.
		address := cmp.Or(strings.TrimSpace(row.Address), "none")
		config.Endpoints = append(config.Endpoints, &v1.Endpoint{Name: item.name, Description: row.Description, Url: address, Enabled: &row.Enabled})
	}
	if _, err := im.load(ctx, u, config, byName); err != nil {
		return err
	}
	return im.importServers(ctx, subject)
}

func (im *takeover) importServers(ctx context.Context, subject string) error {
	u := im.users[subject]
	config, byName, public := &v1.Config{}, map[string]*imported{}, map[string]bool{}
	for _, row := range u.servers {
		item := &imported{owner: subject, name: u.serverNames.claim(row.Name)}
		im.servers[row.ID], byName[item.name], public[item.name] = item, item, row.Public
		if server, err := row.server(item.name); err != nil {
			im.report("server", item.name, "", skipped).Cause = cause.Of(err)
		} else {
			config.Servers = append(config.Servers, &v1.ConfigServer{Server: server})
		}
	}
	entries, err := im.load(ctx, u, config, byName)
	// Others already called a public server with its owner's credentials. Only a new one is
	// published, so that a second import does not undo a withdrawal.
	for _, entry := range entries {
		if err == nil && public[entry.GetName()] && entry.GetAction() == created {
			err = im.tx.SetPublication(ctx, db.SetPublicationParams{
				ID: entry.GetId(), Offered: true, Published: true, Sharing: int32(v1.CredentialSharing_CREDENTIAL_SHARING_SHARED),
			})
		}
	}
	return err
}

// load adds config to u's tenant, reports its entries and notes their ids.
func (im *takeover) load(ctx context.Context, u *user, config *v1.Config, byName map[string]*imported) ([]*v1.ConfigEntry, error) {
	if len(byName) == 0 {
		return nil, nil
	}
	report, err := Load(ctx, im.tx, u.tenantID, config, Options{})
	for _, entry := range report.GetEntries() {
		if item := byName[entry.GetName()]; item != nil {
			item.id = entry.GetId()
		}
	}
	im.entries = append(im.entries, report.GetEntries()...)
	return report.GetEntries(), err
}

func createdIf(added bool) v1.ConfigAction {
	if added {
		return created
	}
	return unchanged
}

// names keeps one user's names distinct, since a later import finds its servers again by name.
// It counts the uses of each.
type names map[string]int

func (n names) claim(wanted string) string {
	wanted = cmp.Or(strings.Join(strings.Fields(wanted), " "), "unnamed")
	name := wanted
	for n[name] > 0 {
		n[wanted]++
		name = fmt.Sprintf("%.190s (%d)", wanted, n[wanted])
	}
	n[name]++
	return name
}

var (
	orphan = verdureFault("orphan",
		"Its endpoint or server no longer exists in Verdure.", "它的接入点或服务在 Verdure 中已不存在。")
	endSkipped = verdureFault("end_skipped", "Its endpoint or server was skipped.", "它的接入点或服务已被跳过。")
	notOwn     = verdureFault("foreign_endpoint", "Its endpoint belongs to another user.", "它的接入点属于其他用户。")
	notShared  = verdureFault("private_server", "Its server is another user's, and is not public.", "它的服务属于其他用户，且未公开。")
)

func (im *takeover) importBinding(ctx context.Context, row bindingRow) error {
	endpoint, server := im.endpoints[row.EndpointID], im.servers[row.ServerID]
	if endpoint == nil || server == nil {
		return im.skip("binding", row.ID, orphan.New())
	}
	name := server.name + " → " + endpoint.name
	given, err := row.binding()
	switch {
	case endpoint.id == "" || server.id == "":
		err = endSkipped.New()
	case cmp.Or(row.UserID, endpoint.owner) != endpoint.owner:
		err = notOwn.New()
	case err == nil:
		given.EndpointId = endpoint.id
		given.ServerId, err = im.reach(ctx, endpoint.owner, server)
	}
	var id string
	if err == nil {
		// A savepoint, so that a binding that is there already stays as it was.
		err = im.tx.Tx(ctx, func(tx *store.Store) (err error) {
			id, err = binding.Create(ctx, tx, im.users[endpoint.owner].tenantID, given)
			return err
		})
	}
	if err != nil && !binding.AlreadyBound.Is(err) {
		return im.skip("binding", name, err)
	}
	im.report("binding", name, id, createdIf(err == nil))
	return nil
}

// reach returns the id by which a user binds a server: its own, or that of their subscription to it.
func (im *takeover) reach(ctx context.Context, subject string, source *imported) (string, error) {
	if source.owner == subject {
		return source.id, nil
	}
	u := im.users[subject]
	if err := im.loadSubscriptions(ctx, u); err != nil || u.subscriptions[source.id] != "" {
		return u.subscriptions[source.id], err
	}
	listing, err := im.tx.LockAnyServer(ctx, source.id)
	if err != nil {
		return "", err
	}
	publication, err := im.tx.Publication(ctx, source.id)
	if err != nil {
		return "", err
	}
	if !publication.Published {
		return "", notShared.New()
	}
	name := u.serverNames.claim(source.name)
	id, err := server.Subscribe(ctx, im.tx, u.tenantID, listing, name, nil)
	if err == nil {
		u.subscriptions[source.id] = id
		im.report("server", name, id, created)
	}
	return id, err
}

func (im *takeover) loadSubscriptions(ctx context.Context, u *user) error {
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
