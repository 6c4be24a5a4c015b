package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// furnish gives a tenant one of each thing that limits what its members can do.
func (v *visitor) furnish(listingID string) {
	t := v.t
	hall, off := v.addEndpoint(&v1.Endpoint{Name: "Hall", Url: "wss://example.com/mcp/?token=1"}), v.addEndpoint(&v1.Endpoint{Name: "Off"})
	home, stopped := v.addServer(&v1.Server{Name: "Home", Url: "https://example.com/mcp"}), v.addServer(&v1.Server{Name: "Stopped", Url: "https://example.com/mcp"})
	v.addServer(&v1.Server{Name: "Workshop", Kind: v1.ServerKind_SERVER_KIND_DIAL_IN})
	v.bind(hall, home)
	v.bind(off, home)
	trial := &v1.Group{
		Id: strings.TrimPrefix(v.addGroup("Toys", home), "/groups/"), Stage: &v1.Stage{Percent: 50},
		Bindings: map[string]*v1.Binding{home: {Tools: []string{"light"}}},
	}
	v.addEndpoint(&v1.Endpoint{Name: "Bear", Groups: []string{"Toys"}})
	must(v.UpdateGroup(t.Context(), &v1.UpdateGroupRequest{Group: trial})).in(t)
	offered := v.addServer(&v1.Server{Name: "Offered", Url: "https://example.com/mcp"})
	must(v.OfferServer(t.Context(), &v1.OfferServerRequest{ServerId: offered, Offered: true, Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_SHARED})).in(t)
	for _, id := range []string{stopped, offered} {
		must(v.UpdateServer(t.Context(), &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Enabled: new(false)}})).in(t)
	}
	must(v.UpdateEndpoint(t.Context(), &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: off, Enabled: new(false)}})).in(t)
	if listingID != "" {
		must(v.Subscribe(t.Context(), &v1.SubscribeRequest{ListingId: listingID, Name: "Subscribed"})).in(t)
	}
}

// pages returns every page that links lead to from the overview.
func (v *visitor) pages() (pages []*page) {
	seen := map[string]bool{"/": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		p := v.open(queue[0])
		pages = append(pages, p)
		for _, link := range elements(p.root, "a") {
			address, _, _ := strings.Cut(valueOf(link, "href"), "#")
			// These lead to the same forms again, or to none.
			repeats := slices.ContainsFunc([]string{"next=", "q=", "tool=door", "/calls?", "/manual/", ".json", ".csv"}, func(part string) bool { return strings.Contains(address, part) }) ||
				strings.Contains(address, "for=") && !strings.HasPrefix(address, "/bindings/")
			if strings.HasPrefix(address, "/") && !seen[address] && !repeats {
				seen[address], queue = true, append(queue, address)
			}
		}
	}
	return pages
}

// fillIn gives each control that must have a value one that is likely to do.
func (f *form) fillIn(n int) *form {
	for _, control := range elements(f.node, "input", "select", "textarea") {
		switch name := valueOf(control, "name"); {
		case name == "endpoint_ids", name == "replace_pins":
			f.values.Add(name, valueOf(control, "value"))
		case f.values.Get(name) != "", !has(control, "required") && !strings.HasPrefix(f.page.address, "/servers/new/"):
		case control.Data == "select" && has(control, "required"):
			f.values.Set(name, valueOf(elements(control, "option")[1], "value"))
		case name == "url" && strings.HasPrefix(f.action, "/endpoints"):
			f.values.Set(name, fmt.Sprint("wss://example.com/mcp/?token=", n))
		case strings.HasSuffix(name, "url"):
			f.values.Set(name, "https://example.com/mcp")
		case name == "at":
			f.values.Set(name, "19:30")
		case name == "email":
			f.values.Set(name, fmt.Sprintf("new%d@example.com", n))
		case has(control, "required"):
			f.values.Set(name, fmt.Sprint("word", n))
		}
	}
	return f
}

// sendEveryForm fails the test if a form is refused for anything but what was typed into it.
// It leaves out those that would take other forms away.
func (v *visitor) sendEveryForm() (sent int) {
	for _, p := range v.pages() {
		for i := range p.forms() {
			forms := v.open(p.address).forms() // as the last one left it
			if i >= len(forms) {
				break
			}
			f := forms[i].fillIn(sent)
			if slices.ContainsFunc([]string{"/sign-out", "/delete", "/leave", "/remove", "/revoke", "/enable", "/disable", "/password", "/alerts"},
				func(end string) bool { return strings.Contains(f.action, end) }) {
				continue
			}
			answer := f.send()
			sent++
			typed := strings.HasPrefix(f.action, "/templates/") || strings.HasPrefix(f.action, "/import") || strings.HasSuffix(f.action, "/notes/upload")
			if answer.status != http.StatusOK && (answer.status != http.StatusBadRequest || !typed) {
				v.t.Errorf("%q on %s = %d: %s", f.button, p.address, answer.status, textOf(answer.root))
			}
		}
	}
	return sent
}

