package registry_test

import (
	"testing"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func TestARoutesTimeZoneIsItsOwnOrAGroupsOrTheServices(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant := r.Operator(t)
	plain := &v1.Group{Id: addUsageGroup(t, tenant, &v1.Group{Name: "plain"}), TimeZone: "America/Lima"}
	addUsageGroup(t, tenant, &v1.Group{Name: "berlin", TimeZone: "Europe/Berlin"})
	own := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: "own", Groups: []string{"berlin"}, Options: &v1.EndpointOptions{TimeZone: "Asia/Tokyo"}})
	grouped := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: "grouped", Groups: []string{"plain", "berlin"}, Options: &v1.EndpointOptions{DailyCap: 1}})
	alone := addUsageEndpoint(t, tenant, &v1.Endpoint{Name: "alone"})

	stream := try(clusterv1.NewRouteServiceClient(r.Dial(t, registrytest.GatewayToken)).WatchRoutes(patient(t), &clusterv1.WatchRoutesRequest{})).ok(t)
	routes := map[string]*clusterv1.Route{}
	receive := func() {
		for _, route := range try(stream.Recv()).ok(t).GetRoutes() {
			routes[route.GetEndpointId()] = route
		}
	}
	receive()
	same(t, "zones", []string{routes[own].GetTimeZone(), routes[grouped].GetTimeZone(), routes[alone].GetTimeZone()}, []string{"Asia/Tokyo", "Europe/Berlin", "Asia/Shanghai"})

	try(tenant.UpdateGroup(t.Context(), &v1.UpdateGroupRequest{Group: plain, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"time_zone"}}})).ok(t)
	for routes[grouped].GetTimeZone() != "America/Lima" {
		receive()
	}
	same(t, "the cap's zone", routes[grouped].GetDailyCaps()[0].GetTimeZone(), "America/Lima")
}
