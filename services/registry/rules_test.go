package registry_test

import (
	"fmt"
	"strings"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/registrytest"
)

func rules(when string) []*v1.Rule { return []*v1.Rule{{When: when, Refusal: "Not " + when + "."}} }

func ruled(when string) map[string]*v1.ToolShape {
	return map[string]*v1.ToolShape{"read": {Allow: rules(when)}}
}

// refusalOf tries "read" through an endpoint, and returns the owner's sentence or "".
func refusalOf(t *testing.T, tenant *registrytest.Tenant, endpointID, arguments string) string {
	t.Helper()
	called := try(tenant.CallTool(t.Context(), &v1.CallToolRequest{EndpointId: endpointID, Tool: "read", ArgumentsJson: arguments})).ok(t)
	sentence, _, _ := strings.Cut(called.GetCause().GetMessage(), " (")
	return sentence
}

func TestRulesAreCheckedWhenSavedAndNotRemovedUnseen(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	den, lamps := addEndpoint(t, ann, "den", "").GetId(), addServer(t, ann, remote("lamps")).GetId()
	awaitHealth(t, ann, lamps, healthy)
	id := bindAll(t, ann, den, lamps).GetId()
	update := func(change *v1.Binding, mask ...string) result[*v1.Binding] {
		change.Id = id
		return try(ann.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: change, UpdateMask: paths(mask...)}))
	}
	update(&v1.Binding{Allow: rules("args.a <")}).fails(t, "rule_invalid")
	update(&v1.Binding{Allow: rules("")}).fails(t, "field_missing")
	update(&v1.Binding{Shapes: ruled("args.aa < 5")}).fails(t, "rule_names_no_argument")
	update(&v1.Binding{Shapes: ruled("args.a < 5")}).ok(t)
	update(&v1.Binding{Allow: rules("args.a > 1")}).ok(t)
	same(t, "refusals", refusalOf(t, ann, den, `{"a":5}`)+refusalOf(t, ann, den, `{"a":3}`)+refusalOf(t, ann, den, `{"a":1}`), "Not args.a < 5.Not args.a > 1.")
	mentions(t, fmt.Sprint(try(v1.NewTenantServiceClient(ann.Conn).ListTenantAuditEvents(ctx, &v1.ListAuditEventsRequest{})).ok(t).GetEvents()[0].GetChanges()), "allow[0].when", "args.a > 1")

	described := map[string]*v1.ToolShape{"read": {Description: "Reads."}}
	update(&v1.Binding{Shapes: described}).fails(t, "rules_dropped")
	update(&v1.Binding{Shapes: described}, "shapes.read").fails(t, "rules_dropped")
	update(&v1.Binding{Shapes: described}, "shapes.read.description").ok(t)
	rebind := &v1.BindServerRequest{Binding: &v1.Binding{ServerId: lamps, AllTools: true, Allow: rules("args.a > 1")}, AllEndpoints: true}
	try(ann.BindServer(ctx, rebind)).fails(t, "rules_differ")

	exported := exportOf(t, ann)
	const file = `{"endpoints": {"den": {"outletOnly": true}}, "mcpServers": {"lamps": {"url": "https://lamps.test/mcp"%s}}}`
	try(ann.ImportConfig(ctx, &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: fmt.Sprintf(file, "")}})).ok(t)
	mentions(t, fmt.Sprint(applyTo(t, ann, textFile(file, "")).ok(t).GetNotices()), "lamps → den: allow")
	same(t, "after all these", refusalOf(t, ann, den, `{"a":5}`), "Not args.a < 5.")
	mentions(t, applyTo(t, ann, textFile(file, `, "allow": "args.aa < 5"`)).fails(t, "apply_refused").GetMessage(), "args.aa")
	pruning := textFile(file, "")
	pruning.Prune = true
	applyTo(t, ann, pruning).ok(t)
	same(t, "after pruning", refusalOf(t, ann, den, `{"a":5}`), "")
	applyTo(t, ann, textFile("%s", exported)).ok(t)
	same(t, "the export, applied", exportOf(t, ann), exported)
	update(&v1.Binding{}, "shapes.read.allow").ok(t)
	same(t, "after removing it by name", refusalOf(t, ann, den, `{"a":5}`), "")

	applyTo(t, ann, textFile(file, `, "allow": "args.a > 2", "refusal": "Low."`)).ok(t)
	later := addEndpoint(t, ann, "later", "").GetId()
	bindAll(t, ann, later, lamps)
	same(t, "a binding made later", refusalOf(t, ann, later, `{"a":2}`), "Low.")
}

