package registry_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/history"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
)

type callRecord = clusterv1.CallRecord

func ago(d time.Duration) int64 { return time.Now().Add(-d).UnixMicro() }

// storeOf returns a registry's database, as another replica would have it.
func storeOf(t testing.TB, r *registrytest.Registry) *store.Store {
	return store.New(r.DB, try(secret.NewBox(r.Config(t).SecretKey)).ok(t))
}

func historyOf(t testing.TB, r *registrytest.Registry, retention time.Duration) *history.Service {
	return history.New(storeOf(t, r), r.Bus(t), retention)
}

// recordCalls delivers one batch a number of times.
func recordCalls(t testing.TB, r *registrytest.Registry, deliveries int, records ...*callRecord) {
	t.Helper()
	batch, calls := &clusterv1.CallRecords{BatchId: store.NewID(), Records: records}, historyOf(t, r, 0)
	for range deliveries {
		if err := calls.Store(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
}

// listCalls returns every page.
func listCalls(t testing.TB, tenant *registrytest.Tenant, filter *v1.CallFilter, pageSize int32) (calls []*v1.Call) {
	t.Helper()
	for req := (&v1.ListCallsRequest{Filter: filter, PageSize: pageSize}); ; {
		resp := try(v1.NewHistoryServiceClient(tenant.Conn).ListCalls(t.Context(), req)).ok(t)
		calls = append(calls, resp.GetCalls()...)
		if req.PageToken = resp.GetNextPageToken(); req.GetPageToken() == "" {
			return calls
		}
	}
}

func callStats(t testing.TB, tenant *registrytest.Tenant, filter *v1.CallFilter, groupBy string) *v1.CallStats {
	t.Helper()
	return try(v1.NewHistoryServiceClient(tenant.Conn).GetCallStats(t.Context(), &v1.GetCallStatsRequest{Filter: filter, GroupBy: groupBy})).ok(t)
}

func passes(f *v1.CallFilter, r *callRecord) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return is(f.GetEndpointId(), r.GetEndpointId()) && is(f.GetServerId(), r.GetServerId()) && is(f.GetTool(), r.GetTool()) &&
		(len(f.GetOutcomes()) == 0 || slices.Contains(f.GetOutcomes(), r.GetOutcome())) &&
		r.GetStartUnixMicros() >= f.GetStartTime().AsTime().UnixMicro() && r.GetStartUnixMicros() < f.GetEndTime().AsTime().UnixMicro()
}

// Records come in shuffled batches, each twice, and many share their microsecond.
func TestHistoryAgreesWithAPlainScan(t *testing.T) {
	t.Parallel()
	r, random := registrytest.Start(t), rand.New(rand.NewPCG(7, 7))
	tenant, end := r.Operator(t), time.Now().Truncate(time.Minute)
	ids := []string{"", store.NewID(), store.NewID()}
	var records []*callRecord
	for i := range 900 {
		records = append(records, &callRecord{
			TenantId: tenant.ID, EndpointId: ids[random.IntN(3)], ServerId: ids[random.IntN(3)], Tool: fmt.Sprint("tool", random.IntN(2)),
			StartUnixMicros: end.Add(-time.Duration(1+random.IntN(240)) * time.Second).UnixMicro(),
			Outcome:         v1.Outcome(max(1, random.IntN(10)-3)), QueuedMicros: int64(i), InServerMicros: 1000,
		})
	}
	for batch := range slices.Chunk(records, 300) {
		recordCalls(t, r, 2, batch...)
	}

	for range 20 {
		f := &v1.CallFilter{
			EndpointId: ids[random.IntN(2)], ServerId: ids[random.IntN(2)], Tool: []string{"", "tool0"}[random.IntN(2)],
			Outcomes:  [][]v1.Outcome{nil, {1}, {2, 4, 5}}[random.IntN(3)],
			StartTime: timestamppb.New(end.Add(-time.Duration(2+random.IntN(3)) * time.Minute)),
			EndTime:   timestamppb.New(end.Add(-time.Duration(random.IntN(2)) * time.Minute)),
		}
		want := slices.DeleteFunc(slices.Clone(records), func(r *callRecord) bool { return !passes(f, r) })
		checkList(t, listCalls(t, tenant, f, int32(5+random.IntN(40))), want)
		for groupBy, key := range map[string]func(*callRecord) string{
			"tool": (*callRecord).GetTool, "server": (*callRecord).GetServerId, "endpoint": (*callRecord).GetEndpointId,
		} {
			checkStats(t, callStats(t, tenant, f, groupBy), want, key)
		}
	}
	same(t, "another tenant's calls", len(listCalls(t, r.AddTenant(t, "other@example.com"), nil, 0)), 0)
}

func checkList(t *testing.T, calls []*v1.Call, want []*callRecord) {
	t.Helper()
	if !slices.IsSortedFunc(calls, func(a, b *v1.Call) int { return b.GetTime().AsTime().Compare(a.GetTime().AsTime()) }) {
		t.Error("calls are not newest first")
	}
	var got []*callRecord
	for _, c := range calls {
		got = append(got, &callRecord{
			TenantId: store.OperatorTenant, EndpointId: c.GetEndpointId(), ServerId: c.GetServerId(), Tool: c.GetTool(), Outcome: c.GetOutcome(),
			StartUnixMicros: c.GetTime().AsTime().UnixMicro(),
			QueuedMicros:    c.GetQueued().AsDuration().Microseconds(), InServerMicros: c.GetInServer().AsDuration().Microseconds(),
		})
	}
	slices.SortFunc(got, func(a, b *callRecord) int { return cmp.Compare(a.GetQueuedMicros(), b.GetQueuedMicros()) })
	if !slices.EqualFunc(got, want, func(a, b *callRecord) bool { return proto.Equal(a, b) }) {
		t.Errorf("listed %d calls that are not the %d wanted", len(got), len(want))
	}
}

func checkStats(t *testing.T, stats *v1.CallStats, records []*callRecord, key func(*callRecord) string) {
	t.Helper()
	type sums struct{ Calls, Errors, MaxMicros int64 }
	want, got := map[string]sums{}, map[string]sums{}
	var totalMicros int64
	for _, r := range records {
		latency := r.GetQueuedMicros() + r.GetInServerMicros()
		totalMicros += latency
		for _, k := range []string{"total", key(r), fmt.Sprint(r.GetStartUnixMicros() / 60e6)} {
			s := want[k]
			if s.Calls, s.MaxMicros = s.Calls+1, max(s.MaxMicros, latency); r.GetOutcome() >= 2 && r.GetOutcome() <= 4 {
				s.Errors++
			}
			want[k] = s
		}
	}
	note := func(k string, f *v1.CallStats_Figures) {
		if f.GetCalls() > 0 {
			got[k] = sums{f.GetCalls(), f.GetErrors(), f.GetMaxLatency().AsDuration().Microseconds()}
		}
	}
	note("total", stats.GetTotal())
	for _, group := range stats.GetGroups() {
		note(group.GetKey(), group.GetFigures())
	}
	for _, point := range stats.GetPoints() {
		note(fmt.Sprint(point.GetTime().GetSeconds()/60), point.GetFigures())
	}
	same(t, "figures", got, want)
	same(t, "mean latency", stats.GetTotal().GetMeanLatency().AsDuration().Microseconds(), totalMicros/int64(max(len(records), 1)))
}

func TestPayloadsAreSealedAndGoWithTheirEndpoint(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant := r.Operator(t)
	endpoint := addEndpoint(t, tenant, "bedroom", "")
	outbox := r.Bus(t).CallRecordOutbox()
	const calls = 60 // more than one page can hold
	for i := range calls {
		outbox.Add(&callRecord{
			TenantId: tenant.ID, EndpointId: endpoint.GetId(), Tool: fmt.Sprint(i), StartUnixMicros: ago(time.Second),
			Arguments: fmt.Appendf(nil, `{"private":%d}`, i), Result: []byte(strings.Repeat("私", 30_000)),
		})
	}
	registrytest.Run(t, outbox.Run)
	registrytest.Eventually(t, func() error {
		if n := countRows(t, r, "call_chunks"); n != calls {
			return fmt.Errorf("%d calls are stored, want %d", n, calls)
		}
		return nil
	})

	same(t, "rows with words in clear", countRows(t, r, "call_chunks WHERE position('private' IN records || sealed_payloads) > 0"), 0)
	first := try(v1.NewHistoryServiceClient(tenant.Conn).ListCalls(t.Context(), &v1.ListCallsRequest{PageSize: 1000})).ok(t)
	if size := proto.Size(first); size > 4<<20 {
		t.Errorf("a page has %d bytes, more than a stock gRPC client accepts", size)
	}
	listed := listCalls(t, tenant, nil, 1000)
	same(t, "calls listed", len(listed), calls)
	for _, call := range listed {
		same(t, "call", call.GetEndpointName()+call.GetArgumentsJson(), fmt.Sprintf(`bedroom{"private":%s}`, call.GetTool()))
	}

	key := try(holding(t, r, registrytest.OperatorToken).CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "dashboard", ReadOnly: true})).ok(t)
	seen := try(v1.NewHistoryServiceClient(r.Dial(t, key.GetSecret())).ListCalls(t.Context(), &v1.ListCallsRequest{})).ok(t).GetCalls()[0]
	same(t, "payloads for a read-only key", seen.GetArgumentsJson()+seen.GetResultJson(), "")

	try(tenant.DeleteEndpoint(t.Context(), &v1.DeleteEndpointRequest{Id: endpoint.GetId()})).ok(t)
	same(t, "arguments after the deletion", listCalls(t, tenant, nil, 0)[0].GetArgumentsJson(), "")
}

