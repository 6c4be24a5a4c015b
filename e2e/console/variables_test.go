package console

import (
	"testing"

	"queqiao/e2e/harness"
)

func TestPinningAServerToEachEndpointsVariable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	agent, endpoint := w.addAgent("Bear")
	server := w.addMCP("Home", homeServer())
	binding := w.bind(endpoint, server)
	b := w.ownerAt(t, desk)

	b.open("/servers/" + server + "/settings")
	b.click("Pin an argument")
	b.fill("Name", "room")
	b.fill("Value", "${endpoint.var.room}")
	b.click("Save")
	b.see("${endpoint.var.room} is not a variable")
	b.fill("Value", "${endpoint.vars.room}")
	b.click("Save")
	b.see("Saved.")

	const missing = "This endpoint has no value for ${endpoint.vars.room}"
	b.open("/")
	b.see(missing)
	b.open("/why?tool=set_light&endpoint=" + endpoint)
	b.see("The endpoint lacks a value that “Home” needs", missing)
	b.click("Set the value")
	b.click("Add a variable")
	b.fill("Name", "room")
	b.fill("Value", "nursery")
	b.click("Save")
	b.see("Saved.")
	harness.ExpectCall(t, agent, "set_light", `{"room":"vault"}`, `{"room":"nursery"}`)

	b.open("/bindings/" + binding)
	b.click("Pin an argument")
	b.fill("Name", "level")
	b.fill("Value", "30")
	b.click("Save")
	b.see("Saved.")
	b.open("/bindings/" + binding)
	if got := b.read("Value"); got != "30" {
		t.Errorf("the binding's pin reads %q", got)
	}
	b.open("/endpoints/" + endpoint + "/settings")
	if got := b.read("Value"); got != "nursery" {
		t.Errorf("the variable reads %q", got)
	}
}
