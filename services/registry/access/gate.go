package access

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/rpc"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

// useResolution is how stale a key's last use may be. It spares most requests a write.
const useResolution = time.Minute

// A Gate admits or refuses each RPC. It caches nothing, so a revocation holds at once on every replica.
type Gate struct {
	store *store.Store
	feed  *feed.Feed
	roles map[string]v1.Access // by token digest, so that lookups leak nothing by their timing
	// toolrunners are the credentials from which those of pools derive.
	toolrunners []string
	streams     limit.Counter
}

// NewGate fails if the credentials do not pass their Check.
func NewGate(st *store.Store, changes *feed.Feed, credentials Credentials) (*Gate, error) {
	roles, err := credentials.byDigest()
	return &Gate{
		store: st, feed: changes, roles: roles, toolrunners: credentials.Toolrunner,
	}, err
}

func (g *Gate) role(token string) (v1.Access, bool) {
	role, ok := g.roles[string(Digest(token))]
	return role, ok
}

// Unary is a gRPC interceptor.
func (g *Gate) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	p, err := g.admit(ctx, info.FullMethod)
	if err == nil && p.Pool != "" {
		err = g.keepToPool(ctx, p.Pool, req)
	}
	if err != nil {
		return nil, err
	}
	return handle(With(ctx, p), req)
}

func (g *Gate) admit(ctx context.Context, fullMethod string) (Principal, error) {
	rule := rpc.Rule(fullMethod)
	if rule == v1.Access_ACCESS_PUBLIC {
		return Principal{Network: g.callerNetwork(ctx)}, nil
	}
	p, err := g.apply(ctx, rule)
	p.ViaAPI = g.forOutlet(ctx, fullMethod)
	if err == nil && p.OutletID != "" && !p.ViaAPI {
		err = outletOnly.New()
	}
	return p, namingTheFlag(err, rule)
}

// forOutlet reports whether the api asks, to serve an outlet. The answer holds pinned values,
// which the holder of an outlet's key must not get by asking the registry itself.
func (g *Gate) forOutlet(ctx context.Context, fullMethod string) bool {
	return fullMethod == clusterv1.OutletService_WatchOutlet_FullMethodName && g.viaAPI(ctx)
}

// apply needs no database for a role, whose streams must open while that is away.
func (g *Gate) apply(ctx context.Context, rule v1.Access) (Principal, error) {
	token := bearerToken(ctx)
	role, isRole := g.role(token)
	pool := g.provenPool(token)
	switch {
	case token == "":
		return Principal{}, unauthenticated.New()
	case role == v1.Access_ACCESS_OPERATOR:
		operator, err := g.operator(ctx)
		if err != nil || rule == role {
			return operator, err
		}
		return operator, permit(rule, operator)
	case isRole && rule == role, pool != "" && rule == v1.Access_ACCESS_TOOLRUNNER:
		return Principal{Pool: pool}, nil
	case isRole, pool != "":
		return Principal{}, wrongCredential.New()
	}
	p, err := g.authenticate(ctx, token)
	if err != nil {
		return Principal{}, err
	}
	return p, permit(rule, p)
}

// IsOwn reports, with no database, whether a request comes from one of Queqiao's roles or the operator.
func (g *Gate) IsOwn(ctx context.Context) bool {
	_, isRole := g.role(bearerToken(ctx))
	return isRole || g.provenPool(bearerToken(ctx)) != "" || g.viaAPI(ctx)
}

// Tenant returns the tenant in which a request's session or key acts, or else its user.
func (g *Gate) Tenant(ctx context.Context) (string, error) {
	p, err := g.authenticate(ctx, bearerToken(ctx))
	return cmp.Or(p.TenantID, p.UserID), err
}

// operator acts as an owner of any tenant, by default its own.
func (g *Gate) operator(ctx context.Context) (Principal, error) {
	p := Principal{TenantID: store.OperatorTenant, Role: v1.Role_ROLE_OWNER, Admin: true, Actor: operatorActor}
	chosen := chosenTenant(ctx)
	if chosen == nil {
		return p, nil
	}
	tenant, err := g.store.TenantView(ctx, *chosen) // which leaves out the trash
	p.TenantID = tenant.ID
	return p, err
}

// authenticate finds the holder of a session or an API key.
func (g *Gate) authenticate(ctx context.Context, token string) (Principal, error) {
	chosen := chosenTenant(ctx)
	row, err := g.store.CredentialByDigest(ctx, chosen, Digest(token))
	if store.IsMissing(err) {
		return Principal{}, unauthenticated.New()
	}
	if err != nil {
		return Principal{}, fmt.Errorf("look up a credential: %w", err)
	}
	p := principalOf(row)
	switch {
	case p.Session:
	case p.TenantID == "": // a key is suspended with its tenant
		return Principal{}, unauthenticated.New()
	case chosen != nil && *chosen != p.TenantID:
		return Principal{}, keyOfOtherTenant.New()
	}
	if row.UsedAt == nil || time.Since(*row.UsedAt) > useResolution {
		if err := g.store.MarkCredentialUsed(ctx, row.ID); err != nil {
			return Principal{}, fmt.Errorf("note a credential's use: %w", err)
		}
	}
	return p, nil
}

// principalOf gives a credential the lesser of its own rights and its user's role.
func principalOf(row db.CredentialByDigestRow) Principal {
	p := Principal{
		UserID: store.OrEmpty(row.UserID), CredentialID: row.ID, Session: row.Session, KeyName: row.Name,
		ReadOnlyKey: row.ReadOnly, OutletID: store.OrEmpty(row.OutletID), EnrolGroupID: store.OrEmpty(row.EnrolGroupID),
	}
	tenantID := store.OrEmpty(row.TenantID)
	if row.UserID == nil {
		p.Admin, p.Actor = tenantID == store.OperatorTenant, operatorActor
		p.TenantID, p.Role = tenantID, v1.Role_ROLE_OWNER
	} else {
		p.Admin, p.Actor = *row.Admin, cmp.Or(*row.Email, *row.UserID)
	}
	if row.Role != nil {
		p.TenantID, p.Role = tenantID, v1.Role(*row.Role)
	}
	p.ReadOnly = p.ReadOnlyKey || p.Role < v1.Role_ROLE_EDITOR
	p.PublicOnly = !p.Admin && p.TenantID != store.OrEmpty(row.OwnTenantID)
	return p
}

// callerNetwork believes a forwarded address only from the api role.
func (g *Gate) callerNetwork(ctx context.Context) string {
	if g.viaAPI(ctx) {
		return network(lastValue(ctx, "x-forwarded-for"))
	}
	return network(peerAddress(ctx))
}

// viaAPI reports whether the api role passes the request on.
func (g *Gate) viaAPI(ctx context.Context) bool {
	role, _ := g.role(lastValue(ctx, rpc.ProxyKey))
	return role == v1.Access_ACCESS_API
}
