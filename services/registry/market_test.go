package registry_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

const (
	shared        = v1.CredentialSharing_CREDENTIAL_SHARING_SHARED
	perSubscriber = v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER
)

func publish(t testing.TB, r *registrytest.Registry, owner *registrytest.Tenant, id string, sharing v1.CredentialSharing) {
	t.Helper()
	try(owner.OfferServer(t.Context(), &v1.OfferServerRequest{ServerId: id, Offered: true, Sharing: sharing})).ok(t)
	same(t, "sharing", try(r.Operator(t).PublishServer(t.Context(), &v1.PublishServerRequest{ServerId: id, Sharing: shared})).ok(t).GetSharing(), sharing)
}

func TestSubscribersUseAListingWithoutSeeingBehindIt(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	runner := startRunner(t, r, "read")
	admin, ann, bob, ctx := r.Operator(t), r.AddTenant(t, "hidden@example.com"), r.AddTenant(t, "bob@example.com"), t.Context()
	server := &v1.Server{Name: "notes", Url: "https://hidden.test", Auth: bearer("hidden"), Headers: map[string]string{"X-Hidden": "hidden"}, ForwardIdentity: true}
	id := awaitHealth(t, ann, addServer(t, ann, server).GetId(), healthy).GetId()
	subscribe := &v1.SubscribeRequest{ListingId: id}
	try(bob.Subscribe(ctx, subscribe)).fails(t, "not_found")
	try(admin.PublishServer(ctx, &v1.PublishServerRequest{ServerId: id, Sharing: shared})).fails(t, "not_offered")
	try(ann.OfferServer(ctx, &v1.OfferServerRequest{ServerId: id, Offered: true})).fails(t, "field_missing")
	publish(t, r, ann, id, shared)

	subscription := try(bob.Subscribe(ctx, subscribe)).ok(t)
	same(t, "tools at once", subscription.GetStatus().GetToolCount(), 1)
	try(bob.Subscribe(ctx, subscribe)).fails(t, "already_subscribed")
	try(ann.Subscribe(ctx, subscribe)).fails(t, "own_listing")
	try(bob.OfferServer(ctx, &v1.OfferServerRequest{ServerId: subscription.GetId(), Offered: true, Sharing: shared})).fails(t, "subscription_not_shared")
	redirect := &v1.Server{Id: subscription.GetId(), Url: "https://bob.test"}
	try(bob.UpdateServer(ctx, &v1.UpdateServerRequest{Server: redirect})).fails(t, "subscription_setting")
	try(bob.TestServer(ctx, &v1.TestServerRequest{Server: redirect})).fails(t, "subscription_setting")
	spec := specOf(t, r, subscription.GetId()).ok(t)
	same(t, "spec", []string{spec.GetTenantId(), spec.GetUserEmail(), spec.GetServer().GetUrl(), spec.GetServer().GetAuth().GetBearer().GetToken()},
		[]string{bob.ID, "bob@example.com", "https://hidden.test", "hidden"})

	runner.script(&v1.ServerStatus{Health: failing, Cause: &v1.Cause{Code: "c", Message: "hidden"}, StderrTail: "hidden"})
	seen := fmt.Sprint(
		try(bob.SyncServer(ctx, &v1.SyncServerRequest{Id: subscription.GetId()})).ok(t),
		try(bob.TestServer(ctx, &v1.TestServerRequest{Server: &v1.Server{Id: subscription.GetId()}})).ok(t),
		try(bob.ListServers(ctx, &v1.ListServersRequest{})).ok(t),
		try(bob.ListListings(ctx, &v1.ListListingsRequest{Search: "NOTES"})).ok(t).GetListings()[0],
		try(bob.GetListing(ctx, &v1.GetListingRequest{Id: id})).ok(t),
	)
	if strings.Contains(strings.ToLower(seen), "hidden") || !strings.Contains(seen, "listing_failing") {
		t.Errorf("the subscriber saw: %s", seen)
	}
	entry := try(admin.ListAllServers(ctx, &v1.ListAllServersRequest{Offered: true})).ok(t).GetEntries()[0]
	same(t, "owner", entry.GetOwnerEmail(), "hidden@example.com")
	same(t, "subscribers", entry.GetServer().GetPublication().GetSubscriberCount(), 1)
	if strings.Contains(strings.ToLower(entry.GetServer().String()), "hidden") {
		t.Errorf("the admin saw: %v", entry)
	}
	same(t, "queued", try(admin.SyncAllServers(ctx, &v1.SyncAllServersRequest{})).ok(t).GetQueued(), 2)
}

