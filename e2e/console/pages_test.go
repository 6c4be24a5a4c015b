package console

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"google.golang.org/grpc"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

var screenshots = flag.String("screenshots", "", "directory in which TestEveryPage saves each page, in every language, theme and width")

// markup would run, or at least make an element, if a page failed to escape it.
const markup = `<img src=x onerror="throw 'injected'"><b id="injected">`

// furnish fills a world with something in each state, and returns pages that differ only by state.
func furnish(t *testing.T) (*world, []string) {
	managed := harness.Xiaozhi(t).NewAgent(simulator.Relay)
	w := newWorld(t, harness.Options{Config: harness.Object{
		"mcpEndpoint": managed.URL(),
		"mcpServers":  harness.Object{"notes": harness.Object{"url": harness.ServeHTTP(t, harness.MCPHandler(harness.NewMCPServer()))}},
	}})
	homeTools, hostile := homeServer(), emptyServer()
	addEcho(hostile, markup, markup, fmt.Sprintf(`{"type":"object","properties":{%q:{"enum":[%[1]q],"description":%[1]q}}}`, markup))
	home, marked, notes := w.addMCP("Home", homeTools), w.addMCP(markup, hostile), harness.WaitForServer(t, w.Operator, "notes", "").GetId()
	down := w.addServer(&v1.Server{Name: "Music", Url: "http://" + harness.FreeAddress(t) + "/mcp"})
	dialIn := w.addServer(&v1.Server{Name: "Workshop", Kind: v1.ServerKind_SERVER_KIND_DIAL_IN})

	agent, living := w.addAgent("Living room")
	binding := w.bind(living, home)
	w.bind(living, down)
	refusing := w.xiaozhi.NewAgent(simulator.Cloud)
	refusing.RefuseToken(true)
	refused := w.addEndpoint(&v1.Endpoint{Name: "Nursery", Url: refusing.URL()})
	outlet := w.addEndpoint(&v1.Endpoint{Name: "Editor", Description: markup})
	w.bind(outlet, marked)
	for range 3 {
		harness.ExpectCall(t, agent, "set_light", `{"room":"hall"}`, "hall")
	}
	harness.ExpectCall(t, agent, "room_temperature", `{}`, "room")

	schedules := v1.NewScheduleServiceClient(w.Operator)
	for _, repeat := range []v1.Repeat{v1.Repeat_REPEAT_ONCE, v1.Repeat_REPEAT_WEEKLY} {
		must(schedules.CreateSchedule(w.ctx, &v1.CreateScheduleRequest{
			EndpointId: living, Tool: "set_light", ArgumentsJson: fmt.Sprintf(`{"room":%q}`, markup), AfterSeconds: 7200, Repeat: repeat, Device: markup,
		})).in(t)
	}

	notebooks := v1.NewNoteServiceClient(w.Operator)
	must(notebooks.UploadNotes(w.ctx, &v1.UploadNotesRequest{
		EndpointId: living, File: markup, Content: []byte("# 保修\n整机两年。\n# Help\nhttps://example.com/" + strings.Repeat("long", 30)),
	})).in(t)
	must(notebooks.CreateNote(w.ctx, &v1.CreateNoteRequest{EndpointId: living, Text: markup})).in(t)

	groups := v1.NewGroupServiceClient(w.Operator)
	toys := must(groups.CreateGroup(w.ctx, &v1.CreateGroupRequest{Group: &v1.Group{
		Name: "Toys", Description: markup, Bindings: map[string]*v1.Binding{home: {AllTools: true}},
		Allow: []*v1.Rule{{When: `!has(args.room) || args.room in ["hall", "客厅"]`, Refusal: markup}, {When: `endpoint.name != "` + strings.Repeat("long", 30) + `"`}},
	}})).in(t).GetId()
	calm := must(groups.CreateGroup(w.ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: markup, Bindings: map[string]*v1.Binding{marked: {AllTools: true}}}})).in(t).GetId()
	toy := w.xiaozhi.NewAgent(simulator.Cloud)
	bear := w.addEndpoint(&v1.Endpoint{Name: "Bear", Url: toy.URL(), Groups: []string{"Toys", markup}})
	must(groups.UpdateGroup(w.ctx, &v1.UpdateGroupRequest{Group: &v1.Group{
		Id: toys, Stage: &v1.Stage{Percent: 10, EndpointIds: []string{bear}},
		Bindings: map[string]*v1.Binding{home: {Tools: []string{"set_light"}}, notes: {AllTools: true}},
	}})).in(t)
	harness.ExpectCall(t, toy, "set_light", `{"room":"hall"}`, "hall")

	addEcho(homeTools, "room_temperature", "Tells how warm a room is.", lightSchema)
	w.sync(home)
	market := v1.NewMarketServiceClient(w.Operator)
	must(market.PublishServer(w.ctx, &v1.PublishServerRequest{ServerId: home, Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_SHARED})).in(t)
	guest := w.AddUser(t, "guest@example.com")
	must(v1.NewAccountServiceClient(guest.Conn).CreateKey(w.ctx, &v1.CreateKeyRequest{Name: "laptop"})).in(t)
	invitation := w.formTeams(guest)

	return w, []string{
		"/", "/endpoints/" + living, "/endpoints/" + refused, "/endpoints/" + living + "/tools", "/endpoints/" + outlet + "/tools",
		"/endpoints/" + living + "/schedules", "/endpoints/" + living + "/notes",
		"/servers/" + home, "/servers/" + home + "/changes", "/servers/" + home + "/endpoints", "/servers/" + home + "/sharing",
		"/servers/" + home + "/settings", "/servers/" + notes + "/settings", "/servers/" + down, "/servers/" + marked,
		"/servers/" + dialIn + "/dial-in", "/bindings/" + binding, "/bindings/" + binding + "/shape?tool=set_light",
		"/why?endpoint=" + living + "&tool=room", "/why?endpoint=" + refused, "/servers/new/mcp?for=" + refused,
		"/bindings/new?server=" + home + "&endpoint=" + refused + "&for=" + refused,
		"/try?endpoint=" + living + "&tool=set_light&for=" + living, "/try?server=" + marked + "&tool=" + url.QueryEscape(markup),
		"/groups/" + toys, "/groups/" + toys + "/servers/" + home, "/groups/" + calm + "/servers/" + marked,
		"/endpoints/" + bear, "/endpoints/" + bear + "/settings", "/endpoints/delete?ids=" + bear,
		"/admin/users/" + guest.GetId(), invitation, "/sign-in", "/sign-up", must(v1.NewUserServiceClient(w.Operator).InviteUser(w.ctx, &v1.InviteUserRequest{Email: "new@example.com"})).in(t).GetUrl(),
	}
}

