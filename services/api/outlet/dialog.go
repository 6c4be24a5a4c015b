package outlet

import (
	"context"
	"sync"
	"sync/atomic"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/toolset/schema"
)

const (
	// maxQueuedNotices is what waits for a client that reads slowly: one burst. Later ones are dropped.
	maxQueuedNotices = 256
	// maxAsideBytes bounds the notices and questions that wait for one tenant's clients: 32 of the largest.
	maxAsideBytes = 32 << 20
)

var tooMuchWaiting = &cause.Kind{
	Code: "outlet_too_much_waiting",
	EN:   "Too much is already waiting for this account's clients to read or answer.",
	ZH:   "此账户已有过多消息在等待客户端读取或回答。",
}

var stopping = &cause.Kind{
	Code: "outlet_stopping",
	EN:   "Queqiao is stopping, so the call was cancelled while it waited for an answer. Check whether it took effect before calling again.",
	ZH:   "鹊桥正在停止，此调用在等待回答时被取消。请先确认是否已生效，再决定是否重新调用。",
}

// A dialog is a running call whose client listens.
type dialog struct {
	cancel context.CancelFunc
	ended  context.Context
	reply  bus.Reply // set before ended
	// interrupted says that it was cancelled because the replica stops.
	interrupted atomic.Bool

	notices   chan []byte
	questions chan bus.Aside // the latest, since it withdraws the others
	lastAsked int            // the size of that question; only hear uses it

	asides  *tally
	route   *clusterv1.Route
	mu      sync.Mutex // guards the fields below
	counted int
	settled bool
}

// startDialog makes a call in the background. It is cancelled when ctx ends.
func (h *Handler) startDialog(ctx context.Context, seen *view, params []byte, offer mcpconn.Offer) *dialog {
	d := &dialog{
		notices: make(chan []byte, maxQueuedNotices), questions: make(chan bus.Aside, 1),
		asides: &h.asides, route: seen.route,
	}
	ctx, d.cancel = context.WithCancel(ctx)
	ended, end := context.WithCancel(context.Background())
	d.ended = ended
	go func() {
		defer end()
		defer d.cancel()
		d.reply = h.invoker.Call(ctx, seen.route, seen.set, params, &bus.Client{Offer: offer.String(), Hear: d.hear})
		if d.interrupted.Load() && d.reply.Cause.GetCode() == bus.Cancelled.Code {
			d.reply.Cause = stopping.New().Cause
		}
	}()
	return d
}

// interrupt cancels a call whose question a stopping replica will not wait for: a person may take minutes.
func (d *dialog) interrupt() {
	d.interrupted.Store(true)
	d.cancel()
}

// abandon interrupts the call, unless it has ended, and returns its reply. What it has yet to tell is dropped.
func (d *dialog) abandon() bus.Reply {
	d.interrupt()
	<-d.ended.Done()
	d.settle()
	return d.reply
}

// count reports whether the tenant has room for more bytes, and takes it.
func (d *dialog) count(bytes int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.settled || !d.asides.add(d.route.GetTenantId(), bytes) {
		return false
	}
	d.counted += bytes
	return true
}

// settle gives back the room that d has taken. It may be called again.
func (d *dialog) settle() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asides.add(d.route.GetTenantId(), -d.counted)
	d.counted, d.settled = 0, true
}

// hear is the only sender on d's channels, so it never blocks.
func (d *dialog) hear(aside bus.Aside) {
	switch size := len(aside.Body); {
	case !aside.IsQuestion():
		if len(d.notices) < maxQueuedNotices && d.count(size) {
			d.notices <- aside.Body
		}
	case d.count(size - d.lastAsked):
		select {
		case <-d.questions:
		default:
		}
		d.lastAsked = size
		d.questions <- aside
	default:
		aside.Answer(refusal(tooMuchWaiting))
	}
}

// next passes notices to tell until the call asks a question. It returns nil once the call has its reply.
func (d *dialog) next(tell func(notice []byte)) (question *bus.Aside) {
	pass := func(notice []byte) {
		tell(notice)
		d.count(-len(notice))
	}
	for question == nil && d.ended.Err() == nil {
		select {
		case notice := <-d.notices:
			pass(notice)
		case asked := <-d.questions:
			question = &asked
		case <-d.ended.Done():
		}
	}
	for range len(d.notices) { // those that came before the question or the reply
		pass(<-d.notices)
	}
	if question == nil {
		d.settle()
	}
	return question
}

// teller returns a function that writes notices to the client, with the progress token in its _meta.
func (r *request) teller(meta []byte) func(notice []byte) {
	token := progressToken(meta)
	return func(notice []byte) {
		if msg, _ := mcpconn.Parse(notice); msg.Method != mcpconn.MethodProgress {
			r.stream.send(notice)
		} else if token != nil {
			params := schema.Parse(msg.Params).Without(func(key string) bool { return key == "progressToken" })
			r.stream.send(mcpconn.Encode(0, msg.Method, params.With("progressToken", token).Encode()))
		}
	}
}

// answer gives a question its inputResponses.
func answer(question *bus.Aside, responses schema.Object) {
	if encoded := (schema.Object{{Key: "result", Value: responses.Encode()}}).Encode(); len(encoded) <= bus.MaxAsideBytes {
		question.Answer(encoded)
	} else {
		question.Answer(refusal(answerTooLarge))
	}
}