func TestOddRecordsDoNotHoldUpTheirBatch(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant := r.Operator(t)
	recordCalls(t, r, 1,
		&callRecord{TenantId: store.NewID(), Tool: "of a deleted user", StartUnixMicros: ago(time.Second)},
		&callRecord{TenantId: tenant.ID, EndpointId: "no id", StartUnixMicros: ago(time.Second)},
		&callRecord{TenantId: tenant.ID, Tool: "\x00" + strings.Repeat("长", 5000), StartUnixMicros: ago(time.Second), Result: []byte("\xff")},
	)
	same(t, "calls", len(listCalls(t, tenant, nil, 0)), 1)
}

func TestBatchThatComesAgainAmongNewOnesCountsOnce(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant, calls := r.Operator(t), historyOf(t, r, 0)
	batch := func(id string) *clusterv1.CallRecords {
		return &clusterv1.CallRecords{BatchId: id, Records: []*callRecord{{TenantId: tenant.ID, StartUnixMicros: ago(time.Second)}}}
	}
	for _, group := range [][]*clusterv1.CallRecords{{batch("a")}, {batch("b"), batch("a"), batch("c"), batch("b")}} {
		if err := calls.Store(t.Context(), group...); err != nil {
			t.Fatal(err)
		}
	}
	same(t, "listed", len(listCalls(t, tenant, nil, 0)), 3)
	same(t, "charted", callStats(t, tenant, nil, "").GetTotal().GetCalls(), 3)
}

