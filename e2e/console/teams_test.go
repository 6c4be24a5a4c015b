package console

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// invite makes a link with which someone joins the tenant that b is in.
func (b *browser) invite(email, role string) string {
	b.t.Helper()
	b.open("/settings/members")
	b.fill("Email", email)
	b.fill("Role", role)
	b.click("Make an invitation link")
	return b.secret()
}

func TestAColleagueIsInvitedSwitchesTenantAndIsRemoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	w.addEndpoint(&v1.Endpoint{Name: "Reception"})
	ann := w.AddUser(t, "ann@example.com")
	must(v1.NewEndpointServiceClient(ann.Conn).CreateEndpoint(w.ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "Bedroom"}})).in(t)
	owner, colleague := w.ownerAt(t, desk), newBrowser(t, w.URL, phone)

	owner.invite("typo@example.com", "Owner")
	owner.see("Pending invitations", "typo@example.com")
	owner.click("Cancel invitation")
	owner.see("Invitation cancelled.")
	owner.fill("Name", "Studio")
	owner.click("Save")
	owner.see("Saved.")

	colleague.open(owner.invite("ann@example.com", "Editor"))
	colleague.see("Join “Studio”. Your role: Editor.")
	colleague.click("I already have an account")
	colleague.waitFor(`location.pathname === "/sign-in"`)
	colleague.fill("Email", "ann@example.com")
	colleague.fill("Password", harness.Password)
	colleague.click("Sign in")
	colleague.click("Accept the invitation")
	colleague.waitFor(`location.pathname === "/"`)
	showsOnly := func(own, other string) {
		t.Helper()
		colleague.open("/endpoints")
		if shown := colleague.see(own); strings.Contains(shown, other) {
			t.Errorf("the page shows another tenant's %s:\n%s", other, shown)
		}
	}
	switchFrom := func(tenant string) {
		t.Helper()
		colleague.click(tenant)
		colleague.click("Switch")
		colleague.waitFor(`location.pathname === "/"`)
	}
	showsOnly("Reception", "Bedroom")
	switchFrom("Studio")
	showsOnly("Bedroom", "Reception")

	// Another tab switches while this one holds a form.
	colleague.open("/settings/keys")
	studio := must(v1.NewAccountServiceClient(w.Operator).GetMe(w.ctx, &v1.GetMeRequest{})).in(t).GetTenant().GetId()
	evaluate[bool](colleague, `fetch("/tenants/`+studio+`/switch", {method: "POST"}).then((response) => response.ok)`)
	colleague.fill("Name", "Laptop")
	colleague.click("Create key")
	colleague.see("You have switched tenant since this page was opened.")

	owner.open("/settings/members")
	owner.click("ann@example.com")
	owner.see("Remove this member")
	owner.fill("Role", "Viewer")
	owner.click("Save")
	owner.see("Saved.")
	colleague.open("/endpoints/new")
	colleague.see("You are a viewer in this tenant")
	colleague.waitFor(`document.querySelector("main form[method=post] input:disabled") && !document.querySelector("main form[method=post] button:enabled")`)

	showsOnly("Reception", "Bedroom")
	colleague.waitFor(`document.body.dataset.stream === "open"`)
	owner.click("ann@example.com")
	owner.click("Remove this member")
	owner.click("Remove")
	colleague.see("You no longer have access to the tenant that you were in.") // with no click or reload
	colleague.click("Switch")
	colleague.waitFor(`location.pathname === "/"`)
	showsOnly("Bedroom", "Reception")

	owner.open("/settings/audit?q=viewer")
	owner.see("Changed a member: role editor → viewer", "Removed a member: role viewer → none")
}

func TestADoubleClickSendsAFormOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	b := w.ownerAt(t, desk)
	// The second click waits for the answer to the first, as it does on a fast connection.
	doubleClick := func() {
		t.Helper()
		evaluate[bool](b, `(window.sent = window.clicked = 0, addEventListener("submit", () => sent++), addEventListener("click", () => clicked++), true)`)
		for count := range int64(2) {
			at := evaluate[[2]float64](b, `(() => {
				const box = document.querySelector("main .form button").getBoundingClientRect();
				return [box.x + box.width / 2, box.y + box.height / 2];
			})()`)
			for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
				event := input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1], Button: "left", ClickCount: count + 1}
				must(chromedp.Call(b.ctx, input.DispatchMouseEvent, event)).in(t)
			}
			b.secret()
			b.waitFor(`!document.querySelector("[aria-busy]")`)
		}
		b.waitFor(`clicked === 2`)
		if sent := evaluate[int](b, `sent`); sent != 1 {
			t.Errorf("a double click sent the form %d times", sent)
		}
	}

	b.open("/settings/keys")
	b.fill("Name", "Laptop")
	doubleClick()
	if name := b.read("Name"); name != "" {
		t.Errorf("the form still holds %q, so Enter would make a second key", name)
	}
	b.open("/endpoints/" + w.addEndpoint(&v1.Endpoint{Name: "Editor"}) + "/outlet") // its form has no field to require
	doubleClick()
	if keys := must(v1.NewAccountServiceClient(w.Operator).ListKeys(w.ctx, &v1.ListKeysRequest{})).in(t).GetKeys(); len(keys) != 2 {
		t.Errorf("keys = %v, want one of each form", keys)
	}
}
