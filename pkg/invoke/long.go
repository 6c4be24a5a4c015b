package invoke

import (
	"context"
	"time"

	"queqiao/pkg/bus"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/ticket"
	"queqiao/pkg/toolset"
)

const (
	moreFollows = "\n\n[The result is cut here.] For the next part, call " + toolset.ResultTool + " with ticket="
	restIsLost  = "\n\n[The result is cut here, because it is too long.]"

	// storeGrace is how far past the deadline a struggling ticket store is waited for:
	// a late ticket is better than a lost result, and peers wait 5 s longer than the default deadline.
	storeGrace = 2 * time.Second
)

// fit returns the frame for a reply. Text over the limit is kept under the ticket that name gives.
func (v *Invoker) fit(ctx context.Context, c *call, to result.Recipient, reply bus.Reply, name func() ticket.Ticket) []byte {
	if frame := to.Quick(reply.Result); frame != nil {
		return frame
	}
	content := contentOf(reply)
	if frame := to.Whole(content); frame != nil {
		return frame
	}
	if c.route.GetOptions().GetDisableTickets() {
		return cutShort(to, content)
	}
	ctx, done := context.WithDeadline(ctx, c.start.Add(DeadlineOf(c.route)+storeGrace))
	defer done()
	t, text := name(), content.ForModel()
	if err := v.tickets.Keep(ctx, c.owner(), t, text); err != nil {
		return cutShort(to, content)
	}
	v.ticketed.WithLabelValues("long").Inc()
	return part(to, text, content.Failed, t)
}

// cutShort returns the frame for as much of content as fits, with no way to get the rest.
func cutShort(to result.Recipient, content result.Content) []byte {
	if frame := to.Whole(content); frame != nil {
		return frame
	}
	return to.Cut(content.ForModel(), content.Failed, func(int) string { return restIsLost })
}

// part returns the frame for the start of text, which t stands for.
func part(to result.Recipient, text []byte, failed bool, t ticket.Ticket) []byte {
	return to.Cut(text, failed, func(taken int) string { return moreFollows + t.Skip(taken).String() })
}

// collect answers queqiao_result.
func (v *Invoker) collect(ctx context.Context, c *call, to result.Recipient) []byte {
	t, err := ticket.Parse(string(jsonwalk.Text(jsonwalk.Get(c.arguments, "ticket"))))
	var held ticket.Held
	if err == nil {
		limited, done := context.WithDeadline(ctx, c.start.Add(DeadlineOf(c.route)+storeGrace))
		held, err = v.tickets.Collect(limited, c.owner(), t, to.Limit, c.start.Add(patience(c.route)))
		done()
	}
	if err != nil {
		return cutShort(to, contentOf(v.refuse(c, err)))
	}
	v.finish(c, bus.Reply{})
	switch {
	case held.Running:
		return v.fit(ctx, c, to, runningReply(t), ticket.New)
	case held.Text == nil:
		return v.fit(ctx, c, to, held.Reply, t.ForText)
	case !held.More:
		if frame := to.Whole(result.Words(held.Text, held.Failed)); frame != nil {
			return frame
		}
	}
	return part(to, held.Text, held.Failed, t)
}
