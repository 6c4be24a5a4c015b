package registrytest

import (
	"errors"
	"testing"

	"google.golang.org/grpc"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// A Tenant calls a registry with one tenant's credential.
type Tenant struct {
	v1.EndpointServiceClient
	v1.ServerServiceClient
	v1.BindingServiceClient
	v1.GroupServiceClient
	v1.ConfigServiceClient
	v1.MarketServiceClient
	v1.StateServiceClient
	ID string
	// Conn reaches the other services.
	Conn *grpc.ClientConn
}

// Operator returns the operator's tenant, which is trusted and an admin's.
func (r *Registry) Operator(t testing.TB) *Tenant {
	return newTenant(store.OperatorTenant, r.Dial(t, OperatorToken))
}

// AddTenant returns the tenant of a new, ordinary user, who has an API key and no password.
func (r *Registry) AddTenant(t testing.TB, email string) *Tenant {
	t.Helper()
	id := store.NewID()
	r.Exec(t, "INSERT INTO tenants (id) VALUES ($1)", id)
	return r.addMember(t, db.SaveUserParams{Email: email, OwnTenantID: &id}, id, v1.Role_ROLE_OWNER)
}

// AddMember returns the same tenant, as a new, ordinary user who is its member calls it.
func (r *Registry) AddMember(t testing.TB, tenant *Tenant, email string, role v1.Role) *Tenant {
	t.Helper()
	return r.addMember(t, db.SaveUserParams{Email: email}, tenant.ID, role)
}

func (r *Registry) addMember(t testing.TB, user db.SaveUserParams, tenantID string, role v1.Role) *Tenant {
	t.Helper()
	ctx, queries := t.Context(), db.New(r.DB)
	user.ID = store.NewID()
	token, digest := access.NewToken("qq_")
	err := errors.Join(queries.SaveUser(ctx, user), queries.PutMember(ctx, tenantID, user.ID, int32(role)), queries.RefreshTenants(ctx, []string{tenantID}))
	if err == nil {
		_, err = queries.AddCredential(ctx, db.AddCredentialParams{ID: store.NewID(), TenantID: &tenantID, UserID: &user.ID, Digest: digest})
	}
	if err != nil {
		t.Fatal(err)
	}
	return newTenant(tenantID, r.Dial(t, token))
}

// WithKey returns the same tenant, calling with a new API key.
func (r *Registry) WithKey(t testing.TB, tenant *Tenant, key *v1.CreateKeyRequest) *Tenant {
	t.Helper()
	created, err := v1.NewAccountServiceClient(tenant.Conn).CreateKey(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	return newTenant(tenant.ID, r.Dial(t, created.GetSecret()))
}

func newTenant(id string, conn *grpc.ClientConn) *Tenant {
	return &Tenant{
		v1.NewEndpointServiceClient(conn), v1.NewServerServiceClient(conn), v1.NewBindingServiceClient(conn), v1.NewGroupServiceClient(conn),
		v1.NewConfigServiceClient(conn), v1.NewMarketServiceClient(conn), v1.NewStateServiceClient(conn), id, conn,
	}
}
