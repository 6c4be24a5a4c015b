// Package gopool runs functions on goroutines that have run others. A new goroutine would spend
// a tenth of a fast call on growing its stack.
package gopool

import (
	"sync"
	"time"
)

// idleFor is the longest that a goroutine waits for more work.
const idleFor = 2 * time.Second

// A Pool has no bound on its goroutines, and none are left soon after its last work.
type Pool struct {
	idle chan func() // nil tells the receiver to end

	mu      sync.Mutex
	workers int // while there are any, dismissIdle is due
}

// NewPool returns an empty Pool.
func NewPool() *Pool { return &Pool{idle: make(chan func())} }

// Go is like the go statement.
func (p *Pool) Go(f func()) {
	if p.handToIdle(f) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.workers++; p.workers == 1 {
		time.AfterFunc(idleFor, p.dismissIdle)
	}
	go p.work(f)
}

func (p *Pool) work(f func()) {
	for ; f != nil; f = <-p.idle {
		f()
	}
}

// handToIdle reports whether an idle goroutine took f.
func (p *Pool) handToIdle(f func()) bool {
	select {
	case p.idle <- f:
		return true
	default:
		return false
	}
}

func (p *Pool) dismissIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.handToIdle(nil) {
		p.workers--
	}
	if p.workers > 0 {
		time.AfterFunc(idleFor, p.dismissIdle)
	}
}
