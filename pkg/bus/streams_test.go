package bus

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"queqiao/internal/natstest"
)

func TestAStreamIsKeptAsItShouldBe(t *testing.T) {
	t.Parallel()
	b, err := New(Config{Conn: natstest.NewServer(t).Connect(t), Streams: []Stream{Tickets}})
	if err != nil {
		t.Fatal(err)
	}
	if b.Ready() == nil {
		t.Error("it is ready before it has looked")
	}
	background(t, b.KeepStreams)
	asItShouldBe := func() bool {
		stream, err := b.js.Stream(t.Context(), Tickets.Name())
		return err == nil && !stream.CachedInfo().Config.AllowDirect && !stream.CachedInfo().Config.AllowRollup && b.Ready() == nil
	}
	eventually(t, asItShouldBe)

	if err := b.js.DeleteStream(t.Context(), Tickets.Name()); err != nil {
		t.Fatal(err)
	}
	eventually(t, asItShouldBe)

	// The client's own kind of bucket, which an older role declares during an upgrade.
	if _, err := b.js.UpdateKeyValue(t.Context(), jetstream.KeyValueConfig{
		Bucket: "qq_tickets", TTL: TicketLifetime, MaxBytes: Tickets.config.MaxBytes, Storage: jetstream.MemoryStorage,
	}); err != nil {
		t.Fatal(err)
	}
	eventually(t, asItShouldBe)
}

func TestAStreamWorksWithMostOfItsCopiesAndGrowsWhenItCan(t *testing.T) {
	t.Parallel()
	conn := natstest.NewCluster(t)[0].Conn
	keep := func(s Stream, replicas int) *Bus {
		b, err := New(Config{Conn: conn, Replicas: replicas, Streams: []Stream{s}})
		if err != nil {
			t.Fatal(err)
		}
		background(t, b.KeepStreams)
		return b
	}
	awaitThreeCopies := func(b *Bus, s Stream) (config jetstream.StreamConfig) {
		eventually(t, func() bool {
			_, checked := b.check(t.Context(), s)
			stream, err := b.js.Stream(t.Context(), s.Name())
			if err == nil {
				config = stream.CachedInfo().Config
			}
			return checked == nil && config.Replicas == 3 && b.Ready() == nil
		})
		return config
	}
	awaitThreeCopies(keep(Calls, 5), Calls)

	b := keep(Leases, 3)
	config := awaitThreeCopies(b, Leases)
	config.Replicas = 2
	if _, err := b.js.UpdateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	awaitThreeCopies(b, Leases)
}

func TestOnlyALastingTroubleMakesARoleUnready(t *testing.T) {
	troubles := troubles{byName: map[string]trouble{}}
	troubles.note("s", errNoLeader)
	if err := troubles.lasting(); err != nil {
		t.Errorf("at once: %v", err)
	}
	troubles.byName["s"] = trouble{errors.New("earlier"), time.Now().Add(-2 * unreadyAfter)}
	if troubles.note("s", errNoLeader); !errors.Is(troubles.lasting(), errNoLeader) {
		t.Errorf("later: %v", troubles.lasting())
	}
	if troubles.note("s", nil); troubles.lasting() != nil {
		t.Errorf("once it works: %v", troubles.lasting())
	}
}

// leaderlessJetStream shows every stream without a leader. Each look may have another role replace the stream.
type leaderlessJetStream struct {
	jetstream.JetStream
	created time.Time
	onLook  func()
	deleted func()
}

type leaderlessStream struct {
	jetstream.Stream
	created time.Time
}

func (s leaderlessStream) CachedInfo() *jetstream.StreamInfo {
	return &jetstream.StreamInfo{Created: s.created, Cluster: &jetstream.ClusterInfo{}}
}

func (js *leaderlessJetStream) Stream(context.Context, string) (jetstream.Stream, error) {
	defer js.onLook()
	return leaderlessStream{created: js.created}, nil
}

func (js *leaderlessJetStream) AccountInfo(context.Context) (*jetstream.AccountInfo, error) {
	return &jetstream.AccountInfo{}, nil
}

func (js *leaderlessJetStream) DeleteStream(context.Context, string) error {
	js.deleted()
	return nil
}

func TestAStreamThatAnotherRoleHasJustMadeIsNotDeleted(t *testing.T) {
	t.Parallel()
	conn := natstest.NewServer(t).Connect(t)
	for replacedAfter := range 10 { // looks: any but the one that ends the patience
		b, err := New(Config{Conn: conn})
		if err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			js, looks, age := &leaderlessJetStream{created: time.Now()}, 0, time.Duration(-1)
			js.onLook = func() {
				if looks++; looks == replacedAfter {
					js.created = time.Now()
				}
			}
			js.deleted = func() {
				age = time.Since(js.created)
				stop()
			}
			b.js = js
			if err := b.keep(ctx, Calls); err != nil || age < Calls.patience {
				t.Errorf("replaced after look %d: deleted at the age of %v, error %v", replacedAfter, age, err)
			}
		})
	}
}
