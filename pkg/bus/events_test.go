package bus

import (
	"context"
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"queqiao/internal/natstest"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestEventsWaitForTheRegistryAndItsDatabase(t *testing.T) {
	t.Parallel()
	const records = 30
	b := newBus(t, natstest.NewServer(t))
	outbox := b.CallRecordOutbox()
	for i := range records {
		outbox.Add(&clusterv1.CallRecord{QueuedMicros: int64(i), Result: make([]byte, 100<<10)})
	}
	background(t, outbox.Run)

	stored := make(chan int64, records)
	refused := map[string]bool{}
	background(t, func(ctx context.Context) error {
		return b.ConsumeCallRecords(ctx, func(_ context.Context, batches ...*clusterv1.CallRecords) error {
			if id := batches[0].GetBatchId(); len(batches) > 1 || !refused[id] {
				refused[id] = len(batches) == 1
				return errors.New("the database is down")
			}
			for _, record := range batches[0].GetRecords() {
				stored <- record.GetQueuedMicros()
			}
			return nil
		})
	})
	seen := map[int64]bool{}
	for range records {
		seen[receive(t, stored)] = true
	}
	if len(seen) != records {
		t.Errorf("stored %d distinct records, want %d", len(seen), records)
	}
}

func TestStoppingRegistryStoresTheCallsThatWait(t *testing.T) {
	t.Parallel()
	const records = 2 * maxGroup
	b := newBus(t, natstest.NewServer(t))
	eventually(t, func() bool { _, err := b.declare(t.Context(), callRecords.queue()); return err == nil })
	outbox := b.CallRecordOutbox()
	for range records {
		outbox.Add(&clusterv1.CallRecord{})
		eventually(t, func() bool { return outbox.sendAll(t.Context()) })
	}
	stopped, stop := context.WithCancel(t.Context())
	defer stop()
	stored, unhurried := 0, callRecords
	unhurried.lastStore *= 20 // for a slow machine
	err := consumeTopic(stopped, b, unhurried, func(ctx context.Context, batches ...*clusterv1.CallRecords) error {
		stop()
		stored += len(batches)
		return ctx.Err()
	})
	if err != nil || stored != records {
		t.Errorf("stored %d of %d batches: %v", stored, records, err)
	}
}

func TestFullOutboxCountsWhatItDrops(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	b := &Bus{metrics: newMetrics(registry)}
	outbox := b.CallRecordOutbox()
	const size, extra = 1_000_000, 5
	for range maxOutboxBytes/size + extra {
		outbox.Add(&clusterv1.CallRecord{Result: make([]byte, size)})
	}
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var dropped float64
	for _, family := range families {
		if family.GetName() == "queqiao_events_dropped_total" {
			dropped = family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	if dropped != extra {
		t.Errorf("dropped = %v, want %d", dropped, extra)
	}
}

func TestDiscoverReturnsAfterTheJob(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	discovered := make(chan string, 1)
	startWorker(t, newBus(t, server), Worker{Discover: func(_ context.Context, serverID string) { discovered <- serverID }})
	if err := newBus(t, server).Discover(t.Context(), DefaultPool, "server"); err != nil {
		t.Fatal(err)
	}
	if len(discovered) != 1 || <-discovered != "server" {
		t.Error("Discover returned before the job had run")
	}
}

func TestNodesAnnounceThemselves(t *testing.T) {
	t.Parallel()
	b := newBus(t, natstest.NewServer(t))
	background(t, func(ctx context.Context) error {
		return b.Announce(ctx, func() *v1.Node { return &v1.Node{Role: "gateway", Sockets: 3} })
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var nodes []*v1.Node
	for len(nodes) == 0 {
		var err error
		if nodes, err = b.Nodes(ctx); err != nil {
			t.Fatal(err)
		}
	}
	if len(nodes) != 1 || nodes[0].GetId() != b.ID() || nodes[0].GetSockets() != 3 {
		t.Errorf("nodes = %v", nodes)
	}
}
