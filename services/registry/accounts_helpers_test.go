package registry_test

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
)

const (
	goodPassword = "magpies make a bridge"
	apiToken     = "api-token-for-registry-tests-00000000"
)

// A person calls the account services with one credential, or with none.
type person struct {
	v1.AccountServiceClient
	v1.TenantServiceClient
	v1.UserServiceClient
	conn *grpc.ClientConn
	user *v1.User // set if they signed in
}

func holding(t testing.TB, r *registrytest.Registry, token string) *person {
	conn := r.Dial(t, token)
	return &person{v1.NewAccountServiceClient(conn), v1.NewTenantServiceClient(conn), v1.NewUserServiceClient(conn), conn, nil}
}

func inSession(t testing.TB, r *registrytest.Registry, session *v1.Session) *person {
	p := holding(t, r, session.GetToken())
	p.user = session.GetUser()
	return p
}

func (p *person) me(t testing.TB) result[*v1.User] {
	return try(p.GetMe(t.Context(), &v1.GetMeRequest{}))
}

func (p *person) update(t testing.TB, user *v1.User, fields ...string) result[*v1.User] {
	return try(p.UpdateUser(t.Context(), &v1.UpdateUserRequest{User: user, UpdateMask: paths(fields...)}))
}

func (p *person) invite(t testing.TB, email string, admin bool) *v1.Link {
	t.Helper()
	return try(p.InviteUser(t.Context(), &v1.InviteUserRequest{Email: email, Admin: admin})).ok(t)
}

func recoveryLink(t testing.TB, r *registrytest.Registry, email string) *v1.Link {
	t.Helper()
	return try(holding(t, r, registrytest.OperatorToken).RecoverUser(t.Context(), &v1.RecoverUserRequest{Email: email})).ok(t)
}

func redeem(t testing.TB, r *registrytest.Registry, link *v1.Link, email, password string) result[*v1.Session] {
	return try(holding(t, r, "").RedeemLink(t.Context(), &v1.RedeemLinkRequest{Token: link.GetToken(), Email: email, Password: password}))
}

func addOwner(t testing.TB, r *registrytest.Registry) *person {
	t.Helper()
	return inSession(t, r, redeem(t, r, recoveryLink(t, r, ""), "owner@example.com", goodPassword).ok(t))
}

func addUser(t testing.TB, r *registrytest.Registry, email string, admin bool) *person {
	t.Helper()
	link := holding(t, r, registrytest.OperatorToken).invite(t, email, admin)
	return inSession(t, r, redeem(t, r, link, "", goodPassword).ok(t))
}

func signInAs(ctx context.Context, p *person, email, password string) result[*v1.Session] {
	return try(p.SignIn(ctx, &v1.SignInRequest{Email: email, Password: password}))
}

func withAPIRole(cfg *registry.Config) { cfg.Credentials.API = []string{apiToken} }

// forwardedFor makes calls claim that proxyToken's holder took them from address.
func forwardedFor(t testing.TB, address, proxyToken string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "x-forwarded-for", address, "x-queqiao-proxy", proxyToken)
}

func countRows(t testing.TB, r *registrytest.Registry, from string) (n int) {
	t.Helper()
	if err := r.DB.QueryRow(t.Context(), "SELECT count(*) FROM "+from).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}
