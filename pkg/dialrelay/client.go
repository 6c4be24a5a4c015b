package dialrelay

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/mcpconn"
)

const (
	// Peers cannot know how many will answer, so it waits a while for the first and stops at a lull.
	firstPeerWait = 3 * time.Second
	nextPeerWait  = 150 * time.Millisecond

	// A request that is not answered is asked after at this interval, to notice a replica that died.
	checkInterval = 2 * time.Second
	// checkTimeout lets a replica stall for as long as a NATS node takes to be replaced.
	checkTimeout = 10 * time.Second
)

// Peers returns a server's open sockets, on all replicas.
func Peers(ctx context.Context, conn *nats.Conn, serverID string) ([]Peer, error) {
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, ErrNoBus
	}
	defer func() { _ = replies.Unsubscribe() }() // it fails only when the connection has closed
	if !conn.IsConnected() || conn.PublishRequest(bus.DialInSubjects(serverID).Who(), replies.Subject, nil) != nil {
		return nil, ErrNoBus
	}
	var peers []Peer
	for wait := firstPeerWait; ctx.Err() == nil; wait = nextPeerWait {
		msg, err := replies.NextMsg(wait)
		if err != nil {
			break
		}
		var peer Peer
		if json.Unmarshal(msg.Data, &peer) == nil {
			peers = append(peers, peer)
		}
	}
	return peers, ctx.Err()
}

// A Conn sends requests to one socket. Their contexts must have deadlines.
type Conn struct {
	bus                         *bus.Bus
	conn                        *nats.Conn
	tenantID, serverID, subject string
}

// Connect does no I/O.
func Connect(b *bus.Bus, tenantID, serverID string, peer Peer) *Conn {
	return &Conn{bus: b, conn: b.Conn(), tenantID: tenantID, serverID: serverID, subject: bus.DialInSubjects(serverID).Socket(peer.Socket)}
}

// Request implements mcpconn.Requester.
func (c *Conn) Request(ctx context.Context, req mcpconn.Request) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !c.conn.IsConnected() { // it would wait in a buffer, and might run long after
		return nil, ErrNoBus
	}
	id := rand.Text()
	request := c.message(req.Method, id)
	request.Data = req.Params
	deadline, _ := ctx.Deadline()
	request.Header.Set(headerTimeout, strconv.FormatInt(time.Until(deadline).Milliseconds()+1, 10))
	if whole := req.Caller.WholeUpTo; whole > 0 && req.Method == mcpconn.MethodCallTool {
		request.Header.Set(headerWhole, strconv.Itoa(whole))
	}

	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	watchdog := time.AfterFunc(checkInterval, func() {
		defer giveUp()
		for c.working(waiting, id) && backoff.Sleep(waiting, checkInterval) {
		}
	})
	defer watchdog.Stop()

	reply, err := c.conn.RequestMsgWithContext(waiting, request)
	switch {
	case err == nil && reply.Header.Get(headerOutcome) == outcomeLarge:
		size, _ := strconv.Atoi(string(reply.Data)) // zero is refused
		if result, err := c.bus.FetchParts(ctx, c.tenantID, bus.DialInSubjects(c.serverID).Socket(id), c.conn.NewInbox(), size); err == nil {
			return result, nil
		}
	case err == nil:
		return outcome(reply)
	case errors.Is(err, nats.ErrNoResponders):
		return nil, ErrClosed
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, ErrTooLarge
	}
	_ = c.conn.PublishMsg(c.message(signalCancel, id)) // if this is lost, the timeout ends it
	if ctx.Err() != nil {
		return nil, mcpconn.Unanswered(ctx.Err())
	}
	return nil, mcpconn.Unanswered(ErrClosed)
}

func (c *Conn) message(method, id string) *nats.Msg {
	return &nats.Msg{Subject: c.subject, Header: nats.Header{headerMethod: {method}, headerRequest: {id}}}
}

func (c *Conn) working(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	reply, err := c.conn.RequestMsgWithContext(ctx, c.message(signalCheck, id))
	return err == nil && reply.Header.Get(headerOutcome) == outcomeWorking
}

func outcome(reply *nats.Msg) ([]byte, error) {
	switch reply.Header.Get(headerOutcome) {
	case "":
		return reply.Data, nil
	case outcomeError:
		refusal := new(mcpconn.Error)
		_ = json.Unmarshal(reply.Data, refusal) // it is an error even without its words
		return nil, refusal
	case outcomeClosed:
		return nil, ErrClosed
	case outcomeTooLarge:
		return nil, mcpconn.Unanswered(ErrTooLarge)
	case outcomeNoRoom:
		return nil, mcpconn.Unanswered(ErrNoRoom)
	}
	return nil, mcpconn.Unanswered(ErrClosed)
}
