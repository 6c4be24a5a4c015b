package dialrelay

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"queqiao/pkg/bus"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
)

// A Relay offers one socket to the runners.
type Relay struct {
	bus                   *bus.Bus
	serverID              string
	server                mcpconn.Requester
	stopWho, stopRequests func()
	requests              sync.WaitGroup

	mu       sync.Mutex // guards the fields below; never held across I/O
	running  map[string]context.CancelFunc
	draining bool
}

// Serve passes the runners' requests for peer to server, until Drain.
// The context of a request ends once its result has left.
func Serve(b *bus.Bus, serverID string, peer Peer, server mcpconn.Requester) (*Relay, error) {
	described, err := json.Marshal(peer, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("describe a dial-in socket: %w", err)
	}
	r := &Relay{bus: b, serverID: serverID, server: server, running: map[string]context.CancelFunc{}}
	r.stopRequests, err = subscribe(b.Conn(), bus.DialInSubjects(serverID).Socket(peer.Socket), r.receive)
	if err != nil {
		return nil, fmt.Errorf("subscribe to a dial-in socket's requests: %w", err)
	}
	r.stopWho, err = subscribe(b.Conn(), bus.DialInSubjects(serverID).Who(), func(msg *nats.Msg) { r.reply(msg, "", described) })
	if err != nil {
		r.stopRequests()
		return nil, fmt.Errorf("announce a dial-in socket: %w", err)
	}
	return r, nil
}

// Drain refuses new requests, and returns when the running ones have been answered.
// Closing the socket answers them at once.
func (r *Relay) Drain() {
	r.stopWho()
	r.mu.Lock()
	r.draining = true
	r.mu.Unlock()
	r.requests.Wait()
	r.stopRequests()
}

func (r *Relay) receive(msg *nats.Msg) {
	method, id := msg.Header.Get(headerMethod), msg.Header.Get(headerRequest)
	r.mu.Lock()
	cancel, draining := r.running[id], r.draining
	isRequest := method != signalCancel && method != signalCheck
	if isRequest && !draining {
		millis, _ := strconv.ParseInt(msg.Header.Get(headerTimeout), 10, 64)
		// The timeout frees a request whose runner died before it could cancel.
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(millis)*time.Millisecond)
		r.running[id] = cancel
		r.requests.Go(func() {
			defer cancel()
			r.run(ctx, msg, method, id)
		})
	}
	r.mu.Unlock()

	switch {
	case isRequest && draining:
		r.reply(msg, outcomeClosed, nil)
	case method == signalCancel && cancel != nil:
		cancel()
	case method == signalCheck && cancel != nil:
		r.reply(msg, outcomeWorking, nil)
	case method == signalCheck:
		r.reply(msg, outcomeLost, nil)
	}
}

func (r *Relay) run(ctx context.Context, msg *nats.Msg, method, id string) {
	answer, err := r.server.Request(ctx, mcpconn.Request{Method: method, Params: msg.Data})
	// An answer with no content may be a step on the way to the result, such as a question.
	if whole, _ := strconv.Atoi(msg.Header.Get(headerWhole)); whole > 0 && len(answer) > whole && jsonwalk.Get(answer, "content") != nil {
		answer = result.Reduce(answer, whole, result.MaxTextBytes)
	}
	refusal, refused := errors.AsType[*mcpconn.Error](err)
	switch {
	case err == nil && len(answer) > bus.MaxUnfetchedBytes:
		waiting, stop := context.WithTimeout(ctx, bus.DrainTimeout) // in case the runner has gone
		defer stop()
		r.bus.ServeParts(waiting, bus.DialInSubjects(r.serverID).Socket(id), answer, func() { r.reply(msg, outcomeLarge, []byte(strconv.Itoa(len(answer)))) })
	case err == nil:
		r.reply(msg, "", answer)
	case refused:
		refusal.Message = refusal.Message[:min(len(refusal.Message), bus.MaxUnfetchedBytes)]
		encoded, _ := json.Marshal(refusal, jsontext.AllowInvalidUTF8(true)) // a number and a string
		r.reply(msg, outcomeError, encoded)
	case ctx.Err() != nil: // the runner has stopped waiting, or is about to
	case errors.Is(err, ErrTooLarge):
		r.reply(msg, outcomeTooLarge, nil)
	case errors.Is(err, ErrNoRoom):
		r.reply(msg, outcomeNoRoom, nil)
	case errors.Is(err, mcpconn.ErrUnanswered):
		r.reply(msg, outcomeLost, nil)
	default:
		r.reply(msg, outcomeClosed, nil)
	}
	// It goes only after its reply, so a check cannot call it lost first.
	r.mu.Lock()
	delete(r.running, id)
	r.mu.Unlock()
}

// reply ignores a failure: the runner's checks notice a reply that is lost.
func (r *Relay) reply(to *nats.Msg, outcome string, body []byte) {
	msg := &nats.Msg{Subject: to.Reply, Data: body}
	if outcome != "" {
		msg.Header = nats.Header{headerOutcome: {outcome}}
	}
	_ = r.bus.Conn().PublishMsg(msg)
}
