package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"queqiao/pkg/backoff"
)

// A xiaozhi accepts a bridge's sockets, and passes each reply to the caller that its id names.
// It does less than the simulator, so that the cores go to the bridge.
type xiaozhi struct {
	work     workload
	agents   []atomic.Pointer[socket]
	callers  []*caller
	clients  []link // one for each caller, if they call an outlet
	upgrader websocket.Upgrader
	tools    atomic.Pointer[[]string] // the bridge's name for each server's first tool
	wrong    atomic.Int64

	mu      sync.Mutex
	listed  map[int]bool // agents that have seen every tool
	example string       // of a wrong reply
}

// A link carries requests to a bridge.
type link interface{ write(frame []byte) error }

type socket struct {
	writing sync.Mutex
	conn    *websocket.Conn
}

func (s *socket) write(frame []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.conn.WriteMessage(websocket.TextMessage, frame)
}

func newXiaozhi(work workload) *xiaozhi {
	x := &xiaozhi{
		work:     work,
		agents:   make([]atomic.Pointer[socket], work.endpoints),
		upgrader: websocket.Upgrader{ReadBufferSize: 16 << 10, WriteBufferSize: 64 << 10, WriteBufferPool: &sync.Pool{}},
		listed:   map[int]bool{},
	}
	for range work.callers {
		x.callers = append(x.callers, &caller{answered: make(chan struct{}, 1)})
	}
	return x
}

func endpointURL(base string, agent int) string {
	return fmt.Sprintf("ws%s/mcp?token=agent%d", strings.TrimPrefix(base, "http"), agent)
}

func (x *xiaozhi) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	agent, err := strconv.Atoi(strings.TrimPrefix(r.FormValue("token"), "agent"))
	if err != nil || agent < 0 || agent >= len(x.agents) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	conn, err := x.upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	s := &socket{conn: conn}
	if x.handshake(r.Context(), s) != nil {
		return
	}
	x.agents[agent].Store(s)
	x.markListed(agent)
	var frame bytes.Buffer
	for {
		_, reader, err := conn.NextReader()
		if err != nil {
			return
		}
		frame.Reset()
		if _, err := frame.ReadFrom(reader); err != nil {
			return
		}
		x.receive(s, frame.Bytes())
	}
}

const initializeRequest = `"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`

// handshake returns once the socket lists every server's tool.
func (x *xiaozhi) handshake(ctx context.Context, s *socket) error {
	if _, err := s.request(initializeRequest); err != nil {
		return err
	}
	for {
		list, err := s.request(`"tools/list","params":{}`)
		if err != nil {
			return err
		}
		if names, complete := x.findTools(list); complete {
			x.tools.Store(&names)
			return nil
		}
		if !backoff.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (s *socket) request(methodAndParams string) (gjson.Result, error) {
	if err := s.write([]byte(`{"jsonrpc":"2.0","id":1,"method":` + methodAndParams + `}`)); err != nil {
		return gjson.Result{}, err
	}
	for {
		_, frame, err := s.conn.ReadMessage()
		if result := gjson.GetBytes(frame, "result"); err != nil || result.Exists() {
			return result, err
		}
	}
}

// findTools allows for bridges that put the server's name before the tool's.
func (x *xiaozhi) findTools(list gjson.Result) (names []string, complete bool) {
	for _, name := range list.Get("tools.#.name").Array() {
		if strings.Contains(name.Str, "echo_") && strings.HasSuffix(name.Str, "_0") {
			names = append(names, name.Str)
		}
	}
	return names, len(names) == x.work.servers
}

func (x *xiaozhi) markListed(agent int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.listed[agent] = true
}

func (x *xiaozhi) ready() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.listed) < len(x.agents) {
		return fmt.Errorf("only %d of %d endpoints listed their tools", len(x.listed), len(x.agents))
	}
	return nil
}

func (x *xiaozhi) countWrong(why string, frame []byte) {
	if x.wrong.Add(1) == 1 {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.example = fmt.Sprintf("%s: %.300s", why, frame)
	}
}
