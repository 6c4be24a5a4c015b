package ticket

import (
	"bytes"
	"log/slog"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/invoke/result"
)

var (
	kitchen = Owner{TenantID: "acme", EndpointID: "kitchen"}
	hall    = Owner{TenantID: "acme", EndpointID: "hall"}
)

func newStore(t *testing.T, server *natstest.Server) *Store {
	b, err := bus.New(bus.Config{Conn: server.Connect(t)})
	must(t, err)
	return NewStore(b, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func callOf(owner Owner, deadline time.Duration) bus.Call {
	return bus.Call{TenantID: owner.TenantID, EndpointID: owner.EndpointID, Deadline: time.Now().Add(deadline)}
}

func TestParseForgivesWhatModelsAdd(t *testing.T) {
	want := New().Skip(8123)
	for _, text := range []string{want.String(), " ticket=" + strings.ToLower(want.String()) + "。", "<" + want.String() + ">"} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("Parse(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "short", New().String() + "-1", New().String() + "123456789012345678901"} {
		if _, err := Parse(text); !Unknown.Is(err) {
			t.Errorf("Parse(%q): %v", text, err)
		}
	}
}

func TestTextIsReadAnywhereByItsEndpointOnly(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	writer, reader := newStore(t, server), newStore(t, server)
	text, id := bytes.Repeat([]byte("鹊桥secret"), 10_000), New()
	must(t, writer.Keep(t.Context(), kitchen, id, text))

	for _, offset := range []int{0, 0, 12 * (chunkBytes / 12), len(text) - 1} {
		held, err := reader.Collect(t.Context(), kitchen, id.Skip(offset), 40_000, time.Now())
		if end := min(offset+40_000, len(text)); err != nil || !bytes.Equal(held.Text, text[offset:end]) || held.More != (end < len(text)) {
			t.Errorf("at %d: %d bytes, more=%v, %v", offset, len(held.Text), held.More, err)
		}
	}
	for name, c := range map[string]struct {
		owner  Owner
		ticket Ticket
	}{"another endpoint": {hall, id}, "another ticket": {kitchen, New()}, "past the end": {kitchen, id.Skip(len(text))}, "inside a character": {kitchen, id.Skip(1)}} {
		if _, err := reader.Collect(t.Context(), c.owner, c.ticket, 100, time.Now()); !Unknown.Is(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheBucketExpiresAndShowsNothing(t *testing.T) {
	t.Parallel()
	s, id := newStore(t, natstest.NewServer(t)), New()
	must(t, s.Keep(t.Context(), kitchen, id, []byte("private speech")))

	status, err := s.bucket.Status(t.Context())
	must(t, err)
	keys, err := s.bucket.Keys(t.Context())
	must(t, err)
	if status.TTL() != Lifetime || len(keys) != 3 {
		t.Errorf("entries last %v; keys are %q", status.TTL(), keys)
	}
	for _, key := range keys {
		entry, err := s.bucket.Get(t.Context(), key)
		must(t, err)
		if stored := key + string(entry.Value()); strings.Contains(stored, "private") || strings.Contains(stored, id.String()) {
			t.Errorf("the bucket shows %q", stored)
		}
	}
}

func TestCollectWaitsForTheFirstReply(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	gateway, runner, call := newStore(t, server), newStore(t, server), callOf(kitchen, time.Hour)
	id, err := gateway.Open(t.Context(), call, History{})
	must(t, err)
	must(t, gateway.Renew(t.Context(), kitchen, id))
	if held, err := gateway.Collect(t.Context(), kitchen, id, 100, time.Now().Add(20*time.Millisecond)); err != nil || !held.Running {
		t.Fatalf("before the reply: %+v, %v", held, err)
	}

	largest := bytes.Repeat([]byte("r"), 1<<20)
	var parking sync.WaitGroup
	defer parking.Wait()
	for _, s := range []*Store{gateway, runner} {
		parking.Go(func() { s.Finish(t.Context(), id, call, bus.Reply{Result: largest}) })
	}
	for range 2 {
		held, err := gateway.Collect(t.Context(), kitchen, id, 100, time.Now().Add(time.Minute))
		if err != nil || !bytes.Equal(held.Reply.Result, largest) {
			t.Fatalf("got %d bytes, %v, %v", len(held.Reply.Result), held.Reply.Cause, err)
		}
		gateway.Finish(t.Context(), id, call, bus.Reply{Cause: bus.TimedOut.New().Cause})
		must(t, gateway.Renew(t.Context(), kitchen, id))
	}
}

func TestASlowLongResultIsReadInPartsAtOnce(t *testing.T) {
	t.Parallel()
	s, call := newStore(t, natstest.NewServer(t)), callOf(kitchen, time.Hour)
	call.WholeUpTo = bus.SmallResultBytes
	id, err := s.Open(t.Context(), call, History{})
	must(t, err)
	s.Finish(t.Context(), id, call, bus.Reply{Result: result.Encode(strings.Repeat("x", result.MaxTextBytes-1)+"y", true)})
	const lead = "The tool failed: "
	for _, c := range []struct {
		offset, size int
		want         Held
	}{
		{0, 0, Held{More: true, Failed: true}},
		{0, len(lead) + 1, Held{Text: []byte(lead + "x"), More: true, Failed: true}},
		{len(lead) + result.MaxTextBytes - 2, 100, Held{Text: []byte("xy")}},
	} {
		held, err := s.Collect(t.Context(), kitchen, id.Skip(c.offset), c.size, time.Now())
		if err != nil || !reflect.DeepEqual(held, c.want) {
			t.Errorf("at %d: got %.100v, %v", c.offset, held, err)
		}
	}
}

func TestAnAbandonedCallHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	s := newStore(t, natstest.NewServer(t))
	id, err := s.Open(t.Context(), callOf(kitchen, -2*overdueAfter), History{})
	must(t, err)
	if held, err := s.Collect(t.Context(), kitchen, id, 100, time.Now()); held.Reply.Cause.GetCode() != bus.OutcomeUnknown.Code {
		t.Errorf("got %+v, %v", held, err)
	}
}

func TestATenantIsBoundedAcrossTheCluster(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	stores, megabyte := []*Store{newStore(t, server), newStore(t, server)}, make([]byte, 1<<20-entryBytes)
	const fit = tenantBytes >> 20
	var kept atomic.Int32
	for range fit/2 + 1 {
		var pair sync.WaitGroup
		for _, s := range stores {
			pair.Go(func() {
				if err := s.Keep(t.Context(), kitchen, New(), megabyte); err == nil {
					kept.Add(1)
				} else if !Full.Is(err) {
					t.Error(err)
				}
			})
		}
		pair.Wait()
	}
	if kept.Load() != fit {
		t.Errorf("%d MiB were kept, want %d", kept.Load(), fit)
	}

	s, call := stores[0], callOf(hall, time.Hour)
	must(t, s.Keep(t.Context(), Owner{TenantID: "other", EndpointID: "e"}, New(), megabyte))
	_, err := s.IssueCode(t.Context(), hall, "still possible")
	must(t, err)
	id, err := s.Open(t.Context(), call, History{})
	must(t, err)
	s.Finish(t.Context(), id, call, bus.Reply{Result: megabyte})
	if held, err := s.Collect(t.Context(), hall, id, 100, time.Now()); held.Reply.Cause.GetCode() != notKept.Code {
		t.Errorf("a reply past the bound: %v, %v", held.Reply.Cause, err)
	}
}

func TestGreedyTenantsLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	s := newStore(t, natstest.NewServer(t))
	_, err := s.IssueCode(t.Context(), hall, "declares the bucket")
	must(t, err)
	stream, err := s.bus.JetStream().Stream(t.Context(), bus.Tickets.Name())
	must(t, err)
	small := stream.CachedInfo().Config
	small.MaxBytes = 16 << 20
	_, err = s.bus.JetStream().UpdateStream(t.Context(), small)
	must(t, err)

	text := make([]byte, 128<<10)
	fill := func(name string) (kept int) {
		for ; ; kept++ {
			if err := s.Keep(t.Context(), Owner{TenantID: name, EndpointID: name, Trusted: true}, New(), text); Full.Is(err) {
				return kept
			} else if err != nil {
				t.Fatalf("after %d texts of tenant %s: %v", kept, name, err)
			}
		}
	}
	if a, b, c, d := fill("a"), fill("b"), fill("c"), fill("d"); a < 50 || b > a/2+1 || c > b/2+1 || d == 0 {
		t.Errorf("four tenants kept %d, %d, %d and %d texts; want each about half of the one before", a, b, c, d)
	}
	for i := range 20 {
		fill(strconv.Itoa(i))
	}
	for _, owner := range []Owner{hall, {TenantID: "a", EndpointID: "a"}} {
		_, err = s.IssueCode(t.Context(), owner, "still possible")
		must(t, err)
	}
}

func TestCallsThatTurnSlowTogetherShareLedgerWrites(t *testing.T) {
	t.Parallel()
	s := newStore(t, natstest.NewServer(t))
	const calls = 500
	var opening sync.WaitGroup
	for range calls {
		opening.Go(func() {
			if _, err := s.Open(t.Context(), callOf(kitchen, time.Hour), History{}); err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	stream, err := s.bus.JetStream().Stream(t.Context(), bus.Tickets.Name())
	must(t, err)
	if ledgerWrites := stream.CachedInfo().State.LastSeq - calls; ledgerWrites > calls/2 {
		t.Errorf("%d tickets took %d writes to the ledger", calls, ledgerWrites)
	}
}

func TestLedgerForgetsWhatHasExpired(t *testing.T) {
	now, l := time.Now(), ledger{}
	if !l.add(now, 10, 10) || (ledger{now.Unix() / 60: 10}).add(now.Add(Lifetime), 1, 10) || !l.add(now.Add(Lifetime+2*time.Minute), 10, 10) {
		t.Errorf("ledger is %v", l)
	}
}

func TestACodeIsRedeemedOnceForItsOwnAction(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	stores := []*Store{newStore(t, server), newStore(t, server)}
	code, err := stores[0].IssueCode(t.Context(), kitchen, "delete a")
	must(t, err)
	if !BadCode.Is(stores[0].RedeemCode(t.Context(), hall, "delete a", code)) || !BadCode.Is(stores[0].RedeemCode(t.Context(), kitchen, "delete b", code)) {
		t.Error("the code served another endpoint or action")
	}
	var redeemed atomic.Int32
	var racers sync.WaitGroup
	for i := range 16 {
		racers.Go(func() {
			if err := stores[i%2].RedeemCode(t.Context(), kitchen, "delete a", strings.ToLower(code)); err == nil {
				redeemed.Add(1)
			} else if !BadCode.Is(err) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); redeemed.Load() != 1 {
		t.Errorf("the code was redeemed %d times", redeemed.Load())
	}
}

func TestTheBucketReturnsAfterNATSRestartsEmpty(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	s, id := newStore(t, server), New()
	must(t, s.Keep(t.Context(), kitchen, id, []byte("lost")))
	back := make(chan struct{})
	s.bus.Conn().SetReconnectHandler(func(*nats.Conn) { close(back) })
	server.Restart(t)
	<-back

	if _, err := s.Collect(t.Context(), kitchen, id, 100, time.Now()); cause.Of(err).GetCode() != Unknown.Code {
		t.Errorf("a lost ticket: %v", err)
	}
	must(t, s.Keep(t.Context(), kitchen, id, []byte("new")))
}
