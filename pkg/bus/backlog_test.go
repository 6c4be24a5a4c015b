package bus

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"queqiao/internal/natstest"
	"queqiao/pkg/backoff"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

// fillQueue declares q and publishes to it until NATS refuses, which must be at 128 MiB.
func fillQueue(t *testing.T, b *Bus, q queue, subject string) jetstream.Stream {
	t.Helper()
	const size, fit = 1_000_000, 128 << 20 / 1_000_000
	eventually(t, func() bool { _, err := b.declare(t.Context(), q); return err == nil })
	ctx, message := patient(t), make([]byte, size)
	for taken := 0; taken <= fit; taken++ {
		_, err := b.js.Publish(ctx, subject, message)
		if full, _ := errors.AsType[*jetstream.APIError](err); taken < fit && err != nil ||
			taken == fit && (full == nil || !strings.Contains(full.Description, "maximum bytes")) {
			t.Fatalf("after %d messages: %v", taken, err)
		}
	}
	stream, err := b.js.Stream(ctx, q.stream.Name())
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// eventually repeats a step that has a short timeout of its own, which a busy machine can miss.
func eventually(t *testing.T, step func() bool) {
	t.Helper()
	for ctx := patient(t); !step(); {
		if !backoff.Sleep(ctx, 10*time.Millisecond) {
			t.Fatal("the step never succeeded")
		}
	}
}

func TestACallThatFindsTheQueueFullEndsUnrunAfter15Seconds(t *testing.T) {
	b, q := newBus(t, natstest.NewServer(t)), callQueue(DefaultPool)
	q.stream.config.MaxAge = 0 // a slow machine could not fill it faster than it empties
	stream := fillQueue(t, b, q, callPrefix+DefaultPool+".other.other")
	before := stream.CachedInfo().State.Msgs

	caller := b.NewCaller()
	p := caller.Start(t.Context(), newCall(strings.Repeat("1", 1_000_000)))
	if info, err := stream.Info(patient(t)); err != nil || info.State.Msgs != before {
		t.Fatalf("the full queue became %+v, %v", info, err)
	}
	endedAfter := func(waited time.Duration) bool {
		p.begun = time.Now().Add(-waited)
		caller.sweep()
		return caller.InFlight() == 0
	}
	if endedAfter(14*time.Second) && time.Since(p.begun) < 15*time.Second {
		t.Error("the call was given up early")
	}
	if !endedAfter(15*time.Second + time.Millisecond) {
		t.Fatal("the call waits on")
	}
	wantCause(t, p.Reply(), NotStarted, false)
}

func TestRecordsThatFindTheirStreamFullWaitInTheOutbox(t *testing.T) {
	b := newBus(t, natstest.NewServer(t))
	stream := fillQueue(t, b, callRecords.queue(), eventPrefix+callRecords.name)
	outbox := b.CallRecordOutbox()
	outbox.Add(&clusterv1.CallRecord{Result: make([]byte, 1_000_000)})
	if outbox.sendAll(t.Context()) {
		t.Fatal("the full stream took a record")
	}
	if err := stream.Purge(patient(t)); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return outbox.sendAll(t.Context()) })
	if info, err := stream.Info(patient(t)); err != nil || info.State.Msgs != 1 {
		t.Errorf("once it had room, the stream became %+v, %v", info, err)
	}
}