func TestAGroupsRulesFollowItsRevisionsAndOutliveOtherBindings(t *testing.T) {
	r, h := newHouse(t)
	lamps := h.add("lamps", "read")
	bound := func(when string) map[string]*v1.Binding {
		return map[string]*v1.Binding{lamps: {AllTools: true, Shapes: ruled(when)}}
	}
	kids := h.group("kids", bound("args.a < 5"))
	bear, fox := h.member("bear", "kids"), h.member("fox", "kids")
	bindAll(t, h.Tenant, fox, lamps)
	both := func() string {
		return refusalOf(t, h.Tenant, bear, `{"a":7}`) + "|" + refusalOf(t, h.Tenant, fox, `{"a":7}`)
	}
	same(t, "at first", both(), "Not args.a < 5.|Not args.a < 5.")

	stage := &v1.Stage{EndpointIds: []string{fox}}
	h.regroup(kids, &v1.Group{Bindings: allOf(lamps)}, "bindings").fails(t, "rules_dropped")
	h.regroup(kids, &v1.Group{Allow: rules("args.b > 0")}, "allow").fails(t, "rule_names_no_argument")
	h.regroup(kids, &v1.Group{Allow: rules("1")}, "allow").fails(t, "rule_invalid")
	h.regroup(kids, &v1.Group{Allow: rules("false"), Bindings: bound("true"), Stage: stage}, "allow", "bindings", "stage").fails(t, "group_rules_not_staged")
	h.regroup(kids, &v1.Group{Bindings: bound("args.a < 9"), Stage: stage}, "bindings", "stage").ok(t)
	same(t, "staged", both(), "Not args.a < 5.|")
	h.regroup(kids, &v1.Group{Allow: rules("args.a != 7")}, "allow").ok(t)
	try(h.RollBackGroup(t.Context(), &v1.RollBackGroupRequest{Id: kids})).ok(t)
	same(t, "the group's own, after a rollback", both(), "Not args.a != 7.|Not args.a != 7.")

	const file = `{"groups": {"kids": {"servers": {"lamps": %s}}}, "mcpServers": {"lamps": {"url": "https://lamps.test/mcp"}}}`
	mentions(t, applyTo(t, h.Tenant, textFile(file, `{"allow": "args.b > 0"}`)).fails(t, "apply_refused").GetMessage(), "args.b")
	applyTo(t, h.Tenant, textFile(file, "false")).ok(t)
	same(t, "the group's own, after an apply", refusalOf(t, h.Tenant, fox, `{"a":7}`), "Not args.a != 7.")
	same(t, "those of a paused binding", refusalOf(t, h.Tenant, fox, `{"a":6}`), "Not args.a < 5.")

	var served *clusterv1.RouteGroup
	stream := try(clusterv1.NewRouteServiceClient(r.Dial(t, registrytest.GatewayToken)).WatchRoutes(patient(t), &clusterv1.WatchRoutesRequest{})).ok(t)
	for served == nil {
		for _, served = range try(stream.Recv()).ok(t).GetGroups() {
		}
	}
	same(t, "what a gateway gets", toolset.GroupRules(nil, toolset.NewGroup(served)), []*clusterv1.GroupRule{
		{Rule: rules("args.a != 7")[0]}, {Rule: rules("args.a < 5")[0], ServerId: lamps, Tool: "read"},
	})
}
