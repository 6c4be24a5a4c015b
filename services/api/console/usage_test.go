package console_test

import (
	"net/http"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestUsageIsPagedAndItsFileIsWhole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tenant := s.AddTenant(t, "ann@example.com")
	v := s.visitor(tenant)
	v.open("/usage").shows("No calls on these dates")

	id := v.addEndpoint(&v1.Endpoint{Name: "=bear"})
	v.open("/endpoints/"+id+"/settings").form("Save").set("options.daily_cap", "200").set("options.time_zone", "Asia/Shanghai").send()
	equal(t, v.endpoint(id).GetOptions(), &v1.EndpointOptions{DailyCap: 200, TimeZone: "Asia/Shanghai"})

	s.Exec(t, `SELECT add_usage((extract(epoch FROM now()) / 900)::integer - 1, array_agg($1::uuid), array_agg(CASE i WHEN 1 THEN $2::uuid ELSE gen_random_uuid() END),
		array_agg($2::uuid), array_agg('light'::text), array_agg(20), array_agg(1), array_agg(20)) FROM generate_series(1, 60) i`, tenant.ID, id)
	v.open("/usage?since=2000-01").shows("1,200", "Since deleted", "Next page", "Download CSV")
	v.open("/usage?since=2000-01&q=bear&per=day").shows("=bear")
	v.open("/usage?zone=Beijing").shows("The time zone is not known", "Show usage")
	v.request(http.MethodGet, "/usage.csv?since=2000-01", nil).shows(",'=bear,20,1,false,")
}
