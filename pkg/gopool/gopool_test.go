package gopool

import (
	"testing"
	"testing/synctest"
	"time"
)

// The bubble itself fails the test if a goroutine is left.
func TestGoroutinesAreReusedAndThenEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool()
		ran := make(chan struct{}, 1)
		for range 5 {
			p.Go(func() { ran <- struct{}{} })
			<-ran
			synctest.Wait()
		}
		if p.workers != 1 {
			t.Errorf("%d goroutines for one function at a time", p.workers)
		}

		p.Go(func() { time.Sleep(5 * idleFor) })
		p.Go(func() { ran <- struct{}{} })
		<-ran // not held up by the slow one
		time.Sleep(7 * idleFor)
	})
}
