package dialin

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
	"queqiao/services/gateway/lease"
)

type object = harness.Object

const token = "a-token-chosen-in-the-config-file"

var homeServer = object{"home": object{"type": "dial-in", "token": token}}

// host starts a Queqiao whose one agent has the dial-in server "home".
func host(t testing.TB) (*harness.Instance, *simulator.Agent) {
	agent := harness.Xiaozhi(t).NewAgent(simulator.Relay)
	return harness.Serve(t, harness.Options{Config: object{"mcpEndpoint": agent.URL(), "mcpServers": homeServer}}), agent
}

// replica returns once it has its share of the shards, so an endpoint that is added afterwards does not move.
func replica(t *testing.T, of *harness.Instance, args ...string) *harness.Instance {
	second := harness.Serve(t, harness.Options{DatabaseURL: of.DatabaseURL, Args: append(args, "--nats-url", of.NATSURL)})
	harness.Eventually(t, func() error {
		if shards, _ := harness.GatewayShares(t, of.Operator); len(shards) != 2 || slices.Contains(shards, 0) || shards[0]+shards[1] != lease.Shards {
			return fmt.Errorf("the gateways have the shards %v", shards)
		}
		return nil
	})
	return second
}

func dialURL(base string) string {
	return "ws" + strings.TrimPrefix(base, "http") + "/dial-in/?token=" + token
}

// refusal returns the HTTP status with which a dial is turned away, or 0.
func refusal(url string) int {
	conn, resp, err := websocket.DefaultDialer.Dial(url, nil)
	if err == nil {
		conn.Close()
	}
	if err == nil || resp == nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

// A socket passes frames to and from a server as lines, as pipes such as mcp_pipe.py do.
type socket struct {
	conn  *websocket.Conn
	ended chan error
}

func pipe(t *testing.T, url string, server *mcp.Server) *socket {
	t.Helper()
	conn, resp, err := websocket.DefaultDialer.DialContext(harness.Context(t), url, nil)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	t.Cleanup(func() { conn.Close() })
	s := &socket{conn: conn, ended: make(chan error, 1)}
	input, frames := io.Pipe()
	if _, err := server.Connect(context.Background(), &mcp.IOTransport{Reader: input, Writer: s}, nil); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer frames.Close()
		for {
			_, frame, err := conn.ReadMessage()
			if err != nil {
				s.ended <- err
				return
			}
			_, _ = frames.Write(append(frame, '\n'))
		}
	}()
	return s
}

// Write sends a line. The SDK writes whole lines, one at a time.
func (s *socket) Write(line []byte) (int, error) {
	_ = s.conn.WriteMessage(websocket.TextMessage, line) // the reader reports a failure
	return len(line), nil
}

func (s *socket) Close() error { return nil }

func (s *socket) wait(t *testing.T) error {
	select {
	case err := <-s.ended:
		return err
	case <-harness.Context(t).Done():
		return nil
	}
}

// A line is a connection to an instance that can be cut, as a home's can.
type line struct {
	url string

	mu    sync.Mutex
	conns []net.Conn
	down  bool
}

func newLine(t *testing.T, to *harness.Instance) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &line{url: "http://" + listener.Addr().String()}
	t.Cleanup(func() { listener.Close(); l.cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.join(near, strings.TrimPrefix(to.URL, "http://"))
		}
	}()
	return l
}

func (l *line) join(near net.Conn, address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", address)
	if err != nil {
		near.Close()
		return
	}
	l.conns = append(l.conns, near, far)
	go func() { _, _ = io.Copy(near, far); near.Close() }()
	go func() { _, _ = io.Copy(far, near); far.Close() }()
}

func (l *line) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = true
	for _, conn := range l.conns {
		conn.Close()
	}
}

func (l *line) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
}
