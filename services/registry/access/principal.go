// Package access decides who is calling the registry, and whether they may. Each RPC states
// its rule in its proto definition, and one that states none is refused.
package access

import (
	"cmp"
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

// operatorActor names whoever holds the operator's credential.
const operatorActor = "operator"

// A Principal is the caller of an RPC. The zero value is nobody, and owns nothing.
type Principal struct {
	// UserID is empty for a role, for the operator, and for a key that the operator made.
	UserID string
	// TenantID owns whatever the caller may see. It is empty for a role, and for a session
	// whose user is no member of the tenant that it asks for.
	TenantID string
	// Role is the caller's in that tenant.
	Role v1.Role
	// Admin is also true for the operator.
	Admin bool
	// ReadOnly is set for whoever may only look at the tenant: a viewer, or a read-only key.
	ReadOnly bool
	// ReadOnlyKey may change nothing at all, not even its user's account.
	ReadOnlyKey bool
	// PublicOnly is set for a member who is neither an admin nor the user whom the tenant was made for.
	// What they set up runs no command and reaches public addresses only, even in a trusted tenant.
	PublicOnly bool
	// OutletID is set for a key that opens only that endpoint's outlet.
	OutletID string
	// ViaAPI is set when the api asks for an outlet on the caller's behalf, and so keeps the answer to itself.
	ViaAPI bool
	// EnrolGroupID is set for a key that only enrols devices into that group.
	EnrolGroupID string
	// Pool is set for a toolrunner whose credential is good for that pool alone.
	Pool string
	// CredentialID is the id of the session or API key, if the caller used one.
	CredentialID string
	// Session tells a session from a key.
	Session bool
	// Actor and KeyName name the caller in the audit log.
	Actor, KeyName string
	// Network is where an anonymous caller is: an IPv4 address, or an IPv6 /64.
	Network string
}

// IsOperator reports whether the caller holds the operator's credential itself.
func (p Principal) IsOperator() bool { return p.Admin && p.CredentialID == "" }

type principalKey struct{}

// With returns a context in which p is the caller.
func With(ctx context.Context, p Principal) context.Context {
	return context.WithValue(store.WithShare(ctx, cmp.Or(p.TenantID, p.UserID)), principalKey{}, p)
}

// From returns the caller of the RPC that ctx belongs to.
func From(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}
