package bus

import (
	"errors"
	"testing"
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