func TestHistoryGoesWithItsTenant(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	staying, leaving := r.Operator(t), r.AddTenant(t, "leaving@example.com")
	recordCalls(t, r, 1,
		&callRecord{TenantId: staying.ID, StartUnixMicros: ago(time.Second)}, &callRecord{TenantId: leaving.ID, StartUnixMicros: ago(time.Second)})
	r.Exec(t, "DELETE FROM tenants WHERE id = $1", leaving.ID)
	var tenants []string
	err := r.DB.QueryRow(t.Context(), "SELECT ARRAY(SELECT tenant_id::text FROM call_chunks UNION SELECT tenant_id::text FROM call_rollups)").Scan(&tenants)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "tenants with a history", strings.Join(tenants, " "), staying.ID)
}

func TestChartsCoarsenAndRetentionDeletes(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	r := registrytest.Start(t)
	tenant := r.Operator(t)
	for _, age := range []time.Duration{time.Minute, 5 * time.Hour, 20 * day} {
		recordCalls(t, r, 1, &callRecord{TenantId: tenant.ID, StartUnixMicros: ago(age)})
	}
	chart := func(span time.Duration) (step time.Duration, calls int64) {
		stats := callStats(t, tenant, &v1.CallFilter{StartTime: timestamppb.New(time.Now().Add(-span))}, "")
		return stats.GetPoints()[1].GetTime().AsTime().Sub(stats.GetPoints()[0].GetTime().AsTime()), stats.GetTotal().GetCalls()
	}
	same(t, "an hour", fmt.Sprint(chart(time.Hour)), "1m0s 1")
	same(t, "a day", fmt.Sprint(chart(day)), "1h0m0s 2")
	same(t, "a month", fmt.Sprint(chart(30*day)), "24h0m0s 3")

	if err := historyOf(t, r, 10*day).Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	same(t, "a month, after the sweep", fmt.Sprint(chart(30*day)), "24h0m0s 2")
	same(t, "calls after the sweep", len(listCalls(t, tenant, nil, 0)), 2)
}

func TestSearchFindsToolsByPartOfEitherName(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant, other, home, garden := r.Operator(t), r.AddTenant(t, "other@example.com"), store.NewID(), store.NewID()
	at := ago(time.Second)
	recordCalls(t, r, 1,
		&callRecord{TenantId: tenant.ID, ServerId: home, Tool: "HassTurnOn", AgentTool: "kitchen_light", StartUnixMicros: at},
		&callRecord{TenantId: tenant.ID, ServerId: garden, Tool: "HassTurnOn", StartUnixMicros: at - 1},
		&callRecord{TenantId: tenant.ID, ServerId: home, Tool: "查询Été", StartUnixMicros: at - 2},
		&callRecord{TenantId: other.ID, ServerId: garden, Tool: "HassTurnOn", AgentTool: "secret", StartUnixMicros: at})
	for search, want := range map[string][]string{
		"turnon": {"HassTurnOn kitchen_light", "HassTurnOn "}, "LIGHT\u3000kitchen": {"HassTurnOn kitchen_light"},
		"询éTÉ": {"查询Été "}, "%": nil, "\x00": nil, "secret": nil, "kitchen door": nil,
	} {
		filter := &v1.CallFilter{Search: search}
		var got []string
		for _, call := range listCalls(t, tenant, filter, 1) {
			got = append(got, call.GetTool()+" "+call.GetAgentTool())
		}
		same(t, "calls for "+search, got, want)
		for _, groupBy := range []string{"tool", "endpoint"} {
			stats := callStats(t, tenant, filter, groupBy)
			same(t, "total and groups for "+search, fmt.Sprint(stats.GetTotal().GetCalls(), groupedCalls(stats)), fmt.Sprint(len(want), len(want)))
		}
	}
}

