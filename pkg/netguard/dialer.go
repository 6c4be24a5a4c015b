package netguard

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// A Dialer also finds the .local names of devices, which Go's own resolver does not.
type Dialer struct {
	// KeepAlive is as in net.Dialer.
	KeepAlive time.Duration

	guard    Guard
	trusted  bool
	resolver *net.Resolver // nil for the system's
	mdns     mdnsClient
}

// Dialer returns a dialer that, unless trusted, checks each address after its name has been resolved.
func (g Guard) Dialer(trusted bool) *Dialer {
	return &Dialer{guard: g, trusted: trusted, mdns: localNetwork}
}

// DialContext asks the local network for a .local name only if the dialer is trusted, and the hosts file and DNS lack it.
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: d.KeepAlive, Resolver: d.resolver, ControlContext: d.check}
	host, port, _ := net.SplitHostPort(address) // the dial reports a bad one
	if isMDNSName(host) && !d.trusted && len(d.guard.Allowed) == 0 {
		return nil, &net.OpError{Op: "dial", Net: network, Err: PrivateAddress.New()} // and the system's resolver may multicast too
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if _, notFound := errors.AsType[*net.DNSError](err); !notFound || !d.trusted || !isMDNSName(host) {
		return conn, err
	}
	addresses, err := d.mdns.lookup(ctx, host)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	dialer.Timeout /= time.Duration(len(addresses))
	for _, addr := range addresses {
		if conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(addr.String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

func (d *Dialer) check(_ context.Context, _, address string, _ syscall.RawConn) error {
	if dialled, err := netip.ParseAddrPort(address); !d.trusted && (err != nil || !d.guard.Permits(dialled.Addr())) {
		return PrivateAddress.New()
	}
	return nil
}
