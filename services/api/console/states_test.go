package console_test

import (
	"fmt"
	"testing"
	"time"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestDiagnoseSaysThatADailyCapIsUsedUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tenant := s.AddTenant(t, "ann@example.com")
	v := s.visitor(tenant)
	zone := fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) // about noon, so the day does not end during the test
	must(tenant.CreateGroup(t.Context(), &v1.CreateGroupRequest{Group: &v1.Group{Name: "toys", DailyCap: 5, TimeZone: zone}})).in(t)
	id := v.addEndpoint(&v1.Endpoint{Name: "bear", Groups: []string{"toys"}})
	send := func(calls int) {
		s.Exec(t, `SELECT add_usage($3, ARRAY[$1::uuid], ARRAY[$2::uuid], ARRAY[$2::uuid], '{light}', ARRAY[$4::integer], '{0}', ARRAY[$4::integer])`,
			tenant.ID, id, time.Now().Unix()/900, calls)
	}
	send(4)
	equal(t, &v1.PreviewEndpointResponse{Advice: must(tenant.PreviewEndpoint(t.Context(), &v1.PreviewEndpointRequest{Id: id})).in(t).GetAdvice()}, &v1.PreviewEndpointResponse{})
	send(1)
	v.open("/why?endpoint="+id).shows("Today’s calls are used up", "group may make 5 calls a day")
}

func TestALateStopSharingIsRefused(t *testing.T) {
	t.Parallel()
	ann := newSite(t).owner("ann@example.com")
	id := ann.addServer(&v1.Server{Name: "Home", Url: "https://example.com/mcp"})
	offer := func() {
		ann.open("/servers/"+id+"/sharing").form("Offer it for publishing").set("sharing", "CREDENTIAL_SHARING_SHARED").send().shows("Saved.")
	}
	stop := func() *form { return ann.open("/servers/" + id + "/withdraw").form("Stop sharing") }
	offer()
	late := stop()
	stop().send().shows("Saved.")
	offer()
	late.send().shows("This was changed after you loaded it.")
}

func TestAMembersServerInATrustedTenantIsMarked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	member := s.visitor(s.AddMember(t, s.Operator(t), "ann@example.com", v1.Role_ROLE_EDITOR))
	id := member.addServer(&v1.Server{Name: "Home", Url: "https://example.com/mcp", Enabled: new(false)})
	member.open("/servers").shows("Public addresses only")
	member.open("/servers/" + id).shows("An admin lifts that by entering its addresses again.")
}