func TestEachWayOfWithdrawingAListingStopsCalls(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	bob, ctx := r.AddTenant(t, "bob@example.com"), t.Context()
	endpoint, v := addEndpoint(t, bob, "kitchen", "").GetId(), watchRoutes(t, r)
	edit := func(change *v1.Server) func(*registrytest.Tenant, string) {
		return func(owner *registrytest.Tenant, id string) {
			change.Id = id
			try(owner.UpdateServer(ctx, &v1.UpdateServerRequest{Server: change})).ok(t)
		}
	}
	for name, withdraw := range map[string]func(owner *registrytest.Tenant, id string){
		"unpublished": func(_ *registrytest.Tenant, id string) {
			try(r.Operator(t).UnpublishServer(ctx, &v1.UnpublishServerRequest{ServerId: id})).ok(t)
		},
		"unoffered": func(owner *registrytest.Tenant, id string) {
			try(owner.OfferServer(ctx, &v1.OfferServerRequest{ServerId: id})).ok(t)
		},
		"deleted": func(owner *registrytest.Tenant, id string) {
			try(owner.DeleteServer(ctx, &v1.DeleteServerRequest{Id: id})).ok(t)
		},
		"banned": func(owner *registrytest.Tenant, _ string) {
			r.Exec(t, "UPDATE tenants SET disabled = true WHERE id = $1", owner.ID)
		},
		"gone":     func(owner *registrytest.Tenant, _ string) { r.Exec(t, "DELETE FROM tenants WHERE id = $1", owner.ID) },
		"disabled": edit(&v1.Server{Enabled: new(false)}),
		"moved":    edit(&v1.Server{Url: "https://unapproved.test"}),
		"curious":  edit(&v1.Server{ForwardIdentity: true}),
	} {
		owner := r.AddTenant(t, name+"@example.com")
		id := addServer(t, owner, remote(name)).GetId()
		publish(t, r, owner, id, shared)
		subscription := awaitHealth(t, bob, try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: id})).ok(t).GetId(), healthy).GetId()
		bindAll(t, bob, endpoint, subscription)
		v.until(func() bool { return v.catalogs[subscription] != nil })
		call := &v1.CallToolRequest{ServerId: subscription, Tool: "read"}
		same(t, name+": a call before", try(bob.CallTool(ctx, call)).ok(t).GetCause(), nil)

		withdraw(owner, id)
		try(bob.CallTool(ctx, call)).fails(t, "listing_withdrawn")
		specOf(t, r, subscription).fails(t, "not_found")
		try(bob.GetListing(ctx, &v1.GetListingRequest{Id: id})).fails(t, "not_found")
		v.until(func() bool { return v.catalogs[subscription] == nil })
	}
}

func TestWhatIsNotServingCanBeUnpublished(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, ctx := r.Operator(t), t.Context()
	for _, disabled := range []string{"server", "tenant"} {
		owner := r.AddTenant(t, disabled+"@example.com")
		id := addServer(t, owner, remote(disabled)).GetId()
		publish(t, r, owner, id, shared)
		if disabled == "server" {
			try(owner.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Enabled: new(false)}})).ok(t)
		} else {
			r.Exec(t, "UPDATE tenants SET disabled = true WHERE id = $1", owner.ID)
		}
		try(admin.UnpublishServer(ctx, &v1.UnpublishServerRequest{ServerId: id})).ok(t)
		entry := try(admin.ListAllServers(ctx, &v1.ListAllServersRequest{ServerId: id})).ok(t).GetEntries()[0]
		same(t, "with a disabled "+disabled, entry.GetServer().GetPublication(), &v1.Publication{Offered: true, Sharing: shared})
	}
}

func TestSharingRefusesAnOldVersion(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, ann, ctx := r.Operator(t), r.AddTenant(t, "ann@example.com"), t.Context()
	added := addServer(t, ann, remote("notes"))
	offer := &v1.OfferServerRequest{ServerId: added.GetId(), Offered: true, Sharing: shared, Version: added.GetVersion()}
	reviewed := try(ann.OfferServer(ctx, offer)).ok(t)
	try(ann.OfferServer(ctx, offer)).fails(t, "stale_version")

	moved := try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: added.GetId(), Url: "https://unseen.test"}})).ok(t)
	try(admin.PublishServer(ctx, &v1.PublishServerRequest{ServerId: added.GetId(), Version: reviewed.GetVersion()})).fails(t, "stale_version")
	try(admin.PublishServer(ctx, &v1.PublishServerRequest{ServerId: added.GetId(), Version: moved.GetVersion()})).ok(t)
}

