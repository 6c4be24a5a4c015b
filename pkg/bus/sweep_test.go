package bus

import (
	"slices"
	"testing"
	"time"

	"queqiao/internal/natstest"
)

func TestOnlyCallsThatAMovingQueueHasPassedAreRepeated(t *testing.T) {
	t.Parallel()
	caller := newBus(t, natstest.NewServer(t)).NewCaller()
	var calls []*Pending
	for i := range 4 {
		p := caller.Start(t.Context(), newCall("1"))
		p.begun = p.begun.Add(time.Duration(i-10) * time.Second)
		p.sent, calls = p.begun, append(calls, p)
	}
	claim := func(runner string, p *Pending) { caller.grant(signal{From: runner, Claim: 1, Calls: []uint64{p.id}}) }
	repeated := func() (numbers []int) {
		for _, p := range calls {
			p.sent = p.begun
		}
		caller.sweep()
		for i, p := range calls {
			if p.sent != p.begun {
				numbers = append(numbers, i)
			}
		}
		return numbers
	}

	claim(newRunnerID(DefaultPool), calls[1])
	moving := caller.queues[DefaultPool]
	moving.claimed = moving.claimed.Add(time.Hour) // however slowly this test runs
	caller.queues[DefaultPool] = moving
	if waited := caller.QueueTime(DefaultPool) - time.Hour; waited < 9*time.Second || waited > time.Hour {
		t.Errorf("the queue time is %v, for a call that had waited 9 s", waited)
	}
	if got := repeated(); !slices.Equal(got, []int{0}) {
		t.Errorf("while the queue moves, the repeated calls are %v, want only the one that was passed", got)
	}

	caller.queues[DefaultPool] = progress{claimed: time.Now().Add(-2 * republishAfter), reached: calls[1].begun}
	claim(newRunnerID("another"), calls[1])
	if waited := caller.QueueTime(DefaultPool); waited != 0 {
		t.Errorf("the queue time is %v, with no recent claim", waited)
	}
	if got := repeated(); !slices.Equal(got, []int{0, 2, 3}) {
		t.Errorf("once it stands still, the repeated calls are %v, want all that are unclaimed", got)
	}
}
