package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"queqiao/pkg/gopool"
	"queqiao/pkg/netguard"
)

const (
	// handshakeTimeout covers DNS, TCP, TLS and the upgrade over a poor link.
	handshakeTimeout = 15 * time.Second
	// maxHandshakeBytes holds any certificate chain and headers. Without it, headers could be endless.
	maxHandshakeBytes = 256 << 10
	// readBufferBytes is held by every idle socket. Longer frames bypass it.
	readBufferBytes = 512
	// writeBufferBytes keeps a result in one fragment. The buffers are shared.
	writeBufferBytes = 128 << 10
)

// A Dialer opens sockets.
type Dialer struct {
	// PingInterval is how long a socket may be silent before it is pinged, and PongTimeout how much longer before it is given up.
	PingInterval, PongTimeout time.Duration

	guard        netguard.Guard
	proxies      map[bool]func(*http.Request) (*url.URL, error) // by whether the socket is trusted
	tls          *tls.Config
	writeBuffers sync.Pool
	goroutines   *gopool.Pool
}

// NewDialer returns a Dialer whose untrusted sockets reach only what guard permits.
func NewDialer(guard netguard.Guard) *Dialer {
	return &Dialer{
		// Well inside the minute after which NATs and proxies forget an idle connection.
		PingInterval: 20 * time.Second,
		PongTimeout:  writeTimeout,
		guard:        guard,
		proxies:      map[bool]func(*http.Request) (*url.URL, error){true: guard.Proxy(true), false: guard.Proxy(false)},
		goroutines:   gopool.NewPool(),
		tls:          &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)},
	}
}

// Dial opens a socket, on which the caller must call Serve. Its errors are causes, and never hold the URL.
func (d *Dialer) Dial(ctx context.Context, url string, trusted bool) (*Socket, error) {
	var transport *meteredConn
	keep := func() bool { return true }
	dialer := websocket.Dialer{
		NetDialContext: func(dialCtx context.Context, network, address string) (net.Conn, error) {
			tcp := d.guard.Dialer(trusted)
			tcp.KeepAlive = -1 // WebSocket pings do that job
			conn, err := tcp.DialContext(dialCtx, network, address)
			if err != nil {
				return nil, err
			}
			transport = &meteredConn{Conn: conn, allowance: maxHandshakeBytes}
			keep = context.AfterFunc(ctx, func() { conn.Close() }) // gorilla ignores ctx during the upgrade
			return transport, nil
		},
		Proxy:            d.proxies[trusted],
		TLSClientConfig:  d.tls,
		HandshakeTimeout: handshakeTimeout,
		ReadBufferSize:   readBufferBytes,
		WriteBufferSize:  writeBufferBytes,
		WriteBufferPool:  &d.writeBuffers,
	}
	conn, err := upgrade(ctx, &dialer, url)
	keep()
	if err != nil && transport != nil && transport.allowance <= 0 {
		return nil, EndlessHandshake.New()
	}
	if err != nil {
		return nil, err
	}
	transport.allowance = math.MaxInt64
	return &Socket{
		conn: conn, transport: transport.Conn, goroutines: d.goroutines,
		liveness: liveness{pingAfter: d.PingInterval, pongTimeout: d.PongTimeout},
	}, nil
}

func upgrade(ctx context.Context, dialer *websocket.Dialer, url string) (conn *websocket.Conn, err error) {
	defer func() {
		if recover() != nil { // gorilla panics at a proxy's refusal that has no reason phrase
			err = ProxyRefused.New()
		}
	}()
	conn, response, err := dialer.DialContext(ctx, url, nil) //nolint:bodyclose // gorilla has read and replaced the body
	switch {
	case err == nil:
		return conn, nil
	case !errors.Is(err, websocket.ErrBadHandshake):
		return nil, netguard.Explain(err)
	case response.StatusCode == http.StatusUnauthorized:
		return nil, TokenRefused.New()
	}
	return nil, NotAnEndpoint.New(response.StatusCode)
}

// A meteredConn fails once it has read its allowance.
type meteredConn struct {
	net.Conn
	allowance int64
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if c.allowance <= 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := c.Conn.Read(p)
	c.allowance -= int64(n)
	return n, err
}
