package registry_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/calendar"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/store"
)

type usageRequest = v1.ListUsageRequest

func listUsage(t testing.TB, tenant *registrytest.Tenant, req *usageRequest) result[*v1.ListUsageResponse] {
	return try(v1.NewUsageServiceClient(tenant.Conn).ListUsage(t.Context(), req))
}

// usageLines returns the rows of every page since the oldest day, and then the totals.
func usageLines(t testing.TB, tenant *registrytest.Tenant, req *usageRequest) (lines []string) {
	t.Helper()
	for req.StartDate = "2000-01"; ; {
		page := listUsage(t, tenant, req).ok(t)
		for _, row := range page.GetRows() {
			line := fmt.Sprintln(row.GetName(), row.GetTool(), row.GetPeriod(), row.GetCalls(), row.GetErrors(), map[bool]string{true: "deleted"}[row.GetDeleted()])
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			return append(lines, fmt.Sprint("total ", page.GetTotalCalls(), page.GetTotalErrors()))
		}
	}
}

func addUsageGroup(t testing.TB, tenant *registrytest.Tenant, group *v1.Group) string {
	return try(tenant.CreateGroup(t.Context(), &v1.CreateGroupRequest{Group: group})).ok(t).GetId()
}

func addUsageEndpoint(t testing.TB, tenant *registrytest.Tenant, endpoint *v1.Endpoint) string {
	return try(tenant.CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: endpoint})).ok(t).GetId()
}

// The calls lie within half an hour of each zone's midnights, over a year that holds both changes of the clock.
func TestUsageAgreesWithAPlainScan(t *testing.T) {
	t.Parallel()
	r, random := registrytest.Start(t), rand.New(rand.NewPCG(3, 3))
	tenant, zones := r.Operator(t), []string{"", "Asia/Kathmandu", "America/St_Johns"}
	addUsageGroup(t, tenant, &v1.Group{Name: "g1"})
	addUsageGroup(t, tenant, &v1.Group{Name: "g2"})
	nameOf, groupsOf, endpoints, servers := map[string]string{}, map[string][]string{}, []string{}, []string{}
	for i, groups := range [][]string{nil, {"g1"}, {"g2", "g1"}} {
		e, s := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: fmt.Sprint("e", i), Groups: groups}), addServer(t, tenant, remote(fmt.Sprint("s", i))).GetId()
		nameOf[e], nameOf[s], groupsOf[e] = fmt.Sprint("e", i), fmt.Sprint("s", i), groups
		endpoints, servers = append(endpoints, e), append(servers, s)
	}
	var records []*callRecord
	for range 150 {
		midnight, _ := calendar.Day(time.Now().AddDate(0, 0, -2-30*random.IntN(13)), calendar.Zone(zones[random.IntN(3)]))
		records = append(records, &callRecord{
			TenantId: tenant.ID, EndpointId: endpoints[random.IntN(3)], ServerId: servers[random.IntN(2)], Tool: fmt.Sprint("t", random.IntN(2)),
			StartUnixMicros: midnight.Add(time.Duration(random.IntN(6)-3) * 10 * time.Minute).UnixMicro(), Outcome: v1.Outcome(1 + random.IntN(6)),
		})
	}
	for batch := range slices.Chunk(records, 75) {
		recordCalls(t, r, 2, batch...)
	}
	try(0, historyOf(t, r, time.Hour).Sweep(t.Context())).ok(t)

	for by, keys := range map[string]func(c *callRecord, group string) []string{
		"endpoint": func(c *callRecord, _ string) []string { return []string{nameOf[c.GetEndpointId()]} },
		"server":   func(c *callRecord, _ string) []string { return []string{nameOf[c.GetServerId()]} },
		"tool":     func(c *callRecord, _ string) []string { return []string{nameOf[c.GetServerId()] + " " + c.GetTool()} },
		"group": func(c *callRecord, group string) []string {
			if groups := groupsOf[c.GetEndpointId()]; group == "" && groups != nil {
				return groups
			}
			return []string{group}
		},
	} {
		for i := range 9 {
			zone, per, group := zones[i%3], []string{"", "day", "month"}[i/3], []string{"", "g1", "g2"}[random.IntN(3)]
			calls, errors, total, failed := map[string]int{}, map[string]int{}, 0, 0
			for _, c := range records {
				if group != "" && !slices.Contains(groupsOf[c.GetEndpointId()], group) {
					continue
				}
				period := time.UnixMicro(c.GetStartUnixMicros()).In(calendar.Zone(zone)).Format(map[string]string{"day": time.DateOnly, "month": "2006-01"}[per])
				isError := map[v1.Outcome]int{2: 1, 3: 1, 4: 1}[c.GetOutcome()]
				total, failed = total+1, failed+isError
				for _, key := range keys(c, group) {
					calls[key+" "+period]++
					errors[key+" "+period] += isError
				}
			}
			var want []string
			for key := range calls {
				want = append(want, strings.Join(strings.Fields(fmt.Sprintln(key, calls[key], errors[key])), " "))
			}
			slices.Sort(want)
			got := usageLines(t, tenant, &usageRequest{By: by, Per: per, TimeZone: zone, Group: group, PageSize: int32(1 + len(want)/4)})
			same(t, fmt.Sprintf("by %s per %q in %q of %q", by, per, zone, group), got, append(want, fmt.Sprint("total ", total, failed)))
		}
	}
	same(t, "another tenant's", usageLines(t, r.AddTenant(t, "other@example.com"), &usageRequest{}), []string{"total 0 0"})
}