// formTeams makes guest and the admin owners of each other's tenant, and returns a pending invitation for the admin.
func (w *world) formTeams(guest *harness.User) (url string) {
	session := must(v1.NewAccountServiceClient(w.Operator).SignIn(w.ctx, &v1.SignInRequest{Email: ownerEmail, Password: harness.Password})).in(w.t)
	admin := harness.Dial(w.t, w.GRPCAddress, session.GetToken())
	invite := func(from *grpc.ClientConn, email string) *v1.Link {
		return must(v1.NewTenantServiceClient(from).InviteMember(w.ctx, &v1.InviteMemberRequest{Email: email, Role: v1.Role_ROLE_OWNER})).in(w.t)
	}
	must(v1.NewTenantServiceClient(admin).RenameTenant(w.ctx, &v1.RenameTenantRequest{Name: markup})).in(w.t)
	for to, link := range map[*grpc.ClientConn]*v1.Link{admin: invite(guest.Conn, ownerEmail), guest.Conn: invite(admin, guest.GetEmail())} {
		must(v1.NewAccountServiceClient(to).AcceptInvitation(w.ctx, &v1.AcceptInvitationRequest{Token: link.GetToken()})).in(w.t)
	}
	invite(admin, "colleague@example.com")
	return invite(w.AddUser(w.t, "neighbour@example.com").Conn, ownerEmail).GetUrl()
}

var id = regexp.MustCompile(`[0-9a-f-]{36}`)

// route names the page that an address leads to, whatever it is about.
func route(address string) string {
	path := must(url.Parse(address)).value.Path
	for _, section := range []string{"/templates/", "/manual/"} {
		if strings.HasPrefix(path, section) {
			return section + "id"
		}
	}
	return id.ReplaceAllString(path, "id")
}

