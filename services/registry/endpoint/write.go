package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// OverQuota refuses one endpoint more than the tenant may have.
var OverQuota = &cause.Kind{
	Code: "endpoint_quota", Status: codes.ResourceExhausted,
	EN: "You have as many endpoints as your quota allows. Delete one, or ask an admin to raise it.",
	ZH: "接入点数量已达配额上限，请删除一个，或请管理员提高配额。",
}

// A Batch gathers writes to one tenant's endpoints, and sends them in one round trip.
type Batch struct {
	Tx       *store.Store
	TenantID string
	// Managed marks new and restored endpoints as the config file's.
	Managed bool

	puts              []put
	redials, restored []string
	// moved are the endpoints that are new or lead to another host, and renewed those with any other new URL.
	moved, renewed []string
}

// A put replaces an endpoint's stored settings, which are nil for a new one.
type put struct {
	id     string
	stored *v1.Endpoint
	next   Settings
}

// Create adds an endpoint, and returns its id.
func (b *Batch) Create(settings Settings) (string, error) {
	id := store.NewID()
	b.moved, b.puts = append(b.moved, id), append(b.puts, put{id, nil, settings})
	return id, nil
}

// Update replaces what Stored returned for an endpoint, and reports whether that changes anything.
func (b *Batch) Update(id string, stored *v1.Endpoint, next Settings) (bool, error) {
	if next.equal(stored) {
		return false, nil
	}
	if stored.GetUrl() != next.URL() || stored.GetEnabled() != next.endpoint.GetEnabled() {
		b.redials = append(b.redials, id)
	}
	switch {
	case hostAndPort(stored.GetUrl()) != hostAndPort(next.URL()):
		b.moved = append(b.moved, id)
	case stored.GetUrl() != next.URL():
		b.renewed = append(b.renewed, id)
	}
	b.puts = append(b.puts, put{id, stored, next})
	return true, nil
}

// Restore is Update for an endpoint in the trash, which it takes out.
func (b *Batch) Restore(id string, stored *v1.Endpoint, next Settings) error {
	b.restored, b.redials = append(b.restored, id), append(b.redials, id)
	_, err := b.Update(id, stored, next)
	return err
}

func hostAndPort(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Scheme + "://" + parsed.Host
}

func (b *Batch) row(ctx context.Context, p put) (db.PutEndpointsParams, error) {
	id, settings := p.id, p.next
	endpoint, address := proto.CloneOf(settings.endpoint), settings.address
	endpoint.MemberValues = memberValues(p.stored, settings, access.From(ctx).PublicOnly)
	endpoint.Url = ""                            // it has a column of its own, so that a route opens no other secret
	endpoint.Enabled, endpoint.Groups = nil, nil // so have these, which one statement changes for many endpoints
	shown, whole, err := resource.Split(endpoint)
	row := db.PutEndpointsParams{
		ID: id, TenantID: b.TenantID, Managed: b.Managed, ShownSettings: shown, SealedSettings: b.Tx.Box.Seal(id, whole),
		Name: endpoint.GetName(), Enabled: settings.endpoint.GetEnabled(), Groups: settings.Groups(), FoldedName: store.Fold(endpoint.GetName()),
		FoldedText: store.Fold(endpoint.GetName(), endpoint.GetDescription(), address.AgentID),
		SealedURL:  b.Tx.Box.Seal(id, []byte(address.URL)),
		Host:       address.Host, AgentID: address.AgentID, PeerKey: settings.PeerKey(b.Tx),
		PeerProfile: int32(cmp.Or(address.Profile, v1.Profile_PROFILE_GENERIC)),
	}
	if !address.TokenExpiry.IsZero() {
		row.TokenExpiresAt = &address.TokenExpiry
	}
	return row, err
}

// Send makes the writes.
func (b *Batch) Send(ctx context.Context) error {
	joined, weighs := map[string]bool{}, false
	for _, p := range b.puts {
		if groups := p.next.Groups(); len(groups) > 0 && !slices.Equal(groups, p.stored.GetGroups()) {
			for _, name := range groups {
				joined[name] = true
			}
			// A new endpoint in one group shares that group's list, so it adds nothing to the budget.
			weighs = weighs || p.stored != nil || len(groups) > 1
		}
	}
	if len(joined) == 0 {
		return b.send(ctx)
	}
	if _, err := b.Tx.LockTenant(ctx, b.TenantID); err != nil {
		return err
	}
	if err := group.Exists(ctx, b.Tx, b.TenantID, slices.Sorted(maps.Keys(joined))...); err != nil {
		return err
	}
	if !weighs {
		return b.send(ctx)
	}
	// The savepoint that this makes is on the same connection as b.Tx.
	return b.Tx.WithinBudget(ctx, b.TenantID, func(*store.Store) error { return b.send(ctx) })
}

func (b *Batch) send(ctx context.Context) error {
	if len(b.restored) > 0 {
		if err := b.Tx.RestoreEndpoints(ctx, b.Managed, b.restored); err != nil {
			return fmt.Errorf("restore endpoints: %w", err)
		}
	}
	if len(b.puts) > 0 {
		rows := make([]db.PutEndpointsParams, len(b.puts))
		for i, p := range b.puts {
			var err error
			if rows[i], err = b.row(ctx, p); err != nil {
				return err
			}
		}
		if err := b.Tx.PutEndpoints(ctx, rows).Close(); err != nil {
			return fmt.Errorf("store endpoints: %w", err)
		}
	}
	if err := b.setTrust(ctx); err != nil {
		return fmt.Errorf("store which endpoints may be private: %w", err)
	}
	if len(b.redials) == 0 {
		return nil
	}
	return b.Tx.RedialEndpoints(ctx, b.TenantID, b.redials)
}

// setTrust lets a URL be private only if a trusted caller gave it. Any editor may renew an endpoint's
// token, which takes no trust away: a socket follows no redirect, so its host is all that it reaches.
func (b *Batch) setTrust(ctx context.Context) error {
	publicOnly, ids := access.From(ctx).PublicOnly, b.moved
	if !publicOnly {
		ids = slices.Concat(b.moved, b.renewed)
	}
	if len(ids) == 0 {
		return nil
	}
	return b.Tx.SetEndpointsPublicOnly(ctx, publicOnly, ids)
}

// Room returns how many more endpoints a tenant may have. That holds until tx ends.
func Room(ctx context.Context, tx *store.Store, tenantID string) (int, error) {
	tenant, err := tx.LockTenant(ctx, tenantID)
	if err != nil || tenant.MaxEndpoints == 0 {
		return math.MaxInt, err
	}
	used, err := tx.CountEndpoints(ctx, tenantID)
	return int(tenant.MaxEndpoints) - int(used), err
}

// Create checks an endpoint, adds it to a tenant within its quota, and returns its id.
func Create(ctx context.Context, tx *store.Store, tenantID string, given *v1.Endpoint) (string, error) {
	settings, err := Check(given)
	if err != nil {
		return "", err
	}
	if room, err := Room(ctx, tx, tenantID); err != nil {
		return "", err
	} else if room <= 0 {
		return "", OverQuota.New()
	}
	batch := Batch{Tx: tx, TenantID: tenantID}
	id, err := batch.Create(settings)
	if err != nil {
		return "", err
	}
	return id, batch.Send(ctx)
}
