package console

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestAStagedChangeIsComparedAndRolledBack(t *testing.T) {
	t.Parallel()
	w, tools := newWorld(t, harness.Options{}), homeServer()
	tools.AddTool(&mcp.Tool{Name: "sing", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "no voice"}}}, nil
	})
	home := w.addMCP("Home", tools)
	bear, bearID := w.addAgent("Bear")
	fox, foxID := w.addAgent("Fox")
	owl, owlID := w.addAgent("Owl")
	w.bind(owlID, home)
	b := w.ownerAt(t, desk)
	sings := func(endpointID string) bool {
		preview := must(v1.NewEndpointServiceClient(w.Operator).PreviewEndpoint(w.ctx, &v1.PreviewEndpointRequest{Id: endpointID})).in(t)
		return strings.Contains(preview.GetListJson(), `"sing"`)
	}

	b.open("/groups")
	b.click("Add a group")
	b.fill("Name", "Toys")
	b.click("Add")
	b.click("Bind a server")
	b.click("Home")
	b.click("sing")
	b.click("Bind")
	b.see("Tools offered: 3 of 4")
	group := evaluate[string](b, `location.pathname`)

	b.open("/endpoints")
	tick := func(name string) {
		b.waitFor(`!document.querySelector("[aria-label='Tick “` + name + `”']").click()`)
	}
	tick("Bear")
	w.addEndpoint(&v1.Endpoint{Name: "Newcomer"})
	b.see("Newcomer") // the update must keep the tick
	tick("Fox")
	b.see("Ticked: 2")
	b.fill("Move to…", "Toys")
	b.click("Move")
	b.see("2 endpoints were changed.")

	b.open(group)
	b.click("Home")
	b.click("sing")
	b.fill("Who gets this change", "Some endpoints first")
	b.click("Bear")
	b.click("Save")
	b.see("Revision 3 is staged", "1 chosen endpoint", "+ sing")
	harness.ExpectCall(t, bear, "sing", `{}`, "no voice")
	harness.ExpectCall(t, bear, "set_light", `{"room":"hall"}`, "hall")
	harness.ExpectCall(t, fox, "set_light", `{"room":"den"}`, "den")
	b.see("Calls\t1\t2", "Error rate\t0.0%\t50.0%")
	if sings(foxID) {
		t.Error("an endpoint outside the stage is offered its tool")
	}

	b.click("Roll back")
	if shown := b.see("The whole group now has revision 2.", "Tools offered: 3 of 4"); strings.Contains(shown, "staged") || sings(bearID) {
		t.Errorf("the staged revision outlives its rollback:\n%s", shown)
	}

	harness.ExpectCall(t, owl, "unlock_door", `{}`, "unlock_door")
	b.open("/calls")
	b.see("unlock_door")
	b.fill("Group", "Toys")
	b.waitFor(`location.search.includes("group=Toys")`)
	if shown := b.see("sing", "set_light"); strings.Contains(shown, "unlock_door") {
		t.Errorf("a group's calls include another endpoint's:\n%s", shown)
	}
}
