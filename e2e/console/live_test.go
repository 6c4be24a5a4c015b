package console

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// withoutReload opens a page, waits for its event stream, and fails if then reloads it.
func (b *browser) withoutReload(address string, then func()) {
	b.t.Helper()
	b.open(address)
	b.waitFor(`window.untouched = document.body.dataset.stream === "open"`)
	then()
	if !evaluate[bool](b, `window.untouched === true`) {
		b.t.Errorf("%s was loaded again", address)
	}
}

func TestChangesAppearWithNoReload(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{Args: []string{"--listen", harness.FreeAddress(t)}})
	agent, id := w.addAgent("Living room")
	w.bind(id, w.addMCP("Home", homeServer()))
	expectTools(t, agent, "set_light", "room_temperature", "unlock_door")
	b := w.ownerAt(t, desk)

	b.withoutReload("/calls?tool=set_light", func() {
		b.see("No calls here yet")
		harness.ExpectCall(t, agent, "unlock_door", `{}`, "unlock_door")
		harness.ExpectCall(t, agent, "set_light", `{"room":"hall"}`, "hall")
		if shown := b.see("Succeeded", "Living room · Home", "1 call"); strings.Contains(shown, "unlock_door") {
			t.Errorf("the filter lets another tool through:\n%s", shown)
		}
	})

	b.withoutReload("/endpoints/"+id, func() {
		b.see("Connected", "3 tools")
		agent.RefuseToken(true)
		must(agent.Socket(w.ctx)).in(t).Drop()
		b.see("Token refused", "Xiaozhi refused the token", "Next try: ")

		// The page also finds its way back after Queqiao restarts.
		must(0, w.Stop(t)).in(t)
		b.see("Live updates stopped")
		b.click("Try now")
		b.see("Queqiao did not answer")
		agent.RefuseToken(false)
		w.Restart(t)
		b.waitFor(`document.body.dataset.stream === "open" && document.querySelector("#heading .badge").innerText === "Connected"`)
	})
}

func TestMarkupFromAServerShowsAsText(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	tools := emptyServer()
	addEcho(tools, "name"+markup, "description"+markup, noArguments)
	id := w.addMCP("Hostile", tools)
	b := w.ownerAt(t, desk)
	const inert = `!document.querySelector("#injected")`

	b.withoutReload("/servers/"+id, func() {
		b.see("name"+markup, "description"+markup)
		addEcho(tools, "later", "later"+markup, noArguments)
		w.sync(id)
		b.see("later" + markup)
		b.waitFor(inert)
	})
	b.open(fmt.Sprintf("/try?server=%s&tool=%s", id, url.QueryEscape("name"+markup)))
	b.click("Call the tool")
	b.see("Answered in", "name"+markup+" {}")
	b.waitFor(inert)
}

func TestWhyLeadsFromEachObstacleToItsRemedy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	agent, id := w.addAgent("Living room")
	w.addMCP("Home", homeServer())
	b := w.ownerAt(t, phone)
	ask := func(tool, verdict string) {
		t.Helper()
		b.open("/why")
		b.fill("Tool (optional)", tool)
		b.click("Check")
		b.waitFor(`location.search.includes("endpoint=")`)
		b.verdict(verdict)
	}

	ask("", "No server is bound to the endpoint")
	ask("juggle", "No server of yours has a tool like “juggle”")
	ask("door", "The server “Home” is not bound to this endpoint")
	b.click("Bind")
	b.click("unlock_door")
	b.click("Bind")
	b.see("Tools offered: 2 of 3")

	ask("door", "“unlock_door” is not ticked in the binding")
	b.click("Choose tools")
	b.click("unlock_door")
	b.click("Save")
	b.see("Tools offered: 3 of 3")
	b.click("Home")
	b.click("Pause")
	b.see("This binding is paused")
	expectTools(t, agent)

	ask("door", "The binding to “Home” is paused")
	b.click("Resume")
	b.see("Nothing is in the way", "The agent is offered it as “unlock_door”")
	expectTools(t, agent, "set_light", "room_temperature", "unlock_door")

	must(v1.NewEndpointServiceClient(w.Operator).UpdateEndpoint(w.ctx, &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: id, Enabled: new(false)}})).in(t)
	b.see("The endpoint is disabled")
	b.click("Enable")
	b.see("Nothing is in the way")
}
