package outlet

import (
	"context"
	"sync/atomic"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/toolset/schema"
)

const (
	// maxQueuedNotices is what waits for a client that reads slowly: one burst. Later ones are dropped.
	maxQueuedNotices = 256
	// maxQueuedBytes bounds the notices and questions that wait for one tenant's clients: 32 of the largest.
	maxQueuedBytes = 32 << 20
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

// A relay is a running call whose notices and questions are passed to its client. It may outlast its request.
type relay struct {
	owner  owner
	tool   string
	route  *clusterv1.Route
	cancel context.CancelFunc
	ended  chan struct{}
	reply  bus.Reply // set before ended
	// interrupted says that it was cancelled because the replica stops.
	interrupted atomic.Bool

	notices   chan []byte
	questions chan bus.Aside // the latest, since it withdraws the others
	lastAsked int            // the size of that question; only hear uses it

	queued *limit.Hold // the bytes in both channels; closed after the call has ended
}

// startRelay makes a call in the background. cancel ends ctx.
func (h *Handler) startRelay(ctx context.Context, cancel context.CancelFunc, r *request, params schema.Object, features mcpconn.ClientFeatures) *relay {
	c := &relay{
		owner: r.owner, tool: toolName(params), route: r.route, cancel: cancel,
		queued: h.queued.Hold(r.route.GetTenantId(), limit.Cap{PerKey: maxQueuedBytes}),
		ended:  make(chan struct{}), notices: make(chan []byte, maxQueuedNotices), questions: make(chan bus.Aside, 1),
	}
	go func() {
		defer close(c.ended)
		defer cancel()
		c.reply = h.invoker.Call(ctx, r.route, r.set, forServer(params), &bus.Client{Features: features.String(), Hear: c.hear})
		if c.interrupted.Load() && c.reply.Cause.GetCode() == bus.Cancelled.Code {
			c.reply.Cause = stopping.New().Cause
		}
	}()
	return c
}

// interrupt cancels a call whose question a stopping replica will not wait for: a person may take minutes.
func (c *relay) interrupt() {
	c.interrupted.Store(true)
	c.cancel()
}

// abandon interrupts the call, unless it has ended, and returns its reply. Its queued notices are dropped.
func (c *relay) abandon() bus.Reply {
	c.interrupt()
	<-c.ended
	c.queued.Close()
	return c.reply
}

// hear is the only sender on c's channels, so it never blocks.
func (c *relay) hear(aside bus.Aside) {
	switch size := len(aside.Body); {
	case !aside.IsQuestion():
		if len(c.notices) < maxQueuedNotices && c.queued.Add(size) {
			c.notices <- aside.Body
		}
	case c.queued.Add(size - c.lastAsked):
		select {
		case <-c.questions:
		default:
		}
		c.lastAsked = size
		c.questions <- aside
	default:
		aside.Answer(refusal(tooMuchWaiting))
	}
}

// next passes notices to notify until the call asks a question. It returns nil once the call has its reply.
func (c *relay) next(notify func(notice []byte)) (question *bus.Aside) {
	pass := func(notice []byte) {
		notify(notice)
		c.queued.Add(-len(notice))
	}
	for ended := false; question == nil && !ended; {
		select {
		case notice := <-c.notices:
			pass(notice)
		case asked := <-c.questions:
			question = &asked
		case <-c.ended:
			ended = true
		}
	}
	for range len(c.notices) { // those that came before the question or the reply
		pass(<-c.notices)
	}
	if question == nil {
		c.queued.Close()
	}
	return question
}

// notifier returns a function that writes notices to the client, with the progress token in its _meta.
func (r *request) notifier(meta []byte) func(notice []byte) {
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
