package registry_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/store"
)

var historyRecords = flag.Int("history-records", 5_000_000, "calls that BenchmarkHistoryReads stores")

func newIDs(n int) (ids []string) {
	for range n {
		ids = append(ids, store.NewID())
	}
	return ids
}

// BenchmarkHistoryWrites stores what is sent in half a second at 15,000 calls a second.
// Its time includes PostgreSQL's.
func BenchmarkHistoryWrites(b *testing.B) {
	const records = 7500
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n, " endpoints"), func(b *testing.B) {
			calls, endpoints, server := historyOf(b, registrytest.Start(b), 0), newIDs(n), store.NewID()
			var sent clusterv1.CallRecords
			for i := range records {
				sent.Records = append(sent.Records, &callRecord{
					TenantId: store.OperatorTenant, EndpointId: endpoints[i%n], ServerId: server, Tool: "echo",
					Outcome: v1.Outcome_OUTCOME_OK, StartUnixMicros: ago(0), QueuedMicros: 900, InServerMicros: 2000,
				})
			}
			wire := try(proto.Marshal(&sent)).ok(b)
			for b.Loop() {
				batch := try(store.Decode[clusterv1.CallRecords](wire)).ok(b)
				batch.BatchId = store.NewID()
				if err := calls.Store(b.Context(), batch); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/call")
		})
	}
}

// BenchmarkHistoryReads gives one tenant a month of calls by 200 endpoints to 20 tools. They are
// spread so evenly that nearly each has a chunk to itself, which is the worst case.
func BenchmarkHistoryReads(b *testing.B) {
	const month = 30 * 24 * time.Hour
	r, endpoints, servers := registrytest.Start(b), newIDs(200), newIDs(5)
	random, calls, start := rand.New(rand.NewPCG(1, 1)), historyOf(b, r, 0), time.Now().Add(-month)
	batch := &clusterv1.CallRecords{}
	for i := range *historyRecords {
		tool, outcome := random.IntN(20), v1.Outcome_OUTCOME_OK
		if roll := random.IntN(10_000); roll == 0 {
			outcome = v1.Outcome_OUTCOME_UNKNOWN
		} else if roll < 500 {
			outcome = v1.Outcome_OUTCOME_TOOL_ERROR
		}
		batch.Records = append(batch.Records, &callRecord{
			TenantId: store.OperatorTenant, EndpointId: endpoints[random.IntN(200)], ServerId: servers[tool%5], Tool: fmt.Sprint("tool", tool),
			Outcome: outcome, StartUnixMicros: start.Add(month / time.Duration(*historyRecords) * time.Duration(i)).UnixMicro(),
			QueuedMicros: random.Int64N(1000), InServerMicros: random.Int64N(1e6),
		})
		if len(batch.GetRecords()) == 50_000 || i == *historyRecords-1 {
			batch.BatchId = store.NewID()
			if err := calls.Store(b.Context(), batch); err != nil {
				b.Fatal(err)
			}
			batch = &clusterv1.CallRecords{}
		}
	}
	r.Exec(b, "VACUUM ANALYZE")

	client := v1.NewHistoryServiceClient(r.Operator(b).Conn)
	for _, f := range []struct {
		name   string
		filter *v1.CallFilter
	}{
		{"all", &v1.CallFilter{}},
		{"endpoint", &v1.CallFilter{EndpointId: endpoints[0]}},
		{"server", &v1.CallFilter{ServerId: servers[0]}},
		{"tool", &v1.CallFilter{Tool: "tool0"}},
		{"search", &v1.CallFilter{Search: "OOL1"}},
		{"search no match", &v1.CallFilter{ServerId: servers[1], Search: "tool0"}},
		{"rare outcome", &v1.CallFilter{Outcomes: []v1.Outcome{v1.Outcome_OUTCOME_UNKNOWN}}},
		{"endpoint tool errors", &v1.CallFilter{EndpointId: endpoints[0], Tool: "tool0", Outcomes: []v1.Outcome{2, 3, 4}}},
		{"no match", &v1.CallFilter{ServerId: servers[1], Tool: "tool0"}},
	} {
		b.Run(f.name+"/list", func(b *testing.B) {
			for b.Loop() {
				try(client.ListCalls(b.Context(), &v1.ListCallsRequest{Filter: f.filter})).ok(b)
			}
		})
		for _, span := range []time.Duration{3 * time.Hour, 72 * time.Hour, month} {
			for _, groupBy := range []string{"tool", "endpoint"} {
				req := &v1.GetCallStatsRequest{Filter: proto.CloneOf(f.filter), GroupBy: groupBy, TimeZone: "Asia/Shanghai"}
				b.Run(fmt.Sprintf("%s/%.0fh by %s", f.name, span.Hours(), groupBy), func(b *testing.B) {
					for b.Loop() {
						req.Filter.StartTime = timestamppb.New(time.Now().Add(-span))
						try(client.GetCallStats(b.Context(), req)).ok(b)
					}
				})
			}
		}
	}
}
