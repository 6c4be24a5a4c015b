package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net/netip"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"queqiao/pkg/rpc"
	"queqiao/services/registry/store"
)

// NewToken returns a random token that starts with prefix, and the digest to store in its place.
func NewToken(prefix string) (token string, digest []byte) {
	token = prefix + rand.Text()
	return token, Digest(token)
}

// Digest returns what is stored for a token. Tokens are too random to need a slow hash.
func Digest(token string) []byte {
	digest := sha256.Sum256([]byte(token))
	return digest[:]
}

// bearerToken returns the request's token, or "" unless it has exactly one.
func bearerToken(ctx context.Context) string {
	values := metadata.ValueFromIncomingContext(ctx, "authorization")
	if len(values) != 1 {
		return ""
	}
	if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// chosenTenant returns the tenant that a request names, or nil. Anything but one id names a tenant that does not exist.
func chosenTenant(ctx context.Context) *string {
	values := metadata.ValueFromIncomingContext(ctx, rpc.TenantKey)
	switch {
	case len(values) == 0:
		return nil
	case len(values) == 1 && store.IsID(values[0]):
		return &values[0]
	}
	return new(uuid.Nil.String())
}

// lastValue returns the last entry of a metadata list: the one that the nearest hop added.
func lastValue(ctx context.Context, key string) string {
	list := strings.Join(metadata.ValueFromIncomingContext(ctx, key), ",")
	return strings.TrimSpace(list[strings.LastIndex(list, ",")+1:])
}

func peerAddress(ctx context.Context) string {
	if p, ok := peer.FromContext(ctx); ok {
		return p.Addr.String()
	}
	return ""
}

// network groups an IPv6 address with its /64, since one subscriber has all of that.
func network(address string) string {
	addr, err := netip.ParseAddr(address)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(address)
		addr = withPort.Addr()
	}
	if addr = addr.Unmap(); addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}
