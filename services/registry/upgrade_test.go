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
	return (&registrytest.Registry{DB: pool, NATS: natstest.NewServer(t)}).Replica(t)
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