func TestUsageOutlivesWhatItCounts(t *testing.T) {
	t.Parallel()
	r, ctx := registrytest.Start(t), t.Context()
	tenant := r.Operator(t)
	toys, server := addUsageGroup(t, tenant, &v1.Group{Name: "toys"}), addServer(t, tenant, remote("stories")).GetId()
	bear := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: "bear"})
	call := func(daysAgo int) {
		recordCalls(t, r, 1, &callRecord{TenantId: tenant.ID, EndpointId: bear, ServerId: server, Tool: "Tell", StartUnixMicros: ago(time.Duration(daysAgo) * 24 * time.Hour)})
	}
	call(410)
	call(399)
	try(tenant.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{
		Endpoint: &v1.Endpoint{Id: bear, Name: "Teddy", Groups: []string{"toys"}}, UpdateMask: paths("name", "groups"),
	})).ok(t)
	call(0)
	try(tenant.DeleteEndpoint(ctx, &v1.DeleteEndpointRequest{Id: bear})).ok(t)
	try(tenant.DeleteGroup(ctx, &v1.DeleteGroupRequest{Id: toys})).ok(t)
	call(0) // its record was on its way
	try(0, historyOf(t, r, 0).Sweep(ctx)).ok(t)

	same(t, "endpoints", usageLines(t, tenant, &usageRequest{Search: "TED"}), []string{"Teddy 3 0 deleted", "total 3 0"})
	same(t, "the group's", usageLines(t, tenant, &usageRequest{Group: "toys", EndpointId: bear}), []string{"Teddy 2 0 deleted", "total 2 0"})
	same(t, "groups", usageLines(t, tenant, &usageRequest{By: "group"}), []string{"1 0", "toys 2 0 deleted", "total 3 0"})
	same(t, "tools", usageLines(t, tenant, &usageRequest{By: "tool", ServerId: server, Search: "tell"}), []string{"stories Tell 3 0", "total 3 0"})
	var days int
	try(0, r.DB.QueryRow(ctx, "SELECT count(DISTINCT day) FROM usage_days WHERE day < extract(epoch FROM now()) / 86400 - 300").Scan(&days)).ok(t)
	same(t, "old days that are stored", days, 1)

	for code, req := range map[string]*usageRequest{
		"bad_usage_choice": {By: "toy"}, "bad_date": {StartDate: "2027-02-30"}, "bad_time_zone": {TimeZone: "Beijing"},
		"dates_reversed": {StartDate: "2027-02", EndDate: "2027-01"}, "dates_not_kept": {EndDate: "2001-01"},
		"usage_not_totalled": {By: "tool", EndpointId: bear}, "usage_group_not_found": {Group: "tyos"}, "bad_page_token": {PageToken: "x"},
	} {
		listUsage(t, tenant, req).fails(t, code)
	}
}

func TestCallsFromBeforeTheTotalsAreCounted(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant, zone := r.Operator(t), calendar.Zone("Asia/Kolkata")
	kitchen := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: "kitchen"})
	midnight, _ := calendar.Day(time.Now().AddDate(0, 0, -20), zone)
	records := []*callRecord{{TenantId: tenant.ID, EndpointId: kitchen, StartUnixMicros: midnight.UnixMicro() - 1}}
	for i := range 300 {
		records = append(records, &callRecord{
			TenantId: tenant.ID, EndpointId: kitchen, StartUnixMicros: midnight.UnixMicro(),
			Outcome: v1.Outcome_OUTCOME_FAILED, Cause: &v1.Cause{Message: strings.Repeat("long", i*i/16)},
		})
	}
	recordCalls(t, r, 1, records...)
	r.Exec(t, "DROP TABLE usage_days, usage_subjects CASCADE; DROP FUNCTION add_usage, rename_usage CASCADE;"+
		string(try(os.ReadFile("store/migrations/00024_usage.sql")).ok(t)))

	same(t, "usage", usageLines(t, tenant, &usageRequest{Per: "day", TimeZone: "Asia/Kolkata"}), []string{
		midnight.Add(-1).Format("kitchen 2006-01-02") + " 1 0", midnight.Format("kitchen 2006-01-02") + " 300 300", "total 301 300",
	})
}