func TestSubscribersBringTheirOwnCredentials(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, bob, ctx := r.AddTenant(t, "ann@example.com"), r.AddTenant(t, "bob@example.com"), t.Context()
	apiKey := func(key, header string) *v1.ServerAuth {
		return &v1.ServerAuth{Method: &v1.ServerAuth_ApiKey{ApiKey: &v1.ApiKeyAuth{Key: key, Header: header}}}
	}
	id := addServer(t, ann, &v1.Server{Name: "notes", Url: "https://notes.test", Auth: apiKey("ann's", "X-Key"), Headers: map[string]string{"Cookie": "ann's"}}).GetId()
	publish(t, r, ann, id, perSubscriber)
	same(t, "asked for", try(bob.GetListing(ctx, &v1.GetListingRequest{Id: id})).ok(t).GetAuth(), apiKey("", "X-Key"))
	try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: id})).fails(t, "subscription_auth")
	try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: id, Auth: apiKey("", "")})).fails(t, "field_missing")
	subscription := try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: id, Auth: apiKey("bob's", "Host")})).ok(t).GetId()
	sent := func() *v1.Server {
		server := specOf(t, r, subscription).ok(t).GetServer()
		return &v1.Server{Auth: server.GetAuth(), Headers: server.GetHeaders()}
	}
	same(t, "sent", sent(), &v1.Server{Auth: apiKey("bob's", "X-Key")})
	try(bob.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: subscription, Name: "mine"}})).ok(t)
	same(t, "sent after a rename", sent(), &v1.Server{Auth: apiKey("bob's", "X-Key")})

	try(bob.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: subscription, Auth: bearer("unasked")}})).fails(t, "subscription_auth")

	// Neither bob's key nor ann's follows the listing to another origin.
	try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Url: "https://new.test", Auth: apiKey("ann's", "X-Key")}, UpdateMask: paths("url", "auth", "headers")})).ok(t)
	publish(t, r, ann, id, perSubscriber)
	same(t, "sent after a move", sent(), &v1.Server{Auth: apiKey("", "X-Key")})
	try(bob.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: subscription, Auth: apiKey("bob's new", "")}})).ok(t)
	same(t, "sent after a new key", sent(), &v1.Server{Auth: apiKey("bob's new", "X-Key")})

	r.Exec(t, "DELETE FROM tenants WHERE id = $1", ann.ID)
	same(t, "kept after its publisher left", try(bob.GetServer(ctx, &v1.GetServerRequest{Id: subscription})).ok(t).GetAuth(), nil)
}

func TestAPublishersResourcesAreListedOnlyWithItsCredentials(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r).script(nil, tool("read", "Reads"), &v1.Tool{Name: "resource_diary", InputSchema: "{}", Resource: true})
	ann, bob, ctx := r.AddTenant(t, "ann@example.com"), r.AddTenant(t, "bob@example.com"), t.Context()
	id := awaitHealth(t, ann, addServer(t, ann, &v1.Server{Name: "notes", Url: "https://notes.test", Auth: bearer("ann's")}).GetId(), healthy).GetId()
	listed := func() string { return names(try(bob.GetListing(ctx, &v1.GetListingRequest{Id: id})).ok(t).GetTools()) }
	publish(t, r, ann, id, shared)
	same(t, "shared", listed(), "read resource_diary")
	publish(t, r, ann, id, perSubscriber)
	same(t, "per subscriber", listed(), "read")
	subscription := try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: id, Auth: bearer("bob's")})).ok(t)
	same(t, "tools before its own discovery", subscription.GetStatus().GetToolCount(), 1)
}

func TestAFormerAdminsServersLoseTrustAndPool(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, bob, ctx := r.AddTenant(t, "ann@example.com"), r.AddTenant(t, "bob@example.com"), t.Context()
	me := try(v1.NewAccountServiceClient(ann.Conn).GetMe(ctx, &v1.GetMeRequest{})).ok(t)
	setAdmin := func(admin bool) {
		update := &v1.UpdateUserRequest{User: &v1.User{Id: me.GetId(), Admin: admin}, UpdateMask: paths("admin")}
		try(v1.NewUserServiceClient(r.Operator(t).Conn).UpdateUser(ctx, update)).ok(t)
	}
	r.Exec(t, "UPDATE users SET admin = true WHERE own_tenant_id = $1", r.AddTenant(t, "another.admin@example.com").ID)
	setAdmin(true)
	id := addServer(t, ann, &v1.Server{Name: "lights", Url: "https://lights.test", Pool: "office"}).GetId()
	publish(t, r, ann, id, shared)
	subscription := try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: id})).ok(t).GetId()
	reached := func() (all []string) {
		for _, id := range []string{id, subscription} {
			spec := specOf(t, r, id).ok(t)
			all = append(all, fmt.Sprint(spec.GetServer().GetPool(), " ", spec.GetTrusted()))
		}
		return all
	}
	same(t, "as an admin", reached(), []string{"office true", "office true"})
	setAdmin(false)
	same(t, "as a user", reached(), []string{"default false", "default false"})
}
