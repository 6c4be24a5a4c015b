package registry_test

import (
	"fmt"
	"slices"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func TestAPoolGetsOnlyTheValuesThatItsServersUse(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := r.Operator(t)
	endpoint := func(name string, groups ...string) string {
		return try(operator.CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{
			Name: name, Groups: groups, Secrets: map[string]string{"token": name + "'s", "unused": "never sent"},
		}})).ok(t).GetId()
	}
	server := func(pool string) string {
		return addServer(t, operator, &v1.Server{Name: pool, Url: "http://lan.test", Pool: pool, Auth: bearer("${endpoint.secrets.token}")}).GetId()
	}
	home, office, bear, fox := server("home"), server("office"), endpoint("bear"), endpoint("fox")
	bindAll(t, operator, bear, home)
	bindAll(t, operator, fox, office)

	client := clusterv1.NewSpecServiceClient(r.Dial(t, registrytest.ToolrunnerToken))
	stream := try(client.WatchSpecs(patient(t), &clusterv1.WatchSpecsRequest{Pool: "home"})).ok(t)
	check := func(what string, got []*clusterv1.SessionValues, id, token string) {
		t.Helper()
		if len(got) != 1 || got[0].GetEndpointId() != id || got[0].GetValues()["endpoint.secrets.token"] != token || len(got[0].GetValues()) > 1 {
			t.Fatalf("%s: %v, want only %q for %s", what, got, token, id)
		}
	}
	next := func() []*clusterv1.SessionValues {
		for {
			if values := try(stream.Recv()).ok(t).GetValues(); values != nil {
				return values.GetEndpoints()
			}
		}
	}
	until := func(id, token string) { // notices of earlier edits may still come, and repeat what is known
		t.Helper()
		for {
			for _, got := range next() {
				if got.GetEndpointId() == id && got.GetValues()["endpoint.secrets.token"] == token {
					return
				}
			}
		}
	}
	check("the snapshot", next(), bear, "bear's")
	check("the samples", specOf(t, r, home).ok(t).GetSamples(), bear, "bear's")

	bindAll(t, operator, fox, home)
	until(fox, "fox's")
	try(operator.UpdateEndpoint(t.Context(), &v1.UpdateEndpointRequest{
		Endpoint: &v1.Endpoint{Id: fox, Secrets: map[string]string{"token": "new"}}, UpdateMask: paths("secrets.token"),
	})).ok(t)
	until(fox, "new")
	try(operator.DeleteEndpoint(t.Context(), &v1.DeleteEndpointRequest{Id: bear})).ok(t)
	until(bear, "")

	groups := v1.NewGroupServiceClient(operator.Conn)
	toys := try(groups.CreateGroup(t.Context(), &v1.CreateGroupRequest{Group: &v1.Group{Name: "toys"}})).ok(t)
	owl := endpoint("owl", "toys")
	bindAll(t, operator, endpoint("marker"), home) // so that the watch has seen the owl unbound
	for !slices.ContainsFunc(next(), func(got *clusterv1.SessionValues) bool {
		return got.GetValues()["endpoint.secrets.token"] == "marker's"
	}) {
	}
	try(groups.UpdateGroup(t.Context(), &v1.UpdateGroupRequest{
		Group: &v1.Group{Id: toys.GetId(), Bindings: map[string]*v1.Binding{home: {AllTools: true}}}, UpdateMask: paths("bindings"),
	})).ok(t)
	until(owl, "owl's")
	try(groups.UpdateGroup(t.Context(), &v1.UpdateGroupRequest{Group: &v1.Group{Id: toys.GetId()}, UpdateMask: paths("bindings")})).ok(t)
	until(owl, "")
}

func TestDiscoveryGetsPastStaleTokens(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator, sheet := r.Operator(t), "name,url,groups,token\n"
	report := applyTo(t, operator, textFile(`{"groups": {"toys": {"servers": ["a"]}},
		"mcpServers": {"a": {"url": "https://a.test", "auth": {"type": "bearer", "token": "${endpoint.vars.token}"}}}}`)).ok(t)
	for i := range 12 {
		sheet += fmt.Sprintf("toy-%d,%s,toys,t%[1]d\n", i, agentURL(i+1, "s"))
	}
	applyTo(t, operator, sheetFile("%s", sheet)).ok(t)
	applyTo(t, operator, sheetFile("name,token\ntoy-5,corrected\n")).ok(t)

	tried := map[string]bool{}
	for attempt := 0; len(tried) < 12; attempt++ {
		var tokens []string
		for _, sample := range specOf(t, r, report.GetEntries()[0].GetId()).ok(t).GetSamples() {
			token := sample.GetValues()["endpoint.vars.token"]
			tokens, tried[token] = append(tokens, token), true
		}
		// A third of the others are drawn each time, so 100 draws miss one less than once in 10^16 runs.
		if len(tokens) != 6 || tokens[0] != "t0" || tokens[1] != "corrected" || attempt == 100 {
			t.Fatalf("attempt %d tries %v, and all so far %v", attempt, tokens, tried)
		}
	}
}

func TestOnlyTheFirstClaimToFoldersIsGranted(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	id := addServer(t, r.Operator(t), remote("notes")).GetId()
	client := clusterv1.NewSpecServiceClient(r.Dial(t, registrytest.ToolrunnerToken))
	for _, claim := range []string{"first", "second", "first"} {
		answer := try(client.ClaimFolders(t.Context(), &clusterv1.ClaimFoldersRequest{ServerId: id, Claim: claim})).ok(t)
		same(t, "granted to the "+claim, answer.GetGranted(), claim == "first")
	}
}
