package invoke

import (
	"context"
	"errors"
	"sync"
	"time"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/dialrelay"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/ticket"
	"queqiao/pkg/toolset"
)

// Answer returns the JSON-RPC frame that answers a voice agent's tools/call, within the
// endpoint's deadline and size limit. params is valid JSON or empty. When ctx ends first, the call
// is cancelled, and the frame gives the context's cause if that is a *cause.Error. gate may be nil.
func (v *Invoker) Answer(ctx context.Context, route *clusterv1.Route, set *toolset.Set, id, params []byte, gate bus.Gate) []byte {
	c, to := readCall(route, params), recipient(route, id)
	c.gate = gate
	if jsonwalk.Get(c.meta, dialrelay.ViaKey) != nil {
		// The peer is another Queqiao, which keeps its own agent's deadline and limit. Its agent could not use our tickets.
		c.wholeUpTo = maxResultBytes // a frame of 32 MiB would take a home line so long that the socket is dropped
		return to.Unchanged(ResultOf(v.Hold(ctx, route, v.call(ctx, &c, set))))
	}
	c.wholeUpTo = max(to.Limit, bus.SmallResultBytes)
	c.speakUpTo = to.SpeaksUpTo()
	var reply bus.Reply
	switch err := c.resolve(set); {
	case err != nil:
		reply = v.refuse(&c, err)
	case c.isBuiltin(toolset.ResultTool):
		return v.collect(ctx, &c, to)
	case c.isBuiltin(toolset.FindTool):
		reply = v.finish(&c, c.find(set))
	default:
		reply = v.run(ctx, &c)
	}
	return v.fit(ctx, &c, to, reply, ticket.New)
}

// Refuse returns the frame for a call that is turned away unread.
func Refuse(route *clusterv1.Route, id []byte, failure *cause.Error) []byte {
	return cutShort(recipient(route, id), result.Failure(failure.Error()))
}

func recipient(route *clusterv1.Route, id []byte) result.Recipient {
	return result.Recipient{ID: id, Limit: resultLimit(route), Relay: route.GetProfile() == v1.Profile_PROFILE_RELAY}
}

// timers spares each call the allocation of one.
var timers = sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}

// run calls a server's tool, and waits for it as long as the agent will.
func (v *Invoker) run(ctx context.Context, c *call) bus.Reply {
	if early, answered := v.admit(ctx, c); answered {
		return early
	}
	pending := v.caller.Start(ctx, c.forBus())
	timer := timers.Get().(*time.Timer)
	timer.Reset(patience(c.route) - time.Since(c.start))
	defer timers.Put(timer)
	defer timer.Stop()
	select {
	case <-pending.Done():
		return v.finish(c, pending.Reply())
	case <-timer.C:
		return v.outlast(ctx, *c, pending)
	case <-ctx.Done():
		reason, _ := errors.AsType[*cause.Error](context.Cause(ctx))
		return v.finish(c, cancel(pending, reason))
	}
}

// cancel stops a call, and gives reason as the cause unless it is nil or the reply came first.
func cancel(pending *bus.Pending, reason *cause.Error) bus.Reply {
	pending.Cancel()
	reply := pending.Reply()
	if reason != nil && reply.Cause.GetCode() == bus.Cancelled.Code {
		reply.Cause = reason.Cause
	}
	return reply
}
