// Package access decides who is calling the registry, and whether they may. Each RPC states
// its rule in its proto definition, and one that states none is refused.
package access

import "context"

// operatorActor names whoever holds the operator's credential.
const operatorActor = "operator"

// A Principal is the caller of an RPC. The zero value is nobody, and owns nothing.
type Principal struct {
	// TenantID owns whatever the caller may see. It is empty for a role.
	TenantID string
	// Admin is also true for the operator.
	Admin bool
	// ReadOnly is set for a read-only key.
	ReadOnly bool
	// PublicOnly is set for a member who is neither an admin nor the user whom the tenant was made for.
	// What they set up runs no command and reaches public addresses only, even in a trusted tenant.
	PublicOnly bool
	// OutletID is set for a key that opens only that endpoint's outlet.
	OutletID string
	// Pool is set for a toolrunner whose credential is good for that pool alone.
	Pool string
	// CredentialID is the id of the session or API key, if the caller used one.
	CredentialID string
	// Actor names the caller in the audit log.
	Actor string
	// Network is where an anonymous caller is: an IPv4 address, or an IPv6 /64.
	Network string
}

type principalKey struct{}

// With returns a context in which p is the caller.
func With(ctx context.Context, p Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// From returns the caller of the RPC that ctx belongs to.
func From(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}