func TestNoFormIsOfferedThatCanOnlyFail(t *testing.T) {
	t.Parallel()
	const file = `{"mcpEndpoint": "ws://127.0.0.1:1/mcp/?token=1", "mcpServers": {"filed": {"url": "http://127.0.0.1:1/mcp"}, "shell": {"command": "true"}},
		"groups": {"filed": {"servers": ["filed"]}}}`
	// Each returns who is to try, given the first admin and the id of a listing.
	for name, arrange := range map[string]func(*site, *visitor, string) *visitor{
		"an admin, with a config file": func(s *site, admin *visitor, _ string) *visitor {
			must(admin.ApplyConfig(s.t.Context(), &v1.ApplyConfigRequest{Config: must(configfile.Read([]byte(file), configfile.Options{})).in(s.t)})).in(s.t)
			admin.furnish("")
			return admin
		},
		"an editor in an admin's tenant": func(s *site, admin *visitor, _ string) *visitor {
			admin.addServer(&v1.Server{Name: "Shell", Stdio: &v1.StdioSource{Command: "true"}})
			return s.visitor(s.AddMember(s.t, admin.Tenant, "bob@example.com", v1.Role_ROLE_EDITOR))
		},
		"an owner with a subscription": func(s *site, _ *visitor, listing string) *visitor {
			ann := s.owner("ann@example.com")
			ann.furnish(listing)
			return ann
		},
		"an owner whose quota is reached": func(s *site, admin *visitor, _ string) *visitor {
			ann := s.owner("ann@example.com")
			ann.bind(ann.addEndpoint(&v1.Endpoint{Name: "Hall"}), ann.addServer(&v1.Server{Name: "Home", Url: "https://example.com/mcp"}))
			admin.open("/admin/users/"+ann.user.GetId()).form("Save").set("quota.max_endpoints", "1").set("quota.max_servers", "1").send().shows("Saved.")
			ann.open("/servers/new/mcp").shows("as many servers as its quota allows (1)")
			ann.open("/endpoints/new").shows("as many endpoints as its quota allows (1)")
			return ann
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			admin := s.firstAdmin()
			listing := admin.addServer(&v1.Server{Name: "Listed", Url: serverURL})
			must(admin.PublishServer(t.Context(), &v1.PublishServerRequest{ServerId: listing, Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_SHARED})).in(t)
			if sent := arrange(s, admin, listing).sendEveryForm(); sent < 15 {
				t.Errorf("only %d forms were found", sent)
			}
		})
	}
}

func TestAViewerIsLedToNoPageThatOnlyChangesThings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann := s.owner("ann@example.com")
	ann.furnish("")
	for _, p := range s.visitor(s.AddMember(t, ann.Tenant, "bob@example.com", v1.Role_ROLE_VIEWER)).pages() {
		for _, part := range []string{"/delete", "/new", "/apply", "/try", "/withdraw"} {
			if strings.Contains(p.address, part) {
				t.Errorf("a link leads to %s", p.address)
			}
		}
		if !has(elements(p.root, "main")[0], "data-read-only") {
			continue
		}
		for _, f := range p.forms() { // the script disables a form that shows settings
			if valueOf(f.node, "class") == "" && f.action != "/sign-out" {
				t.Errorf("%s offers %q", p.address, f.button)
			}
		}
	}
}

func TestAPageSaysWhyItHasNoForm(t *testing.T) {
	t.Parallel()
	ann := newSite(t).owner("ann@example.com")
	server := ann.addServer(&v1.Server{Name: "Home", Url: "https://example.com/mcp"})
	explains := func(address, reason string) {
		t.Helper()
		if forms := ann.open(address).shows(reason).forms(); len(forms) > 0 {
			t.Errorf("%s offers %q", address, forms[0].button)
		}
	}
	explains("/servers/new/command", "Only an admin may set a command")
	explains("/bindings/new?server="+server, "There is no endpoint to choose.")

	endpoint := ann.addEndpoint(&v1.Endpoint{Name: "Hall"})
	ann.open("/bindings/new?server="+server).form("Bind").send().refuses("endpoint_ids", "Tick at least one endpoint.")
	binding := "/bindings/" + ann.bind(endpoint, server)
	explains(binding+"/apply", "There is no endpoint to choose.")
	if got := ann.open("/bindings/new?server=" + server + "&endpoint=" + endpoint).address; got != binding {
		t.Errorf("binding a second time leads to %s, want %s", got, binding)
	}
}

func TestWhatTheConfigFileManagesIsReadOnly(t *testing.T) {
	t.Parallel()
	admin := newSite(t).firstAdmin()
	config := &v1.Config{Endpoints: []*v1.Endpoint{{Name: "Hall"}}, Servers: []*v1.ConfigServer{{Server: &v1.Server{Name: "home", Url: serverURL}}}}
	config.Groups = []*v1.Group{{Name: "Toys", Bindings: map[string]*v1.Binding{"home": {AllTools: true}}}}
	for _, entry := range must(admin.ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: config})).in(t).GetEntries() {
		p := admin.open("/"+entry.GetKind()+"s/"+entry.GetId()+"/settings").shows("Config file", "read-only here")
		forms := slices.DeleteFunc(p.forms(), func(f *form) bool { return f.button == "Sync" })
		if shown := textOf(p.root); len(forms) > 0 || strings.Contains(shown, "Delete") {
			t.Errorf("%s offers a change: %s", p.address, shown)
		}
	}
}
