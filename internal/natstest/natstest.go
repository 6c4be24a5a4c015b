// Package natstest gives each test a real NATS server with JetStream.
package natstest

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/internal/embednats"
)

// A Server is private to one test, and stops when that ends.
type Server struct {
	*embednats.Server
	password string
}

// NewServer starts a server on a free loopback port.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{password: rand.Text()}
	s.start(t, "127.0.0.1:0")
	return s
}

func (s *Server) start(t testing.TB, address string) {
	t.Helper()
	started, err := embednats.Start(embednats.Config{Listen: address, StoreDir: t.TempDir(), Password: s.password})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Stop)
	s.Server = started
}

// Restart stops the server, if it is running, and starts an empty one at the same URL.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	s.start(t, s.Addr())
}

// Connect returns a connection that reconnects for ever, and closes when the test ends.
func (s *Server) Connect(t testing.TB, options ...nats.Option) *nats.Conn {
	t.Helper()
	defaults := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond), nats.Timeout(30 * time.Second)}
	conn, err := nats.Connect(s.URL(), append(defaults, options...)...)
	if err != nil {
		t.Fatalf("connect to NATS: %v", err)
	}
	t.Cleanup(conn.Close)
	return conn
}
