// Package intake bounds the memory that requests, or large results, take up in one role, however many there are.
//
// A request is charged for bytes as they arrive, so a slow sender holds only what it has sent.
// Each may have FreeBytes with no question asked, and so nobody can crowd out ordinary requests.
// More is for known senders alone, each of whom may hold at most as much as is still free.
package intake

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

const (
	// FreeBytes holds any request but an upload, and is about what a connection costs anyway.
	FreeBytes = 64 << 10
	// PartBytes is what to charge for one value of a list or message, which decoding makes of two bytes.
	PartBytes = 128
	// budgetBytes lets one sender upload two of the largest documents at once, and a second sender one.
	budgetBytes = 192 << 20
)

var (
	// Busy refuses a request that would fit once others have ended.
	Busy = &cause.Kind{
		Code: "uploads_busy", Status: codes.ResourceExhausted,
		EN: "Too many large requests are under way. Try again shortly.",
		ZH: "正在处理的大请求过多，请稍后重试。",
	}
	// TooLarge refuses one that never would.
	TooLarge = &cause.Kind{
		Code: "request_too_complex", Status: codes.InvalidArgument,
		EN: "The request would take over %d MiB to decode. Split it into smaller ones.",
		ZH: "解析此请求需要超过 %d MiB 的内存，请拆分成多个较小的请求。",
	}
)

// A Budget is what all senders share. The zero value is ready.
type Budget struct {
	mu    sync.Mutex
	total int
	held  map[string]int // by sender
}

// adjust changes what a sender holds by n, unless that would be more than it leaves free.
// So each greedy sender takes half of what remains, and some always remains.
func (b *Budget) adjust(sender string, n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > 0 && b.held[sender]+n > budgetBytes-b.total-n {
		return false
	}
	if b.held == nil {
		b.held = map[string]int{}
	}
	b.total += n
	if b.held[sender] += n; b.held[sender] == 0 {
		delete(b.held, sender)
	}
	return true
}

// Hold charges a sender for n bytes until ctx ends. It reports false, and charges none, if they do not fit.
func (b *Budget) Hold(ctx context.Context, sender string, n int) bool {
	if n <= FreeBytes {
		return true
	}
	tab := b.Tab(sender)
	if tab.Add(n) != nil {
		return false
	}
	context.AfterFunc(ctx, tab.Clear)
	return true
}

// A Tab is what one request, or one connection, holds. One goroutine at a time may use it.
type Tab struct {
	Budget *Budget
	// Identify names the sender, or says why it is not known. It is called once FreeBytes are passed.
	Identify func() (string, error)

	sender *string
	bytes  int
}

// Tab returns an empty tab for a sender who is known already.
func (b *Budget) Tab(sender string) *Tab { return &Tab{Budget: b, sender: &sender} }

// Add charges n more bytes, or fails and charges none.
func (t *Tab) Add(n int) error {
	owed := charged(t.bytes+n) - charged(t.bytes)
	if owed > 0 && t.sender == nil {
		sender, err := t.Identify()
		if err != nil {
			return err
		}
		t.sender = &sender
	}
	switch {
	case charged(t.bytes+n) > budgetBytes/2:
		return TooLarge.New(budgetBytes / 2 >> 20)
	case owed != 0 && !t.Budget.adjust(*t.sender, owed):
		return Busy.New()
	}
	t.bytes += n
	return nil
}

// Release gives back up to n bytes.
func (t *Tab) Release(n int) { _ = t.Add(-min(n, t.bytes)) } // only an increase can fail

// Clear gives back everything.
func (t *Tab) Clear() { t.Release(t.bytes) }

func charged(bytes int) int { return max(0, bytes-FreeBytes) }
