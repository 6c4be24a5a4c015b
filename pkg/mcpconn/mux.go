package mcpconn

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"queqiao/pkg/rawjson/jsonwalk"
)

// asideTimeout bounds a message that no caller waits for.
const asideTimeout = 5 * time.Second

// A Mux is a Conn over a link that carries whole messages both ways. The link's owner passes
// each message that arrives to Receive, and calls End when no more will.
type Mux struct {
	send     func(context.Context, Caller, []byte) error
	notified func(Message)

	mu      sync.Mutex // guards the fields below; never held across I/O
	lastID  int64
	waiting map[int64]chan<- outcome
	ended   error
}

type outcome struct {
	result []byte
	err    error
}

// NewMux returns a Mux that writes with send, which must be safe for concurrent use.
// It passes the server's notifications to notified, which must not block, and refuses its requests:
// nothing on such a link says which call they belong to.
func NewMux(send func(context.Context, Caller, []byte) error, notified func(Message)) *Mux {
	// Our ids begin where no other counter is likely to be, since a server may print its own talk with others.
	const lowestID, idRange = 100_000, 800_000
	return &Mux{lastID: lowestID + rand.Int64N(idRange), send: send, notified: notified, waiting: map[int64]chan<- outcome{}}
}

// Request implements Conn. After End it fails with that error, and has sent nothing.
func (m *Mux) Request(ctx context.Context, req Request) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answer := make(chan outcome, 1)
	m.mu.Lock()
	if m.ended != nil {
		defer m.mu.Unlock()
		return nil, m.ended
	}
	m.lastID++
	id := m.lastID
	m.waiting[id] = answer
	m.mu.Unlock()

	err := m.send(ctx, req.Caller, Encode(id, req.Method, req.Params))
	if err == nil {
		select {
		case got := <-answer:
			return got.result, got.err
		case <-ctx.Done():
			err = Unanswered(ctx.Err())
		}
	}
	if m.take(id) != nil && ctx.Err() != nil {
		Cancel(m, id, req.Method)
	}
	return nil, err
}

// Notify implements Conn.
func (m *Mux) Notify(ctx context.Context, method string, params []byte) error {
	return m.send(ctx, Caller{}, Encode(0, method, params))
}

// Receive takes data over. What is not a message, such as a banner, is ignored.
func (m *Mux) Receive(data []byte) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF")) // .NET's UTF-8 writers begin with one
	msg, ok := Parse(data)
	if !ok {
		msg, ok = salvage(data)
	}
	switch {
	case !ok:
	case msg.Method != "" && msg.ID == nil:
		m.notified(msg)
	case msg.Method != "":
		ctx, cancel := context.WithTimeout(context.Background(), asideTimeout)
		defer cancel()
		_ = m.send(ctx, Caller{}, msg.Reply()) // a broken link shows itself to its reader
	case msg.Result == nil && msg.Error == nil && jsonwalk.Get(data, "jsonrpc") == nil:
		// A record that a tool printed, whose id is its own.
	default:
		if answer := m.take(msg.Answers()); answer != nil {
			result, err := msg.Outcome()
			answer <- outcome{result, err}
		}
	}
}

// Fail ends one request whose answer came but could not be read.
func (m *Mux) Fail(id int64, err error) {
	if answer := m.take(id); answer != nil {
		answer <- outcome{err: Unanswered(err)}
	}
}

// End fails the requests that wait and all later ones. Only its first call counts.
func (m *Mux) End(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended != nil {
		return
	}
	m.ended = err
	for _, answer := range m.waiting {
		answer <- outcome{err: Unanswered(err)}
	}
	clear(m.waiting)
}

func (m *Mux) take(id int64) chan<- outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	answer := m.waiting[id]
	delete(m.waiting, id)
	return answer
}

// Cancel tells the server, in the background, to stop work on a request.
func Cancel(conn Conn, id int64, method string) {
	if method == MethodInitialize { // MCP forbids it
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), asideTimeout)
		defer cancel()
		_ = conn.Notify(ctx, MethodCancelled, fmt.Appendf(nil, `{"requestId":%d}`, id)) // it is only a hint
	}()
}