func TestDailyCapsReachGatewaysWithTodaysCalls(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant, server := r.Operator(t), store.NewID()
	// It is about noon there, so the day does not end during the test.
	zone := fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12)
	addUsageGroup(t, tenant, &v1.Group{Name: "toys", DailyCap: 50, TimeZone: zone})
	bear := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: "bear", Groups: []string{"toys"}, Options: &v1.EndpointOptions{DailyCap: 5, TimeZone: zone}})
	fox := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: "fox", Groups: []string{"toys"}})
	start, end := calendar.Day(time.Now(), calendar.Zone(zone))
	recordCalls(t, r, 1,
		&callRecord{TenantId: tenant.ID, EndpointId: bear, ServerId: server, StartUnixMicros: start.UnixMicro() - 1},
		&callRecord{TenantId: tenant.ID, EndpointId: bear, ServerId: server, StartUnixMicros: start.UnixMicro()},
		&callRecord{TenantId: tenant.ID, EndpointId: bear, ServerId: server, StartUnixMicros: ago(0), NotSent: true},
		&callRecord{TenantId: tenant.ID, EndpointId: fox, ServerId: server, StartUnixMicros: ago(0)})

	stream := try(clusterv1.NewRouteServiceClient(r.Dial(t, registrytest.GatewayToken)).WatchRoutes(patient(t), &clusterv1.WatchRoutesRequest{})).ok(t)
	snapshot, caps := try(stream.Recv()).ok(t), map[string][]*clusterv1.DailyCap{}
	for _, route := range snapshot.GetRoutes() {
		caps[route.GetEndpointId()] = route.GetDailyCaps()
	}
	own, shared := caps[bear][0], snapshot.GetGroups()[0].GetDailyCap()
	same(t, "the endpoint's", []int64{int64(own.GetCalls()), own.GetUsed(), own.GetDayEndUnix()}, []int64{5, 1, end.Unix()})
	same(t, "the group's", []int64{int64(shared.GetCalls()), shared.GetUsed(), shared.GetDayEndUnix()}, []int64{50, 2, end.Unix()})
	same(t, "caps of an endpoint with none", len(caps[fox]), 0)

	for code, group := range map[string]*v1.Group{"field_bad_time_zone": {Name: "g", TimeZone: "Beijing"}, "field_out_of_range": {Name: "g", DailyCap: -1}} {
		try(tenant.CreateGroup(t.Context(), &v1.CreateGroupRequest{Group: group})).fails(t, code)
	}
}

func TestStatsSayHowManyGroupsTheyLeaveOut(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant := r.Operator(t)
	var records []*callRecord
	for _, id := range newIDs(25) {
		records = append(records, &callRecord{TenantId: tenant.ID, EndpointId: id, StartUnixMicros: ago(time.Minute)})
	}
	recordCalls(t, r, 1, records...)
	for _, zone := range []string{"", "Asia/Shanghai"} { // which is summed in parts
		stats := try(v1.NewHistoryServiceClient(tenant.Conn).GetCallStats(t.Context(), &v1.GetCallStatsRequest{
			Filter: &v1.CallFilter{StartTime: timestamppb.New(time.Now().AddDate(0, 0, -7))}, GroupBy: "endpoint", TimeZone: zone,
		})).ok(t)
		same(t, "listed and counted", fmt.Sprint(len(stats.GetGroups()), stats.GetGroupCount()), "20 25")
	}
}

var usageDays = flag.Int("usage-days", 30, "days of calls that BenchmarkUsage stores")

// BenchmarkUsage gives a group 100,000 endpoints, each with calls in five quarters of an hour every day.
func BenchmarkUsage(b *testing.B) {
	r := registrytest.Start(b)
	tenant, today := r.Operator(b), time.Now().Unix()/86400
	addUsageGroup(b, tenant, &v1.Group{Name: "toys"})
	r.Exec(b, `INSERT INTO endpoints (id, tenant_id, name, folded_name, folded_text, enabled, managed, host, peer_profile, agent_id, peer_key, groups)
		SELECT md5(i::text)::uuid, $1, 'toy-' || i, 'toy-' || i, '', false, false, '', 1, '', '', '{toys}' FROM generate_series(1, 100000) i`, tenant.ID)
	r.Exec(b, `SELECT add_usage($2, array_agg($1::uuid), array_agg(md5(i::text)::uuid), array_agg(md5('s' || i % 5)::uuid), array_agg('t' || i % 20),
		array_agg(1), array_agg(0), array_agg(1)) FROM generate_series(1, 100000) i`, tenant.ID, today*96)
	r.Exec(b, `UPDATE usage_subjects SET first_day = last_day - $1`, *usageDays)
	r.Exec(b, `INSERT INTO usage_days SELECT id, 10, 5, $1::integer - back, '{3,20,41,66,90}', '{2,2,2,2,2}', '{1,1,1,1,1}', '{2,2,2,2,2}'
		FROM generate_series(1, $2) back, usage_subjects ORDER BY back`, today, *usageDays)
	r.Exec(b, "ANALYZE")
	for name, req := range map[string]*usageRequest{
		"endpoints": {}, "endpoints per day": {Per: "day"}, "a group per month": {Group: "toys", Per: "month"},
		"a search": {Search: "toy-99999"}, "tools": {By: "tool"}, "groups per day": {By: "group", Per: "day"},
	} {
		req.StartDate, req.TimeZone = "2000-01", "Asia/Kolkata"
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if len(listUsage(b, tenant, req).ok(b).GetRows()) == 0 {
					b.Fatal("no rows")
				}
			}
		})
	}
}
