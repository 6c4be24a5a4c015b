package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// addGroup returns the address of a new group that has all the tools of some servers.
func (v *visitor) addGroup(name string, serverIDs ...string) string {
	v.t.Helper()
	group := &v1.Group{Name: name, Bindings: map[string]*v1.Binding{}}
	for _, id := range serverIDs {
		group.Bindings[id] = &v1.Binding{AllTools: true}
	}
	return "/groups/" + must(v.CreateGroup(v.t.Context(), &v1.CreateGroupRequest{Group: group})).in(v.t).GetId()
}

// offers checks the names of the servers' tools that an endpoint is offered.
func (v *visitor) offers(endpointID, want string) {
	v.t.Helper()
	var names []string
	for _, tool := range must(v.PreviewEndpoint(v.t.Context(), &v1.PreviewEndpointRequest{Id: endpointID})).in(v.t).GetTools() {
		if tool.GetServerId() != "" {
			names = append(names, tool.GetName())
		}
	}
	if slices.Sort(names); strings.Join(names, " ") != want {
		v.t.Fatalf("%s is offered %q, want %q", v.endpoint(endpointID).GetName(), names, want)
	}
}

func (v *visitor) isIn(endpointID string, want ...string) {
	v.t.Helper()
	if got := v.endpoint(endpointID); !slices.Equal(got.GetGroups(), want) {
		v.t.Fatalf("%s is in %q, want %q", got.GetName(), got.GetGroups(), want)
	}
}

func TestAGroupIsMadeGivenToolsAndDeleted(t *testing.T) {
	t.Parallel()
	ann := newSite(t).firstAdmin()
	home := ann.addServer(&v1.Server{Name: "Home", Url: serverURL})
	group := ann.open("/groups/new").form("Add").set("name", "Toys").toggle("is_default", "on").send().shows("Default group", "No tools yet").address
	ann.open("/groups/new").form("Add").set("name", "Toys").send().refuses("name", "exists already")

	binding := group + "/servers/" + home
	ann.open(group + "/servers").shows("Home")
	ann.open(binding+"/new").form("Bind").toggle("tool", "door").send().shows("Tools offered: 1 of 2", "light")
	if got := ann.open(binding + "/new").address; got != binding {
		t.Errorf("binding a second time leads to %s, want %s", got, binding)
	}
	ann.open("/endpoints/new").form("Continue").set("name", "Bear").send().shows("From the group “Toys”")
	bear := must(ann.ListEndpoints(t.Context(), &v1.ListEndpointsRequest{Group: "Toys"})).in(t).GetEndpoints()[0].GetId()
	ann.open("/endpoints/new").form("Continue").set("name", "Loner").set("groups", "").send()
	ann.open(group+"/endpoints").shows("Bear", "Endpoints 1")

	pinning := ann.open(binding).form("Save")
	pinning.values["pin.key"], pinning.values["pin.value"] = []string{"room"}, []string{"hall"} // as in an added row
	pinning.send().shows("Revision 3")
	shape := ann.open(binding+"/shape?tool=light").form("Save").set("name", "lamp")
	shape.send().shows("→ lamp")
	ann.offers(bear, "lamp")
	for _, address := range []string{"/endpoints/" + bear, "/endpoints/" + bear + "/tools", "/why?endpoint=" + bear, "/why?tool=door&endpoint=" + bear, "/why?tool=lamp&endpoint=" + bear} {
		ann.open(address).shows("From the group “Toys”")
	}
	ann.open("/endpoints/" + bear).shows("Revision 4" + "1 server") // with no count of endpoints, which it has not asked for
	ann.open("/servers/" + home + "/endpoints").shows("Toys")
	ann.open("/servers/" + home + "/delete").shows("The group “Toys” loses its tools")

	ann.open(binding).form("Save").toggle("enabled", "on").send().shows("Paused")
	ann.offers(bear, "")
	ann.open("/why?endpoint=" + bear).shows("is paused")
	ann.open(group + "/revisions").shows("Enabled: yes → no").form("Restore").send().shows("The whole group now has revision 6.")
	ann.offers(bear, "lamp")

	if pin := must(ann.ListGroups(t.Context(), &v1.ListGroupsRequest{})).in(t).GetGroups()[0].GetBindings()[home].GetPin(); pin["room"] != `"hall"` {
		t.Errorf("after later edits, the pins are %v", pin)
	}

	ann.open(group+"/settings").form("Save").set("name", "Bears").send().shows("Saved.")
	ann.isIn(bear, "Bears")
	ann.open(group+"/delete").shows("1 endpoint loses its tools").form("Delete").send().shows("Group deleted.", "No groups yet")
	ann.offers(bear, "")
}