// faults lists what is wrong with the open page.
const faults = `(async () => {
	const found = [];
	new ReportingObserver((reports) => found.push(...reports.map(({ body }) => "blocked by " + body.effectiveDirective)),
		{ types: ["csp-violation"], buffered: true }).observe();
	const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
	for (const { id, impact, nodes } of violations) {
		if (["serious", "critical"].includes(impact)) found.push("axe: " + id + ": " + nodes.map((node) => node.html));
	}
	const [{ responseStatus }] = performance.getEntriesByType("navigation");
	if (responseStatus !== 200) found.push("status " + responseStatus + ": " + document.body.innerText);
	if (document.documentElement.scrollWidth > %d) found.push("it scrolls sideways");
	if (document.documentElement.lang !== %q) found.push("its language is " + document.documentElement.lang);
	for (const { firstChild: text } of document.querySelectorAll("h1, .sections span")) {
		if (!(text instanceof Text)) continue;
		for (const { 0: word, index } of text.data.matchAll(/[a-z]+/gi)) {
			const range = new Range();
			range.setStart(text, index), range.setEnd(text, index + word.length);
			if (range.getClientRects().length > 1) found.push("a line ends within " + word);
		}
	}
	if (document.querySelector("#injected")) found.push("markup became elements");
	for (const { name } of performance.getEntriesByType("resource")) {
		if (new URL(name).origin !== location.origin) found.push("it loads " + name);
	}
	return found;
})()`

// TestEveryPage follows every kind of link. Between them, its two looks have both languages,
// both themes and both widths. English, which is longer, has the narrow one.
func TestEveryPage(t *testing.T) {
	t.Parallel()
	axe := string(must(os.ReadFile(harness.NodeFile(t, "axe-core/axe.min.js"))).in(t))
	w, starts := furnish(t)
	starts = append(starts, "/manual/guides/README.md", "/manual/zh/first-tool.md", "/manual/performance.md") // the last has the widest tables
	looks := []look{phone, {"zh-CN", "light", 1280}}
	if *screenshots != "" {
		looks = append(looks, desk, look{"en", "dark", 1280}, look{"en", "light", 375},
			look{"zh-CN", "light", 375}, look{"zh-CN", "dark", 375}, look{"zh-CN", "dark", 1280})
	}
	for _, l := range looks {
		t.Run(l.String(), func(t *testing.T) {
			t.Parallel()
			b := w.ownerAt(t, l)
			if *screenshots == "" { // sent once, since it is half a megabyte
				must(chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: axe})).in(t)
			}
			queue, seen := append([]string{}, starts...), map[string]bool{"/endpoints/id/list.json": true, "/usage.csv": true}
			for _, address := range starts {
				seen[route(address)] = true
			}
			for i := 0; i < len(queue); i++ {
				b.open(queue[i])
				if *screenshots != "" {
					b.save(fmt.Sprintf("%s/%02d%s.png", l, i, strings.ReplaceAll(route(queue[i]), "/", "-")), l)
				} else {
					for _, fault := range evaluate[[]string](b, fmt.Sprintf(faults, l.width, l.language)) {
						t.Errorf("%s: %s", queue[i], fault)
					}
				}
				for _, link := range evaluate[[]string](b, `[...document.links].map((link) => link.href)`) {
					if !seen[route(link)] {
						queue, seen[route(link)] = append(queue, link), true
					}
				}
			}
			for _, deepest := range []string{"/admin/users/id/delete", "/bindings/id/apply", "/groups/id/stage", "/groups/id/servers/id/new", "/market/id", "/templates/id", "/settings/members/id/remove", "/tenants"} {
				if !seen[deepest] {
					t.Errorf("no link leads to %s", deepest)
				}
			}
		})
	}
}

// save grows the window to the page, so that bars fixed to its foot stay there.
func (b *browser) save(name string, l look) {
	path := filepath.Join(*screenshots, name)
	b.do(chromedp.EmulateViewport(l.width, evaluate[int64](b, `document.documentElement.scrollHeight`)))
	image := must(run(b, chromedp.CaptureScreenshot())).in(b.t)
	b.do(chromedp.EmulateViewport(l.width, 800))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, image, 0o644)); err != nil {
		b.t.Fatal(err)
	}
}
