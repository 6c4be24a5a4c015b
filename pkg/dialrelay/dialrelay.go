// Package dialrelay carries MCP requests over core NATS, from any toolrunner to the api replica
// that holds a dial-in server's socket. The replica does the handshake and numbers the requests,
// so that many runners can share a socket. Nothing is stored, and nothing is sent twice.
package dialrelay

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/pkg/bus"
	"queqiao/pkg/mcpconn"
)

const (
	// Path is where the api takes sockets.
	Path = "/dial-in/"
	// ViaKey lists the dial-in servers that a call has crossed, in its _meta,
	// and those that a tool has come through, in its annotations.
	ViaKey = "queqiao/via"
)

// A Peer is the server at the far end of one socket.
type Peer struct {
	Socket   string           `json:"socket"`
	Since    time.Time        `json:"since"`
	Greeting mcpconn.Greeting `json:"greeting"`
}

// The ways in which a relayed request fails. mcpconn.ErrUnanswered joins them if it was sent.
var (
	ErrClosed   = errors.New("the socket is closed")
	ErrTooLarge = errors.New("the message is too large")
	ErrNoRoom   = errors.New("too many large results are held")
	ErrNoBus    = errors.New("not connected to NATS")
)

const (
	headerMethod = "Qq-Method"
	// headerRequest names a request, for the signals about it.
	headerRequest = "Qq-Request"
	headerTimeout = "Qq-Timeout-Ms"
	// headerWhole is a call's bus.Call.WholeUpTo.
	headerWhole = "Qq-Whole-Up-To"
	// headerOutcome is on each reply that is not a result.
	headerOutcome = "Qq-Outcome"

	// Signals take the place of a method.
	signalCancel = "$cancel"
	signalCheck  = "$check"

	outcomeError    = "error" // the body is a JSON-RPC error
	outcomeLarge    = "large" // the body is the size of a result to fetch
	outcomeNoRoom   = "no-room"
	outcomeClosed   = "closed"
	outcomeLost     = "lost"
	outcomeTooLarge = "too-large"
	outcomeWorking  = "working" // answers a check
)

// AnnounceChange tells every runner to forget what it knows of a server's sockets.
// One that misses it finds out at its next failed call or discovery.
func AnnounceChange(conn *nats.Conn, serverID string) {
	_ = conn.Publish(bus.DialInSubjects(serverID).Changed(), nil)
}

// OnChange calls changed after each AnnounceChange, until stop is called.
func OnChange(conn *nats.Conn, serverID string, changed func()) (stop func(), err error) {
	return subscribe(conn, bus.DialInSubjects(serverID).Changed(), func(*nats.Msg) { changed() })
}

func subscribe(conn *nats.Conn, subject string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := conn.Subscribe(subject, handle)
	if err != nil {
		return nil, err
	}
	// Draining still handles the messages that are on their way. It fails only when the connection has closed.
	return func() { _ = sub.Drain() }, nil
}
