package mcpsource

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/netguard"
	"queqiao/services/toolrunner/source"
)

const (
	// maxUnaskedBytes bounds a message on a session's own stream, which carries no results.
	maxUnaskedBytes = 256 << 10
	// resumeDelay is the wait before a broken stream is resumed, unless the server names one.
	resumeDelay = 250 * time.Millisecond
	// maxResumeFailures in a row outlast a proxy's hiccup, and soon end a call whose server has died.
	maxResumeFailures = 3
)

// emptyResume keeps a server that names a short wait, and has nothing to say, from making us spin.
var emptyResume = backoff.Policy{Min: 10 * time.Millisecond, Max: time.Second}

// await reads a request's stream up to its answer. A server that numbers its events may close the
// stream as often as it likes, with or without news, and it is resumed until ctx ends.
func (c *streamable) await(ctx context.Context, req mcpconn.Request, stream *eventStream, id int64) ([]byte, error) {
	for empty := 0; ; empty++ {
		before := stream.lastID
		answer, err := c.readUntil(ctx, req, stream, id)
		if err == nil {
			stream.finish()
			stream.close()
			return answer.Outcome()
		}
		stream.close()
		if stream.lastID != before {
			empty = 0
		}
		_, gaveUp := errors.AsType[*cause.Error](err) // on what was sent, which would be sent again
		if gaveUp || stream.lastID == "" || !c.resume(ctx, req.Caller, stream, max(cmp.Or(stream.retry, resumeDelay), emptyResume.Delay(empty))) {
			return nil, mcpconn.Unanswered(netguard.Explain(err))
		}
	}
}

// resume opens stream again after its last event, and reports whether it could. It waits before each try.
func (c *streamable) resume(ctx context.Context, caller source.Caller, stream *eventStream, wait time.Duration) bool {
	for range maxResumeFailures {
		if !backoff.Sleep(ctx, wait) {
			break
		}
		header := c.header()
		header.Set("Last-Event-ID", stream.lastID)
		body, err := get(ctx, c.client.For(caller), c.target, header)
		if err == nil {
			stream.open(body)
			return true
		}
		// A conflict says that the server has yet to notice the end of the last stream.
		if r, refused := errors.AsType[refusal](err); refused && r.status != http.StatusConflict {
			break
		}
	}
	return false
}

// readUntil handles what the server says on a stream, and returns the answer to request id.
func (c *streamable) readUntil(ctx context.Context, req mcpconn.Request, stream *eventStream, id int64) (mcpconn.Message, error) {
	for {
		name, data, err := stream.next()
		if err != nil {
			return mcpconn.Message{}, err
		}
		if name == endpointEvent { // an SSE server that takes any method for GET
			return mcpconn.Message{}, mcpconn.NotMCP.New()
		}
		msg, _ := mcpconn.Parse(data)
		if answers(msg, id) {
			return msg, nil
		} else if msg.Method != "" {
			c.hear(ctx, req, msg)
		}
	}
}

// hear takes a server's request or notification. One on a call's stream is for that call's client.
// One on the session's stream is for a client only if the session is its own.
func (c *streamable) hear(ctx context.Context, req mcpconn.Request, msg mcpconn.Message) {
	hear := req.Hear
	if hear == nil && c.events.soleClient != nil {
		if to := c.events.soleClient(); to != nil && (msg.ID == nil || to.memory.Add(len(msg.Params))) {
			hear = to.hear
		}
	}
	caller := req.Caller
	switch {
	case hear != nil && hear(msg, func(reply []byte) { c.reply(context.WithoutCancel(ctx), caller, reply) }):
	case msg.ID == nil:
		c.events.Notified(msg)
	default:
		c.reply(ctx, caller, msg.Reply())
	}
}

func (c *streamable) reply(ctx context.Context, caller source.Caller, reply []byte) {
	ctx, cancel := context.WithTimeout(ctx, remoteHandshakeTimeout)
	defer cancel()
	_ = send(c.client.For(caller), c.post(ctx, reply)) // the server stops waiting by itself
}

var listenRetry = backoff.Policy{Min: time.Second, Max: time.Minute}

// listen keeps the session's own stream open, until ctx ends or the server shows that it has none.
// Calls do not depend on it, and periodic discovery finds the changes that it misses.
func (c *streamable) listen(ctx context.Context, greeting mcpconn.Greeting, opened func()) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	heard := false
	listenRetry.Loop(ctx, func(ctx context.Context) error {
		if c.stateless {
			_, err := c.Request(ctx, mcpconn.Request{Method: mcpconn.MethodListen, Params: greeting.ListenParams()})
			return err
		}
		body, err := get(ctx, c.client, c.target, c.header())
		if opened(); err != nil {
			return err
		}
		heard = true
		stream := eventStream{limit: maxUnaskedBytes}
		stream.open(body)
		defer stream.close()
		_, err = c.readUntil(ctx, mcpconn.Request{}, &stream, -1)
		return err
	}, func(err error) {
		_, rejected := errors.AsType[*mcpconn.Error](err)
		if !rejected && notServed(err) == 0 && !mcpconn.NotMCP.Is(err) {
			return
		}
		stop()
		if heard { // it served this stream before, so it has restarted
			c.events.Lost()
		}
	})
}
