package source

import (
	"context"
	"io"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/netguard"
)

// maxTenantBytes holds four of the largest API documents or replies, and maxTrustedBytes sixteen.
const maxTenantBytes, maxTrustedBytes = 128 << 20, 512 << 20

// TooMuchAtOnce ends a reply that would take its tenant past maxTenantBytes.
var TooMuchAtOnce = &cause.Kind{
	Code: "too_much_at_once",
	EN:   "This account's servers are sending more than %d MiB at once, so the reply was dropped.",
	ZH:   "此账户的服务同时发来的数据超过了 %d MiB，该响应已被丢弃。",
}

// Limits bound the memory that each tenant takes in one toolrunner. Each reply has its own limit,
// but thousands can stall just short of it. The zero value is ready.
type Limits struct {
	bytes   limit.Counter
	parsing limit.Queue
}

// NewHold returns a Caller's Memory, which must be closed. A trusted tenant's replies are not counted.
func (l *Limits) NewHold(spec *clusterv1.Spec) *limit.Hold {
	if l == nil || spec.GetTrusted() {
		return nil
	}
	return l.bytes.Hold(spec.GetTenantId(), limit.Cap{PerKey: maxTenantBytes})
}

// HoldResult counts a result that waits to be fetched, until ctx ends. It reports false if that does not fit.
func (l *Limits) HoldResult(ctx context.Context, spec *clusterv1.Spec, bytes int) bool {
	most := maxTenantBytes
	if spec.GetTrusted() {
		most = maxTrustedBytes
	}
	return l.bytes.TakeUntil(ctx, spec.GetTenantId(), bytes, limit.Cap{PerKey: most})
}

// NewHold is Limits.NewHold for work that a source starts by itself.
func (c *Client) NewHold() *limit.Hold { return c.Limits.NewHold(c.spec) }

// WaitToParse lets an ordinary tenant parse one document at a time, since a tree can be a hundred times its text.
func (c *Client) WaitToParse(ctx context.Context) (done func(), err error) {
	if c.Limits == nil || c.spec.GetTrusted() {
		return func() {}, nil
	}
	if done, err = c.Limits.parsing.Wait(ctx, c.spec.GetTenantId(), 1); err != nil {
		return nil, netguard.TimedOut.New()
	}
	return done, nil
}

// counted returns a body that counts in the caller's memory. One that has no caller, such as
// a session's handshake or stream, counts until it is closed or until MessageRead.
func (c *Client) counted(body io.ReadCloser) io.ReadCloser {
	if c.caller.Memory != nil {
		return &countedBody{ReadCloser: body, memory: c.caller.Memory}
	}
	if own := c.NewHold(); own != nil {
		return &countedBody{ReadCloser: body, memory: own, ownsMemory: true}
	}
	return body
}

type countedBody struct {
	io.ReadCloser
	memory     *limit.Hold
	ownsMemory bool
	read       int
}

func (b *countedBody) Read(p []byte) (int, error) {
	const step = 32 << 10 // Go fills all of p from one long chunk, and what it holds while that stalls is not counted
	n, err := b.ReadCloser.Read(p[:min(len(p), step)])
	if !b.memory.Add(n) {
		return 0, TooMuchAtOnce.New(maxTenantBytes >> 20)
	}
	b.read += n
	return n, err
}

func (b *countedBody) Close() error {
	if b.ownsMemory {
		b.memory.Close()
	}
	return b.ReadCloser.Close()
}

// MessageRead stops counting what has been read of a session's stream, which may last for days.
func MessageRead(stream io.Reader) {
	if b, ok := stream.(*countedBody); ok && b.ownsMemory {
		b.memory.Add(-b.read)
		b.read = 0
	}
}