func TestAnEditOfAGroupReachesOnlyThoseItIsStagedTo(t *testing.T) {
	t.Parallel()
	ann := newSite(t).firstAdmin()
	home := ann.addServer(&v1.Server{Name: "Home", Url: serverURL})
	group := ann.addGroup("Toys", home)
	binding := group + "/servers/" + home
	bear, fox := ann.addEndpoint(&v1.Endpoint{Name: "Bear", Groups: []string{"Toys"}}), ann.addEndpoint(&v1.Endpoint{Name: "Fox", Groups: []string{"Toys"}})

	shape := ann.open(binding).form("Shape").set("stage", "some").send()
	shape.form("Save").set("name", "slip").send().refuses("stage", "A stage needs")

	edit := ann.open(binding).form("Save").toggle("tool", "door").set("stage", "some")
	edit.send().refuses("stage", "A stage needs")
	edit.set("stage.percent", "101").send().refuses("stage.percent")
	ann.offers(fox, "door light")
	early := edit.set("stage.percent", "").toggle("stage.endpoint_ids", bear).send().shows("Revision 2 is staged", "1 chosen endpoint", "- door").form("Promote")
	ann.offers(bear, "light")
	ann.offers(fox, "door light")

	ann.open(binding+"/delete").shows("This is the staged revision").form("Unbind").send().shows("Revision 3 is staged", "Removed")
	ann.offers(bear, "")
	ann.open("/endpoints/"+fox).shows("Tools offered: 2 of 2", "From the group “Toys”", "Revision 1")
	ann.open(binding).shows("newest revision does not have that server")
	early.send().refuses("version")

	ann.open(group+"/stage").form("Save").set("stage.percent", "100").send().shows("100% of the group, 1 chosen endpoint")
	ann.offers(fox, "")
	ann.open(group).form("Roll back").send().shows("The whole group now has revision 1.")
	ann.offers(bear, "door light")

	ann.open(binding+"/shape?tool=door").form("Save").set("name", "gate").set("stage", "some").toggle("stage.endpoint_ids", fox).send()
	ann.offers(bear, "door light")
	ann.open(group).form("Promote").send().shows("The whole group now has revision 4.")
	ann.offers(bear, "gate light")
}

func TestTickedEndpointsChangeTogether(t *testing.T) {
	t.Parallel()
	ann := newSite(t).firstAdmin()
	ann.addGroup("none")
	ann.addGroup("Toys")
	bear, fox, owl := ann.addEndpoint(&v1.Endpoint{Name: "Bear"}), ann.addEndpoint(&v1.Endpoint{Name: "Fox"}), ann.addEndpoint(&v1.Endpoint{Name: "Owl"})
	two := func(button string) *form {
		return ann.open("/endpoints").form(button).toggle("endpoint_ids", bear).toggle("endpoint_ids", fox)
	}
	ann.open("/endpoints").form("Disable").send().shows("Tick at least one endpoint.")
	two("Enable").send().shows("Nothing was changed.")
	two("Disable").send().shows("2 endpoints were changed.")
	if ann.endpoint(fox).GetEnabled() || !ann.endpoint(owl).GetEnabled() {
		t.Error("the ticked endpoints, and only they, should be disabled")
	}
	two("Move").send().refuses("to_groups")
	two("Move").set("to_groups", "group:none").send()
	ann.isIn(fox, "none")
	if shown := textOf(ann.open("/endpoints?group=none").shows("Bear", "Fox").root); strings.Contains(shown, "Owl") {
		t.Errorf("the list of a group shows an endpoint outside it: %s", shown)
	}
	two("Move").set("to_groups", "none").send()
	ann.isIn(fox)

	settings := "/endpoints/" + owl + "/settings"
	ann.open(settings).form("Save").set("groups", "", "none", "Toys").send()
	ann.open(settings).form("Save").send().shows("Nothing was changed.")
	ann.isIn(owl, "none", "Toys")

	two("Delete").send().shows("Delete 2 endpoints?", "Fox, Bear").form("Delete").send().shows("2 endpoints were deleted.", "Owl")

	for i := range 50 {
		ann.addEndpoint(&v1.Endpoint{Name: fmt.Sprint("Toy ", i), Groups: []string{"Toys"}})
	}
	ann.open("/endpoints?group=Toys").form("Delete").toggle("whole_group", "Toys").send().
		shows("Delete 51 endpoints?").form("Delete").send().shows("51 endpoints were deleted.")
	if answer := ann.request(http.MethodPost, "/endpoints/delete", nil); answer.status != http.StatusBadRequest {
		t.Errorf("deleting with nothing named = %d", answer.status)
	}
}
