// Package netguard keeps untrusted tenants' connections on public addresses, and explains
// network failures without the URL that Go's errors contain.
package netguard

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const dialTimeout = 10 * time.Second

// reserved lists the ranges that netip counts as global unicast but that are not the public
// internet, or that wrap an IPv4 address which could be private.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("192.88.99.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/23"),
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("2002::/16"),
}

var globalIPv6 = netip.MustParsePrefix("2000::/3")

// A Guard decides where connections may go. The zero value allows public addresses only.
type Guard struct {
	// Allowed are further ranges that the operator opens to every tenant.
	Allowed []netip.Prefix
}

// Permits reports whether an untrusted tenant may connect to addr.
func (g Guard) Permits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	if slices.ContainsFunc(g.Allowed, holds) {
		return true
	}
	if addr.Is6() && !globalIPv6.Contains(addr) {
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(reserved, holds)
}

// Proxy returns the environment's proxy rule for a trusted tenant, and nil for any other,
// since a proxy would dial addresses that the guard never sees.
func (Guard) Proxy(trusted bool) func(*http.Request) (*url.URL, error) {
	if !trusted {
		return nil
	}
	proxyFor := httpproxy.FromEnvironment().ProxyFunc()
	return func(r *http.Request) (*url.URL, error) {
		if isMDNSName(r.URL.Hostname()) { // it has a meaning only on this network
			return nil, nil
		}
		return proxyFor(r.URL)
	}
}

// Transport returns a new connection pool that dials through Dialer, so redirects are checked too.
// Trusted and untrusted tenants must not share one.
func (g Guard) Transport(trusted bool) *http.Transport {
	return &http.Transport{
		Proxy:               g.Proxy(trusted),
		DialContext:         g.Dialer(trusted).DialContext,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: dialTimeout,
		// Concurrent calls to one server should each find a warm connection.
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}
