package console

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestThePickerLosesNoChoice(t *testing.T) {
	t.Parallel()
	w, tools := newWorld(t, harness.Options{}), homeServer()
	hall, shed := w.addEndpoint(&v1.Endpoint{Name: "Hall"}), w.addEndpoint(&v1.Endpoint{Name: "Shed"})
	server := w.addMCP("Home", tools)
	page, b := "/bindings/"+w.bind(hall, server), w.ownerAt(t, desk)
	w.bind(shed, server)
	expect := func(after, endpoint, want string) {
		t.Helper()
		var got []string
		for _, tool := range must(v1.NewEndpointServiceClient(w.Operator).PreviewEndpoint(w.ctx, &v1.PreviewEndpointRequest{Id: endpoint})).in(t).GetTools() {
			got = append(got, tool.GetName()+map[bool]string{true: "?"}[tool.GetConfirm()])
		}
		if got := strings.Join(got, " "); got != want+" queqiao_result" {
			t.Errorf("after %s, the endpoint offers %q, want %q", after, got, want)
		}
	}

	b.open(page)
	b.click("room_temperature")
	b.click("Shape")
	b.see("Favourite")
	expect("unticking and pressing Shape", hall, "set_light unlock_door")
	b.fill("Name", "set_light")
	b.click("Save")
	b.see(`the tool "set_light" of the server "Home" has that name`)
	b.fill("Name", "door")
	b.click("Save")
	b.see("→ door")

	addEcho(tools, "fan", "Turns a room's fan on.", roomSchema)
	w.sync(server)
	b.click("Save")
	b.waitFor(`location.pathname.startsWith("/endpoints/")`)
	expect("saving a page that lacks a new tool", hall, "fan set_light door")

	b.open(page + "/shape?tool=set_light")
	b.fill("room", "hall")
	b.fill("level", "1.5")
	b.click("Save")
	b.see(`The value pinned for "level" of "set_light" does not fit`)
	b.fill("level", "")
	b.click("Save")
	b.see("Pinned arguments", "Saved.")
	expect("pinning", hall, "set_light door")

	b.click("Pause")
	b.see("This binding is paused")
	b.click("Apply to other endpoints")
	b.click("Shed")
	b.click("Apply")
	b.see("Applied to 1 endpoint.")
	expect("applying a paused binding", shed, "set_light door")

	tools.RemoveTools("unlock_door")
	tools.AddTool(&mcp.Tool{Name: "wipe", InputSchema: map[string]any{"type": "object"}, Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)}}, nil)
	w.sync(server)
	b.open(page)
	b.see("The server no longer has this tool.", `This new tool is not offered, because it takes "room"`)
	b.click("Shape")
	b.click("Remove this shape")
	if shown := b.see("Resume", "Ticked tools that ask first: 1"); strings.Contains(shown, "unlock_door") {
		t.Errorf("the shape of a tool that is gone stays:\n%s", shown)
	}

	b.click("Resume")
	b.waitFor(`document.readyState === "complete" && !document.body.innerText.includes("is paused")`)
	b.fill("Ask first", "Always ask")
	b.see("Ticked tools that ask first: 2")
	b.click("wipe")
	b.see("Ticked tools that ask first: 1")
	b.click("Save")
	b.waitFor(`location.pathname.startsWith("/endpoints/")`)
	expect("choosing to ask", hall, "set_light?")
}
