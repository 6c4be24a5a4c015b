package registry_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

var release = flag.String("release", "", "keep a database made by this code as testdata/releases/`NAME`.sql")

// keepDatabase is run once for each release. TestDatabasesOfReleasesOpen relies on what it stores.
func keepDatabase(t *testing.T, path string) {
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	operator, ann := r.Operator(t), r.AddTenant(t, "ann@example.com")
	listing := addServer(t, ann, &v1.Server{Name: "notes", Url: "https://notes.test", Auth: bearer("ann's token")}).GetId()
	publish(t, r, ann, listing, shared)
	subscription := try(operator.Subscribe(t.Context(), &v1.SubscribeRequest{ListingId: listing})).ok(t).GetId()
	awaitHealth(t, operator, subscription, healthy)
	bindPinned(t, operator, addEndpoint(t, operator, "kitchen", agentURL(1, "s")).GetId(), subscription, "pinned key")
	addServer(t, operator, handDefined("path key"))
	r.Stop()

	sql := dump(t, r, "--inserts", "--no-owner", "--no-privileges")
	notSQL := regexp.MustCompile(`(?m)^(--.*|\\.*)?\n`) // comments, psql's commands and empty lines
	try(0, os.WriteFile(path, []byte(notSQL.ReplaceAllString(sql, "")), 0o644)).ok(t)
}

// startOn runs a registry on the database that some dumps make.
func startOn(t *testing.T, dumps ...string) *registrytest.Registry {
	url, ctx := pgtest.NewDB(t), t.Context()
	loader := try(pgx.Connect(ctx, url)).ok(t)
	for _, path := range dumps {
		try(loader.Exec(ctx, string(try(os.ReadFile(path)).ok(t))+"RESET search_path;")).ok(t)
	}
	try(0, loader.Close(ctx)).ok(t)
	pool := try(pgxpool.New(ctx, url)).ok(t)
	t.Cleanup(pool.Close)
	return (&registrytest.Registry{DB: pool, NATS: natstest.NewServer(t)}).Replica(t, withAPIRole)
}

func TestDatabasesOfReleasesOpen(t *testing.T) {
	t.Parallel()
	const dir = "testdata/releases"
	if *release != "" {
		keepDatabase(t, filepath.Join(dir, *release+".sql"))
	}
	for _, file := range try(os.ReadDir(dir)).ok(t) {
		t.Run(file.Name(), func(t *testing.T) {
			r, ctx := startOn(t, filepath.Join(dir, file.Name())), t.Context()
			operator, gateway := r.Operator(t), watchRoutes(t, r)
			binding := try(operator.ListBindings(ctx, &v1.ListBindingsRequest{Search: "kitchen"})).ok(t).GetBindings()[0]
			same(t, "URL", gateway.routes[binding.GetEndpointId()].GetUrl(), agentURL(1, "s"))
			kitchen := try(operator.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: binding.GetEndpointId()})).ok(t)
			same(t, "settings", []any{kitchen.GetName(), kitchen.GetEnabled()}, []any{"kitchen", true})
			same(t, "tools", gateway.catalogs[binding.GetServerId()].GetTools(), []*v1.Tool{tool("read", "Does read")})
			same(t, "credentials", specOf(t, r, binding.GetServerId()).ok(t).GetServer().GetAuth(), bearer("ann's token"))
			same(t, "pins", gateway.routes[binding.GetEndpointId()].GetBindings()[0].GetShapes(), pinning("pinned key"))
			lamps := try(operator.ListServers(ctx, &v1.ListServersRequest{Search: "lamps"})).ok(t).GetServers()[0]
			same(t, "hand-defined tools", lamps.GetHttpTools(), handDefined("path key").GetHttpTools())

			added := addEndpoint(t, operator, "again", agentURL(1, "new"))
			same(t, "duplicate", added.GetPeer().GetDuplicateEndpointId(), binding.GetEndpointId())
			gateway.until(func() bool { return gateway.routes[added.GetId()] != nil })
		})
	}
}

func TestAccountsFromBeforeTeamsGoOnWorking(t *testing.T) {
	t.Parallel()
	r, ctx := startOn(t, "testdata/releases/0.1.sql", "testdata/accounts-0.1.sql"), t.Context()
	operator, bob := holding(t, r, "operator-key"), holding(t, r, "bobs-session")
	me, quota := bob.me(t).ok(t), &v1.Quota{MaxEndpoints: 3, MaxServers: 4, CallsPerMinute: 5}
	same(t, "quota", me.GetQuota(), quota)
	same(t, "tenant", me.GetTenant(), &v1.Tenant{Id: me.GetOwnTenantId(), Name: "bob@example.com", Role: ownerRole, Quota: quota, Version: 1, MemberCount: 1})
	same(t, "who a password signs in", signInAs(ctx, bob, "bob@example.com", goodPassword).ok(t).GetUser(), me)
	same(t, "whose a key is", holding(t, r, "bobs-key").me(t).ok(t), me)
	holding(t, r, "bobs-key").addEndpoint(t, "hall").fails(t, "read_only_key")

	same(t, "a user's log", bob.tenantLog(t, "deleted a server"), []string{"bob@example.com [] Deleted a server (his)"})
	same(t, "the operator's log", len(operator.tenantLog(t, "")), 4)
	same(t, "the admins' log", len(try(operator.ListAuditEvents(ctx, &v1.ListAuditEventsRequest{})).ok(t).GetEvents()), 11) // with the sign-in above

	cy := try(operator.ListUsers(ctx, &v1.ListUsersRequest{Search: "cy@"})).ok(t).GetUsers()[0]
	same(t, "disabled", cy.GetDisabled(), true)
	holding(t, r, "cys-key").me(t).fails(t, "unauthenticated")
	operator.update(t, &v1.User{Id: cy.GetId()}, "disabled").ok(t)
	holding(t, r, "cys-key").addEndpoint(t, "hall").ok(t)

	outlets := clusterv1.NewOutletServiceClient(r.Dial(t, "outlet-key"))
	kitchen := &clusterv1.WatchOutletRequest{EndpointId: "01a2d675-12fc-7187-805a-ba305a544bc0"}
	same(t, "an outlet key may call", try(try(outlets.WatchOutlet(forwardedFor(t, "192.0.2.1", apiToken), kitchen)).ok(t).Recv()).ok(t).GetMayCall(), true)

	request := &v1.CreateServerRequest{Server: &v1.Server{Name: "notes", Url: "https://notes.test", ForwardIdentity: true}}
	server := try(v1.NewServerServiceClient(bob.conn).CreateServer(ctx, request)).ok(t).GetId()
	use := func(token string) result[*v1.Session] {
		return redeem(t, r, &v1.Link{Token: token}, "owner@example.com", "a new password")
	}
	same(t, "who is recovered", use("recovery").ok(t).GetUser().GetId(), me.GetId())
	spec := specOf(t, r, server).ok(t)
	same(t, "who servers are told calls", []string{spec.GetUserId(), spec.GetUserEmail()}, []string{"subject-of-bob", "bob@example.com"})

	first := use("setup").ok(t).GetUser()
	same(t, "who the operator's key is, once there is a first admin", operator.me(t).ok(t).GetId(), first.GetId())
	same(t, "an invited admin", use("operators-invitation").ok(t).GetUser().GetAdmin(), true)
	try(operator.GetLink(ctx, &v1.GetLinkRequest{Token: "admins-invitation"})).ok(t)
	operator.update(t, &v1.User{Id: "01a2d675-0000-7000-8000-0000000000d2"}, "admin").ok(t)
	use("admins-invitation").fails(t, "link_invalid")
}
