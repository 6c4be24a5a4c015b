package invoke

import (
	"context"
	"time"

	"queqiao/pkg/bus"
	"queqiao/pkg/invoke/callrecord"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/ticket"
	"queqiao/pkg/toolset"
)

const (
	stillRunning = "The tool is still running; do not call it again. Tell the user that it needs a little longer. " +
		"To get its result, call " + toolset.ResultTool + " with ticket="

	// runnerHeadStart lets the runner store a reply first, so that it is not stored and charged twice.
	runnerHeadStart = 2 * time.Second
	// parkTimeout outlasts a NATS election; lastParkTimeout is all that a stopping process waits.
	parkTimeout, lastParkTimeout = 30 * time.Second, 2 * time.Second
)

// outlast answers a call that is still running at the endpoint's deadline.
func (v *Invoker) outlast(ctx context.Context, c call, pending *bus.Pending) bus.Reply {
	if c.route.GetOptions().GetDisableTickets() {
		return v.finish(&c, cancel(pending, bus.TimedOut.New()))
	}
	opening, done := context.WithTimeout(ctx, DeadlineOf(c.route)-patience(c.route)+storeGrace)
	defer done()
	history := ticket.History{Start: c.start, AgentTool: c.agentTool(), Shape: c.shape()}
	if c.route.GetOptions().GetRecordPayloads() {
		history.Arguments = callrecord.Payload(c.arguments)
	}
	t, err := v.tickets.Open(opening, c.forBus(), history)
	if err != nil || !v.following.TryRLock() {
		return v.finish(&c, cancel(pending, bus.TimedOut.New()))
	}
	go v.follow(&c, t, pending, pending.Park(opening, t.String()))
	v.ticketed.WithLabelValues("slow").Inc()
	return runningReply(t)
}

func runningReply(t ticket.Ticket) bus.Reply {
	return bus.Reply{Result: result.Encode(stillRunning+t.String(), false)}
}

// follow records a call that has a ticket, and stores its reply, unless the runner does.
func (v *Invoker) follow(c *call, t ticket.Ticket, pending *bus.Pending, parked bool) {
	defer v.following.RUnlock()
	for waiting := true; waiting; {
		select {
		case <-pending.Done():
			waiting = false
		case <-time.After(ticket.Lifetime / 3):
			_ = v.tickets.Renew(v.stopping, c.owner(), t) // the store logs a failure, and there are two more tries
		}
	}
	reply := pending.Reply()
	if parked && reply.Cause != nil && v.stopping.Err() != nil {
		return // this process gave up on the call, but its runner has not
	}
	ctx, done := context.WithTimeout(context.Background(), parkTimeout)
	defer done()
	defer context.AfterFunc(v.stopping, func() { time.AfterFunc(lastParkTimeout, done) })()
	// Without the bucket the runner cannot take the record, so it is this process's.
	if mine, err := v.tickets.ClaimRecord(ctx, c.owner(), t); mine || err != nil {
		v.finish(c, reply)
	}
	if parked && reply.Cause == nil {
		_, _ = v.tickets.Collect(v.stopping, c.owner(), t, 0, time.Now().Add(runnerHeadStart)) // only waits
	}
	v.tickets.Finish(ctx, t, c.forBus(), reply)
}
