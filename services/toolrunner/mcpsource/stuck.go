package mcpsource

import (
	"context"
	"errors"
	"sync"

	"queqiao/pkg/mcpconn"
)

// A watched is a child's connection that tells a deadlock from a long call. A child that does one thing at a time
// is silent in both cases, so the call that silenced it has until its timeout. Later ones only wait behind it.
type watched struct {
	mcpconn.Requester
	// stop ends the child, and with it the requests that wait.
	stop func()

	mu      sync.Mutex // guards the fields below, which number requests in order from 1
	sent    uint64
	heard   uint64 // the last that was sent before the child's latest output
	expired uint64 // the first after heard that ran out of time, or 0
	waiting map[uint64]struct{}
}

// Request implements mcpconn.Requester.
func (w *watched) Request(ctx context.Context, req mcpconn.Request) ([]byte, error) {
	w.mu.Lock()
	w.sent++
	number := w.sent
	w.waiting[number] = struct{}{}
	w.mu.Unlock()

	result, err := w.Requester.Request(ctx, req)

	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waiting, number)
	if err != nil && errors.Is(err, context.DeadlineExceeded) && mayHaveRun(err) && number > w.heard && (w.expired == 0 || number < w.expired) {
		w.expired = number
	}
	return result, err
}

// hear notes that the child has written something.
func (w *watched) hear() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard, w.expired = w.sent, 0
}

// stuck reports whether the child was silent through a request's whole time and has been since,
// with no earlier request left that could keep it busy. w may be nil.
func (w *watched) stuck() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for number := range w.waiting {
		if number < w.expired {
			return false
		}
	}
	return w.expired != 0
}
