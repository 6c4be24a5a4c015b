package outlet

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"queqiao/pkg/bus"
)

const (
	// allReplicas gets a cancellation or a log level, since neither says where its calls are.
	// A client's answer or retry goes to the one replica that holds its call.
	allReplicas = "all"

	// headerName says what a message is about. Only the client's own key and endpoint make the same name.
	headerName = "Qq-Name"
	headerKind = "Qq-Kind"
)

// A router takes what a client sends to any replica to the one that waits for it.
type router struct {
	conn    *nats.Conn
	replica string

	mu       sync.Mutex
	expected map[string]*func(*nats.Msg)
}

func newRouter(conn *nats.Conn) *router {
	return &router{conn: conn, replica: rand.Text()[:12], expected: map[string]*func(*nats.Msg){}}
}

// listen passes the messages that nothing expects to unexpected, until stop is called.
func (rt *router) listen(unexpected func(*nats.Msg)) (stop func(), err error) {
	receive := func(msg *nats.Msg) {
		name := msg.Header.Get(headerName)
		rt.mu.Lock()
		handle := rt.expected[name]
		delete(rt.expected, name)
		rt.mu.Unlock()
		if handle == nil {
			handle = &unexpected
		}
		(*handle)(msg)
	}
	own, err := rt.conn.Subscribe(bus.OutletSubject(rt.replica), receive)
	if err != nil {
		return nil, fmt.Errorf("subscribe to clients' answers: %w", err)
	}
	all, err := rt.conn.Subscribe(bus.OutletSubject(allReplicas), receive)
	if err != nil {
		_ = own.Unsubscribe() // it fails only when the connection has closed
		return nil, fmt.Errorf("subscribe to clients' cancellations: %w", err)
	}
	return func() { _, _ = own.Unsubscribe(), all.Unsubscribe() }, nil
}

// expect gives the first message under name to handle, which must not block.
// forget reports false if the message has come.
func (rt *router) expect(name string, handle func(*nats.Msg)) (forget func() bool) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.expected[name] = &handle
	return func() bool {
		rt.mu.Lock()
		defer rt.mu.Unlock()
		waiting := rt.expected[name] == &handle
		if waiting {
			delete(rt.expected, name)
		}
		return waiting
	}
}

// newID returns text for a client to give back. It leads to this replica, and cannot be guessed.
func (rt *router) newID() string { return rt.replica + "." + rand.Text() }

// replicaOf reports false for text that cannot be from newID.
func replicaOf(id string) (string, bool) {
	replica, _, found := strings.Cut(id, ".")
	return replica, found && bus.ValidToken(replica) && replica != allReplicas
}

func newMessage(replica, name string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: bus.OutletSubject(replica), Header: nats.Header{headerName: {name}}, Data: data}
}

// send ignores a failure: whoever waits has a deadline.
func (rt *router) send(msg *nats.Msg) { _ = rt.conn.PublishMsg(msg) }
