package registry_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

// signedIn returns a registry whose operator has signed in to a server.
func signedIn(t *testing.T) (r *registrytest.Registry, p *provider, serverID string) {
	r, p = registrytest.Start(t), newProvider(t)
	serverID = addServer(t, r.Operator(t), p.server(signInAuth())).GetId()
	p.signIn(t, r.Operator(t), serverID)
	return r, p, serverID
}

// editGrant changes the JSON that is sealed for a server.
func editGrant(t *testing.T, r *registrytest.Registry, id string, edit func(stored map[string]any)) {
	st, stored := storeOf(t, r), map[string]any{}
	if err := st.Box.OpenJSON(id, try(st.Grant(t.Context(), id)).ok(t).SealedGrant, &stored); err != nil {
		t.Fatal(err)
	}
	edit(stored)
	r.Exec(t, "UPDATE grants SET sealed_grant = $1", try(st.Box.SealJSON(id, stored)).ok(t))
}

func clientAuth(secret string) *v1.ServerAuth {
	return &v1.ServerAuth{Method: &v1.ServerAuth_ClientCredentials{ClientCredentials: &v1.ClientCredentialsAuth{ClientId: "machine", ClientSecret: secret}}}
}

func TestOnlyWhoStartedASignInFinishesItOnce(t *testing.T) {
	t.Parallel()
	r, p := registrytest.Start(t), newProvider(t)
	operator := r.Operator(t)
	id := addServer(t, operator, p.server(signInAuth())).GetId()
	accessToken(t, r, id, "").fails(t, "sign_in_needed")

	asked, callback := p.approve(t, operator, id)
	same(t, "request", []string{asked.Get("client_id"), asked.Get("scope"), asked.Get("resource"), asked.Get("redirect_uri")},
		[]string{"registered", "read", p.url + "/mcp", "http://127.0.0.1/oauth/callback"})
	try(v1.NewGrantServiceClient(r.AddTenant(t, "other@example.com").Conn).FinishGrant(t.Context(), callback)).fails(t, "oauth_stale_flow")
	grants := v1.NewGrantServiceClient(r.Replica(t).Operator(t).Conn)
	try(grants.FinishGrant(t.Context(), callback)).ok(t)
	try(grants.FinishGrant(t.Context(), callback)).fails(t, "oauth_stale_flow")
	same(t, "token", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-1")
	same(t, "grants in clear", countRows(t, r, "grants WHERE position('refresh-1' IN sealed_grant) > 0"), 0)

	try(grants.DeleteGrant(t.Context(), &v1.DeleteGrantRequest{ServerId: id})).ok(t)
	accessToken(t, r, id, "").fails(t, "sign_in_needed")
}

func TestTheClusterRefreshesOnce(t *testing.T) {
	t.Parallel()
	r, _, id := signedIn(t)
	replicas := []*registrytest.Registry{r, r.Replica(t)}
	var runners sync.WaitGroup
	for i := range 12 {
		runners.Go(func() {
			if got := accessToken(t, replicas[i%2], id, "access-1"); got.value.GetAccessToken() != "access-2" {
				t.Errorf("token = %v, %v; want access-2", got.value, got.err)
			}
		})
	}
	runners.Wait()
	same(t, "token after the next refusal", accessToken(t, r, id, "access-2").ok(t).GetAccessToken(), "access-3")
}

func TestAnOutageKeepsAGrantAndARevocationEndsIt(t *testing.T) {
	t.Parallel()
	r, p, id := signedIn(t)
	p.fail(http.StatusServiceUnavailable, "temporarily_unavailable")
	accessToken(t, r, id, "access-1").fails(t, "oauth_unavailable")
	p.fail(0, "")
	accessToken(t, r, id, "access-1").ok(t)

	p.fail(http.StatusBadRequest, "invalid_grant")
	accessToken(t, r, id, "access-2").fails(t, "sign_in_needed")
	p.fail(0, "")
	accessToken(t, r, id, "").fails(t, "sign_in_needed")
}

func TestATokenIsRenewedEarlyAndServesUntilThatWorks(t *testing.T) {
	t.Parallel()
	r, p, id := signedIn(t)
	editGrant(t, r, id, func(stored map[string]any) { stored["renew_time"] = time.Now().Add(-time.Second) })

	p.fail(http.StatusBadGateway, "")
	same(t, "token in an outage", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-1")
	p.fail(0, "")
	same(t, "token after it", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-2")
}

func TestAClientIsNotShownToASecondProvider(t *testing.T) {
	t.Parallel()
	r, p, auth := registrytest.Start(t), newProvider(t), signInAuth()
	auth.GetAuthorizationCode().ClientId, auth.GetAuthorizationCode().ClientSecret = "by hand", "right"
	operator := r.Operator(t)
	id := addServer(t, operator, p.server(auth)).GetId()
	same(t, "client", p.signIn(t, operator, id).Get("client_id"), "by hand")

	p.issuer.Store(&newProvider(t).url)
	try(v1.NewGrantServiceClient(operator.Conn).StartGrant(t.Context(), &v1.StartGrantRequest{ServerId: id})).fails(t, "oauth_provider_changed")
}

func TestTheNextSignInAsksForAMissingScope(t *testing.T) {
	t.Parallel()
	r, p, id := signedIn(t)
	askForToken(t, r, &clusterv1.GetAccessTokenRequest{
		ServerId: id, RefusedToken: "access-1", Challenge: `Bearer error="insufficient_scope", scope="write"`,
	}).fails(t, "sign_in_needed")
	same(t, "token for other tools", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-1")
	same(t, "scope", p.signIn(t, r.Operator(t), id).Get("scope"), "read write")
}

func TestAGrantDoesNotFollowItsServerToAnotherOrigin(t *testing.T) {
	t.Parallel()
	r, p, id := signedIn(t)
	operator := r.Operator(t)
	_, callback := p.approve(t, operator, id)
	pointAt := func(address string) {
		try(operator.UpdateServer(t.Context(), &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Url: address}, UpdateMask: paths("url")})).ok(t)
	}
	pointAt(newProvider(t).url + "/mcp")
	accessToken(t, r, id, "").fails(t, "sign_in_needed")
	try(v1.NewGrantServiceClient(operator.Conn).FinishGrant(t.Context(), callback)).fails(t, "oauth_stale_flow")
	pointAt(p.url + "/mcp")
	accessToken(t, r, id, "").fails(t, "sign_in_needed")
}

func TestAGrantOutlastsEditsThatKeepItsOrigin(t *testing.T) {
	t.Parallel()
	for _, fromFirstRelease := range []bool{false, true} {
		r, p, auth := registrytest.Start(t), newProvider(t), signInAuth()
		code := auth.GetAuthorizationCode()
		code.ClientId, code.AuthorizationUrl, code.TokenUrl = "by hand", p.url+"/page", p.url+"/tokens"
		document := func(version, base string) *v1.OpenApiSource {
			return &v1.OpenApiSource{Document: fmt.Sprintf(`{"openapi":"3.0.3","info":{"version":%q},"servers":[{"url":%q}],"paths":{}}`, version, base)}
		}
		operator := r.Operator(t)
		id := addServer(t, operator, &v1.Server{Name: "api", Openapi: document("1", p.url), Auth: auth}).GetId()
		p.withoutResource.Store(true)
		p.signIn(t, operator, id)
		if fromFirstRelease {
			editGrant(t, r, id, func(stored map[string]any) { delete(stored, "auth"); delete(stored, "origins") })
			same(t, "a stored token", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-1")
		}
		tokenAfter := func(source *v1.OpenApiSource, path string) result[*clusterv1.GetAccessTokenResponse] {
			try(operator.UpdateServer(t.Context(), &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Openapi: source, Auth: auth}, UpdateMask: paths(path, "auth")})).ok(t)
			return accessToken(t, r, id, "")
		}
		same(t, "after a newer document", tokenAfter(document("2", p.url+"/v2"), "openapi.document").ok(t).GetAccessToken(), "access-1")
		same(t, "after the base URL in use", tokenAfter(&v1.OpenApiSource{BaseUrl: p.url}, "openapi.base_url").ok(t).GetAccessToken(), "access-1")
		same(t, "renewed", accessToken(t, r, id, "access-1").ok(t).GetAccessToken(), "access-2")
		tokenAfter(&v1.OpenApiSource{BaseUrl: newProvider(t).url}, "openapi.base_url").fails(t, "sign_in_needed")
	}
}

func TestSubscribersUseTheGrantThatTheListingNames(t *testing.T) {
	t.Parallel()
	for _, sharing := range []v1.CredentialSharing{v1.CredentialSharing_CREDENTIAL_SHARING_SHARED, v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER} {
		r, p, id := signedIn(t)
		subscriber := r.AddTenant(t, "subscriber@example.com")
		try(r.Operator(t).PublishServer(t.Context(), &v1.PublishServerRequest{ServerId: id, Sharing: sharing})).ok(t)
		subscription := try(subscriber.Subscribe(t.Context(), &v1.SubscribeRequest{ListingId: id})).ok(t).GetId()

		want := "access-1"
		if sharing == v1.CredentialSharing_CREDENTIAL_SHARING_SHARED {
			try(v1.NewGrantServiceClient(subscriber.Conn).DeleteGrant(t.Context(), &v1.DeleteGrantRequest{ServerId: subscription})).fails(t, "oauth_shared_grant")
		} else {
			accessToken(t, r, subscription, "").fails(t, "sign_in_needed")
			p.signIn(t, subscriber, subscription)
			want = "access-2"
		}
		same(t, "the subscriber's token", accessToken(t, r, subscription, "").ok(t).GetAccessToken(), want)
		same(t, "the publisher's token", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-1")
	}
}

func TestClientCredentialsAreTradedOnceAndRefusalsExplained(t *testing.T) {
	t.Parallel()
	r, p := registrytest.Start(t), newProvider(t)
	id := addServer(t, r.Operator(t), p.server(clientAuth("right"))).GetId()
	same(t, "first token", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-1")
	same(t, "stored token", accessToken(t, r, id, "").ok(t).GetAccessToken(), "access-1")
	same(t, "token after a refusal", accessToken(t, r, id, "access-1").ok(t).GetAccessToken(), "access-2")
	accessToken(t, r, addServer(t, r.Operator(t), p.server(clientAuth("wrong"))).GetId(), "").fails(t, "oauth_refused")
}

func TestOAuthObeysTheAddressRules(t *testing.T) {
	t.Parallel()
	r, p := registrytest.Start(t), newProvider(t)
	owner, user := addOwner(t, r), addUser(t, r, "user@example.com", true)
	add := func(auth *v1.ServerAuth) string {
		return try(v1.NewServerServiceClient(user.conn).CreateServer(t.Context(), &v1.CreateServerRequest{Server: p.server(auth)})).ok(t).GetId()
	}
	byHand := clientAuth("right")
	byHand.GetClientCredentials().TokenUrl = p.url + "/tokens"
	discovered, direct := add(signInAuth()), add(byHand)
	owner.update(t, &v1.User{Id: user.user.GetId()}, "admin").ok(t) // now loopback is closed to them

	try(v1.NewGrantServiceClient(user.conn).StartGrant(t.Context(), &v1.StartGrantRequest{ServerId: discovered})).fails(t, "private_address")
	same(t, "message", accessToken(t, r, direct, "").fails(t, "oauth_unreachable").GetMessage(),
		"The sign-in provider cannot be reached. The address is on a private network, which only admins may use, unless the operator opens it with --allow-range.")
}
