package console

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// expectTools waits until an agent sees these tools and the built-in one, and no other.
func expectTools(t *testing.T, agent *simulator.Agent, want ...string) {
	t.Helper()
	want = slices.Sorted(slices.Values(append(want, "queqiao_result")))
	var got []string
	if _, err := agent.WaitForTools(harness.Context(t), func(tools []simulator.Tool) bool {
		got = slices.Sorted(slices.Values(simulator.Names(tools)))
		return slices.Equal(got, want)
	}); err != nil {
		t.Fatalf("the agent sees %q, want %q: %v", got, want, err)
	}
}

func TestFirstRunOnAPhone(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, harness.Options{})
	agent := harness.Xiaozhi(t).NewAgent(simulator.Cloud)
	serverURL := harness.ServeHTTP(t, harness.MCPHandler(homeServer()))
	b := newBrowser(t, app.URL, phone)

	b.open("/")
	b.see("There is no account yet")
	b.open(app.WaitOutput(t, `http://\S+/welcome\S+`)[0])
	b.fill("Email", ownerEmail)
	b.fill("New password", harness.Password)
	b.click("Continue")
	b.click("Get started")

	b.fill("Endpoint URL", "not a URL")
	b.fill("Name (optional)", "Living room")
	b.click("Connect")
	b.waitFor(`document.activeElement.matches("[name=url][aria-invalid]") && document.querySelector("#answer [role=alert]")`)
	if url, name := b.read("Endpoint URL"), b.read("Name (optional)"); url != "not a URL" || name != "Living room" {
		t.Errorf("the failed form holds %q and %q", url, name)
	}
	b.fill("Endpoint URL", agent.URL())
	b.click("Connect")

	b.fill("MCP URL", serverURL)
	b.fill("Name", "Home")
	b.click("Test first")
	b.see("It works, and has 3 tools")
	b.click("Add")

	b.see("Ticked: 3")
	b.click("Select none")
	b.fill("Search tools", "room")
	b.click("Select all")
	if shown := b.see("Ticked: 2"); strings.Contains(shown, "unlock_door") {
		t.Errorf("the search for room shows:\n%s", shown)
	}
	b.click("Bind")

	b.see("Connected", "2 tools", "All set")
	b.fill("Tool", "set_light")
	b.fill("level", "eighty")
	b.fill("room (required)", `the "big" 客厅`)
	b.click("Call the tool")
	b.see(`"level" must be JSON`)
	b.fill("level", "9007199254740993")
	b.fill("colour", "warm")
	b.click("Call the tool")
	b.see("Answered in", `set_light {"room":"the \"big\" 客厅","level":9007199254740993,"colour":"warm"}`)
	expectTools(t, agent, "set_light", "room_temperature")

	b.click("Finish")
	b.see("Tools offered: 2 of 3")

	b.open("/endpoints/new")
	b.fill("Endpoint URL", agent.NewURL())
	b.click("Connect")
	b.see("Another of your endpoints is for the same agent")
	other := harness.Xiaozhi(t).NewAgent(simulator.Cloud)
	b.click("Settings")
	b.fill("Endpoint URL", other.URL())
	b.click("Save")
	expectTools(t, other)
	b.see("Bind a server to give this agent its tools")
	b.click("Settings")
	b.click("Remove the stored “Endpoint URL”")
	b.click("Save")
	b.see("Outlet only")
	b.click("Settings")
	b.click("Delete this endpoint")
	b.see("lose these tools at once")
	b.click("Delete")
	b.see("Endpoint deleted.")
	if left := must(v1.NewEndpointServiceClient(app.Operator).ListEndpoints(t.Context(), &v1.ListEndpointsRequest{})).in(t).GetEndpoints(); len(left) != 1 || left[0].GetName() != "Living room" {
		t.Errorf("the endpoints left are %v", left)
	}
}

func TestTheDemosLinkOpensLiveData(t *testing.T) {
	t.Parallel()
	demo := harness.Start(t, harness.Command(t, "serve", "--demo",
		"--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"))
	link := demo.WaitOutput(t, `(http://\S+)/welcome\S+`)
	b := newBrowser(t, link[1], desk)
	b.open(link[0])
	b.see("All is well", "Connected")
	b.click("Calls")
	b.see("Latest calls", "Succeeded")
}

func TestByKeyboardAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	b := newBrowser(t, w.URL, desk)
	b.open("/endpoints/new")
	b.see("Sign in")
	b.do(chromedp.KeyEvent(kb.Tab + ownerEmail + kb.Tab + harness.Password + kb.Enter))
	b.see("Where to find the URL")

	b.do(chromedp.KeyEvent(kb.Tab))
	b.waitFor(`document.activeElement.innerText === "Skip to content" && document.activeElement.getBoundingClientRect().top >= 0`)
	b.do(chromedp.KeyEvent(kb.Enter + kb.Tab + w.xiaozhi.NewAgent(simulator.Relay).URL() + kb.Enter))
	b.see("A server is where tools come from")
}

func TestTheLanguageFollowsTheBrowserUntilItIsSwitched(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	agent := w.xiaozhi.NewAgent(simulator.Cloud)
	agent.RefuseToken(true)
	id := w.addEndpoint(&v1.Endpoint{Url: agent.URL()})
	b := newBrowser(t, w.URL, look{"zh-CN", "light", 375})

	b.open("/sign-in")
	b.fill("邮箱", ownerEmail)
	b.fill("密码", "a wrong password")
	b.click("登录")
	b.waitFor(`/\p{Script=Han}/u.test(document.querySelector("#answer").innerText)`)
	b.signIn(ownerEmail)
	b.open("/endpoints/" + id)
	b.see("令牌被拒", "小智拒绝了", "个月后")

	b.click("English")
	b.see("Token refused", "Xiaozhi refused", " months")
	b.waitFor(`document.documentElement.lang === "en"`)

	b.open("/settings")
	b.fill("Appearance", "Dark")
	b.click("Save")
	b.waitFor(`getComputedStyle(document.documentElement).colorScheme === "dark"`)
	b.click("Sign out")
	b.see("Lost your password?")
	b.open("/servers")
	b.see("Lost your password?")
}
