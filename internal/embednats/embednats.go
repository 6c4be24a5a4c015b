// Package embednats runs a NATS server with JetStream inside this process.
package embednats

import (
	"cmp"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	user = "queqiao"
	// maxMemory caps what streams may reserve; it is not allocated. NATS's own default is a share
	// of the machine's memory, which would refuse our streams on a small board.
	maxMemory = 16 << 30
	// maxStore is the same for streams on disk.
	maxStore = 64 << 30
	// startTimeout is reached only on a machine that is badly overloaded.
	startTimeout = time.Minute
)

// Config describes a server.
type Config struct {
	// Listen is a host and port. Port 0 picks a free one.
	Listen string
	// StoreDir is for JetStream's files.
	StoreDir string
	// Password is that of the user in URL, who may do anything.
	Password string
	// Others returns the permissions of any other user, or nil to refuse them. It may be nil.
	Others func(user, password string) *server.Permissions
	// TLS, if set, is required of clients on the network.
	TLS *tls.Config
	Log *slog.Logger
}

// A Server is a running NATS server. Pass it to nats.InProcessServer to skip the network.
type Server struct {
	server *server.Server
	url    url.URL
}

// Start returns once the server accepts connections.
func Start(cfg Config) (*Server, error) {
	if cfg.Password == "" {
		return nil, errors.New("embedded NATS needs a password")
	}
	host, port, err := splitAddress(cfg.Listen)
	if err != nil {
		return nil, err
	}
	embedded, err := server.NewServer(&server.Options{
		ServerName: "queqiao", Host: host, Port: port, NoSigs: true,
		CustomClientAuthentication: doorman(cfg), TLSConfig: cfg.TLS,
		// The default of two seconds drops clients of a busy machine.
		AuthTimeout: 10, TLSTimeout: 10,
		JetStream: true, StoreDir: cfg.StoreDir, JetStreamMaxMemory: maxMemory, JetStreamMaxStore: maxStore,
		DisableJetStreamBanner: true,
	})
	if err != nil {
		return nil, fmt.Errorf("configure NATS: %w", err)
	}
	log := newLogger(cfg.Log)
	embedded.SetLogger(log, false, false)
	embedded.Start()
	select {
	case err = <-log.fatal:
	default:
		if !embedded.ReadyForConnections(startTimeout) {
			err = errors.New("it did not become ready")
		}
	}
	s := &Server{server: embedded}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	s.url = url.URL{Scheme: "nats", User: url.UserPassword(user, cfg.Password), Host: embedded.Addr().String()}
	if cfg.TLS != nil {
		s.url.Scheme = "tls"
	}
	return s, nil
}

type doorman Config

// Check implements server.Authentication.
func (d doorman) Check(client server.ClientAuthentication) bool {
	name, password := client.GetOpts().Username, client.GetOpts().Password
	if name == user || d.Others == nil {
		return name == user && subtle.ConstantTimeCompare([]byte(password), []byte(d.Password)) == 1
	}
	permissions := d.Others(name, password)
	if permissions != nil {
		client.RegisterUser(&server.User{Username: name, Permissions: permissions})
	}
	return permissions != nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.Atoi(portText)
	}
	if err != nil {
		return "", 0, fmt.Errorf("%q is not a host and port", address)
	}
	return host, cmp.Or(port, server.RANDOM_PORT), nil
}

// Addr returns the host and port that the server listens on.
func (s *Server) Addr() string { return s.url.Host }

// URL returns the server's address, with the credentials of the user who may do anything.
func (s *Server) URL() string { return s.url.String() }

// InProcessConn returns a connection that does not touch the network.
func (s *Server) InProcessConn() (net.Conn, error) { return s.server.InProcessConn() }

// Stop closes every connection and waits for the server to end. It may be called twice.
func (s *Server) Stop() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}