func groupedCalls(stats *v1.CallStats) (calls int64) {
	for _, group := range stats.GetGroups() {
		calls += group.GetFigures().GetCalls()
	}
	return calls
}

// The span is long enough to hold a change of daylight saving, whatever today is.
func TestDaysAreThoseOfTheTimeZone(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	r, random := registrytest.Start(t), rand.New(rand.NewPCG(3, 3))
	tenant, calls := r.Operator(t), historyOf(t, r, 400*day)
	batch, now := &clusterv1.CallRecords{BatchId: store.NewID()}, time.Now()
	for range 2000 {
		at := now.Add(-time.Duration(random.Int64N(int64(300 * day))))
		batch.Records = append(batch.Records, &callRecord{TenantId: tenant.ID, Tool: fmt.Sprint(random.IntN(3)), StartUnixMicros: at.UnixMicro()})
	}
	start, end := now.Add(-290*day), now.Add(-10*day)
	ctx := access.With(t.Context(), access.Principal{TenantID: tenant.ID})
	if err := calls.Store(ctx, batch); err != nil {
		t.Fatal(err)
	}
	filter := &v1.CallFilter{StartTime: timestamppb.New(start), EndTime: timestamppb.New(end)}
	for _, name := range []string{"", "America/Los_Angeles", "Asia/Shanghai", "America/Santiago", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Adelaide", "America/St_Johns", "Pacific/Chatham"} {
		zone := try(time.LoadLocation(name)).ok(t)
		date := func(at time.Time) string { return at.In(zone).Format(time.DateOnly) }
		want, got := map[string]int64{}, map[string]int64{}
		for _, record := range batch.GetRecords() {
			if on := date(time.UnixMicro(record.GetStartUnixMicros())); on >= date(start) && on <= date(end) {
				want[on]++
			}
		}
		stats := try(calls.GetCallStats(ctx, &v1.GetCallStatsRequest{Filter: filter, TimeZone: name})).ok(t)
		for _, point := range stats.GetPoints() {
			if n := point.GetFigures().GetCalls(); n > 0 {
				got[date(point.GetTime().AsTime())] = n
			}
		}
		same(t, "days in "+name, got, want)
		same(t, "calls by tool in "+name, groupedCalls(stats), stats.GetTotal().GetCalls())
	}
	for _, name := range []string{"Beijing", "Local", "../UTC"} {
		try(v1.NewHistoryServiceClient(tenant.Conn).GetCallStats(t.Context(), &v1.GetCallStatsRequest{TimeZone: name})).fails(t, "bad_time_zone")
	}
}

func TestCallsWhoseHoursWereDeletedSurviveTheUpgrade(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	r := registrytest.Start(t)
	tenant, midnight := r.Operator(t), time.Now().Add(-7*day).Truncate(day)
	for _, after := range []time.Duration{-5 * day, time.Hour, 12 * time.Hour, 20 * time.Hour, 3 * day} {
		recordCalls(t, r, 1, &callRecord{TenantId: tenant.ID, Tool: "set_light", StartUnixMicros: midnight.Add(after).UnixMicro()})
	}
	r.Exec(t, "DELETE FROM call_rollups WHERE step_seconds = 3600 AND start_micros < $1", midnight.Add(6*time.Hour).UnixMicro())
	r.Exec(t, "DROP TABLE call_names; ALTER TABLE endpoint_states DROP COLUMN list_digest;"+
		string(try(os.ReadFile("store/migrations/00018_call_names.sql")).ok(t)))

	stats := try(v1.NewHistoryServiceClient(tenant.Conn).GetCallStats(t.Context(), &v1.GetCallStatsRequest{
		Filter: &v1.CallFilter{StartTime: timestamppb.New(time.Now().Add(-20 * day)), Search: "light"}, TimeZone: "Asia/Shanghai",
	})).ok(t)
	same(t, "total and groups", fmt.Sprint(stats.GetTotal().GetCalls(), groupedCalls(stats)), "5 5")
}
