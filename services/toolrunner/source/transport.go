package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"queqiao/pkg/limit"
	"queqiao/pkg/netguard"
)

// maxWarmPools bounds the descriptors that idle origins take, which are usually one each and at most four.
const maxWarmPools = 4096

var errNoHost = errors.New("the URL is not http:// or https:// with a host")

// A Transport holds the connections of Clients. Trusted and untrusted tenants must not share one.
//
// Go only dials them and speaks HTTP. Its own pool has one idle limit for all origins, cannot open a
// connection ahead, and sends a GET again when a connection drops, though it may have toggled a relay.
type Transport struct {
	dialer  *http.Transport
	open    atomic.Int64 // connections
	maxOpen int64

	mu    sync.Mutex // taken before any pool's
	pools map[origin]*pool
}

// An origin names the requests that may share connections.
type origin struct {
	scheme, host string
	// configured is false where only a redirect or a document led.
	configured bool
	// A server's own certificate authority serves only its tenant.
	authority, tenantID string
}

// A dialing is in the context of a dial.
type dialing struct {
	target *url.URL
	socket net.Conn // beneath any TLS
}

type dialingKey struct{}

// NewTransport returns a transport that dials through guard.
func NewTransport(guard netguard.Guard, trusted bool) *Transport {
	return newTransport(guard.Transport(trusted))
}

func newTransport(dialer *http.Transport) *Transport {
	// Over HTTP/2 all tenants' calls to an origin would share one connection, and be lost together.
	dialer.ForceAttemptHTTP2 = false
	dialer.TLSClientConfig = &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1024)}
	// The defaults of 4 KiB would take two system calls for a common result.
	dialer.ReadBufferSize, dialer.WriteBufferSize = 8<<10, 8<<10

	dial, proxy := dialer.DialContext, dialer.Proxy
	dialer.DialContext = func(ctx context.Context, network, address string) (socket net.Conn, err error) {
		socket, err = dial(ctx, network, address)
		ctx.Value(dialingKey{}).(*dialing).socket = socket
		return socket, err
	}
	if proxy != nil { // Go would ask without the port, which NO_PROXY may name
		dialer.Proxy = func(req *http.Request) (*url.URL, error) {
			return proxy(&http.Request{URL: req.Context().Value(dialingKey{}).(*dialing).target})
		}
	}
	return &Transport{dialer: dialer, maxOpen: int64(limit.FitToOpenFiles(maxOpen)), pools: map[origin]*pool{}}
}

// Close ends the idle connections, and opens no more ahead. No request is running or will be made.
func (t *Transport) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.pools {
		p.mu.Lock()
		p.closeLocked()
		p.mu.Unlock()
	}
}

// lockPool returns an origin's pool, locked.
func (t *Transport) lockPool(key origin) *pool {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.pools[key]
	if p == nil {
		p = newPool(t, key)
		// Plain HTTP is mostly near, and often a device that serves one connection at a time.
		p.mayWarm = key.configured && key.scheme == "https" && len(t.pools) < maxWarmPools
		t.pools[key] = p
	}
	p.mu.Lock()
	return p
}

// roundTrip sends req at most once. Its error is marked by Unsure if the request may have arrived.
func (t *Transport) roundTrip(key origin, req *http.Request, isCall bool) (*http.Response, error) {
	if key.host == "" || key.scheme != "http" && key.scheme != "https" {
		return nil, errNoHost
	}
	for ctx := req.Context(); ctx.Err() == nil; {
		p := t.lockPool(key)
		c := p.takeLocked(isCall)
		wasIdle := c != nil
		var wait idleWait
		if wasIdle {
			wait = idleWait{c.phase, time.Since(c.idleSince)}
		}
		p.mu.Unlock()
		if !wasIdle {
			var err error
			if c, err = p.dial(ctx); err != nil {
				return nil, err
			}
		}
		resp, err := c.send(req)
		if err == nil {
			return resp, nil
		}
		if MayHaveRun(err) && !errors.Is(ctx.Err(), context.Canceled) {
			p.noteUnanswered(wait)
		}
		endedFirst := wasIdle && !MayHaveRun(err) && c.Err() != nil
		go c.Close()
		if !endedFirst {
			return nil, err
		}
		if req.GetBody != nil {
			req = new(*req)
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
	return nil, req.Context().Err()
}

// send makes one request. The connection returns to its pool when the response has been read to its end.
func (c *conn) send(req *http.Request) (*http.Response, error) {
	var written atomic.Bool
	resp, err := c.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		WroteHeaders: func() { written.Store(true) },
		PutIdleConn:  func(error) { c.pool.put(c, afterResponse) },
	})))
	if err == nil {
		c.pool.noteResponse(resp)
		return resp, nil
	}
	if written.Load() && !closedFirst(err) {
		return nil, Unsure(err)
	}
	return nil, err
}

// closedFirst reports whether a connection ended before any byte of the request left. Go exports neither error.
func closedFirst(err error) bool {
	return err.Error() == "http: server closed idle connection" || fmt.Sprintf("%T", err) == "http.nothingWrittenError"
}

// dialAddress returns u's host, in ASCII, and its port.
func dialAddress(u *url.URL) string {
	host := u.Hostname()
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if ascii, err := idna.Lookup.ToASCII(host); err == nil {
			host = ascii
		}
	}
	return net.JoinHostPort(host, port(u))
}
