// Package simulator plays Xiaozhi on loopback, in each of its three profiles, for tests and the demo.
//
//	sim, err := simulator.Start(simulator.Config{})
//	defer sim.Close()
//	agent := sim.NewAgent(simulator.Cloud) // give agent.URL() to the bridge
//	tools, err := agent.WaitForTool(ctx, "echo")
//	result, err := agent.Call(ctx, "echo", `{"text":"你好"}`)
package simulator

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// The profiles, by shorter names.
const (
	Cloud   = v1.Profile_PROFILE_CLOUD
	Relay   = v1.Profile_PROFILE_RELAY
	Generic = v1.Profile_PROFILE_GENERIC
)

// Config changes a Server. Its zero value behaves as the real peers do.
type Config struct {
	// TLS makes the URLs wss.
	TLS *tls.Config
	// InitializeTimeout is how long the cloud waits for its initialize to be answered. Default 10 s.
	InitializeTimeout time.Duration
	// CloseTimeout is how long a close frame may go unanswered. Default 20 s.
	CloseTimeout time.Duration
	// KeepAlive replaces each profile's own interval between pings.
	KeepAlive time.Duration
	// AgentsBefore is added to each agent's id, so that those of several servers can differ.
	AgentsBefore int
}

// A Server holds any number of agents on one listener.
type Server struct {
	config   Config
	baseURL  string
	http     *http.Server
	upgrader websocket.Upgrader

	mu      sync.Mutex
	agents  []*Agent
	byToken map[string]*Agent
}

// Start listens on a free loopback port.
func Start(config Config) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the simulated Xiaozhi: %w", err)
	}
	config.InitializeTimeout = cmp.Or(config.InitializeTimeout, 10*time.Second)
	config.CloseTimeout = cmp.Or(config.CloseTimeout, 20*time.Second)
	s := &Server{
		config:   config,
		baseURL:  "ws://" + listener.Addr().String(),
		upgrader: websocket.Upgrader{ReadBufferSize: 1024, WriteBufferSize: 16 << 10, WriteBufferPool: &sync.Pool{}},
		byToken:  map[string]*Agent{},
	}
	if config.TLS != nil {
		s.baseURL = "wss://" + listener.Addr().String()
		listener = tls.NewListener(listener, config.TLS)
	}
	mux := http.NewServeMux()
	for profile, habits := range profiles {
		pattern := habits.path
		if pattern[len(pattern)-1] == '/' {
			pattern += "{$}"
		}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.accept(profile, w, r) })
	}
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // it only ever reports Close
	return s, nil
}

// Close stops listening and drops every socket.
func (s *Server) Close() {
	_ = s.http.Close()
	s.mu.Lock()
	agents := s.agents
	s.mu.Unlock()
	for _, agent := range agents {
		for _, socket := range agent.OpenSockets() {
			socket.Drop()
		}
	}
}

// NewAgent adds an agent of the given profile. Its URL is inferred as that profile.
func (s *Server) NewAgent(profile v1.Profile) *Agent {
	s.mu.Lock()
	agent := &Agent{server: s, profile: profile, number: s.config.AgentsBefore + len(s.agents) + 1, changed: make(chan struct{})}
	s.agents = append(s.agents, agent)
	s.mu.Unlock()
	agent.url = agent.NewURL()
	return agent
}

func (s *Server) accept(profile v1.Profile, w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	agent := s.byToken[r.URL.Query().Get("token")]
	s.mu.Unlock()
	admitted := agent != nil && agent.profile == profile && agent.admit()
	if !admitted && profile != Relay {
		http.Error(w, "invalid token", http.StatusUnauthorized)
		return
	}
	if admitted {
		agent.accepting.Lock()
		defer agent.accepting.Unlock()
	}
	conn, err := s.upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	if admitted {
		agent.attach(conn)
		return
	}
	defer conn.Close()
	deadline := time.Now().Add(s.config.CloseTimeout)
	_ = conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.ClosePolicyViolation, "token解密失败"), deadline)
	_ = conn.SetReadDeadline(deadline)
	_, _, _ = conn.ReadMessage() // the bridge's own close frame
}
