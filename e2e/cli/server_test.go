package cli_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"queqiao/e2e/harness"
)

func TestAnUpdateDropsWhatItReplaces(t *testing.T) {
	t.Parallel()
	admin := local(t, harness.Serve(t, harness.Options{}))
	_, _ = admin.try("server add s --cwd /no/such/folder -- test", "not empty") // it is saved though it fails
	admin.comesToPrint("working folder does not exist", "server get s")
	_, _ = admin.try("server update s --cwd=")
	admin.comesToPrint("exit status 0", "server get s")
	_, _ = admin.try("server update s -- test") // with no argument it fails
	admin.comesToPrint("exit status 1", "server get s")
}

func TestSigningInToAServerAndOut(t *testing.T) {
	t.Parallel()
	tools, site := harness.MCPHandler(harness.NewMCPServer()), http.NewServeMux()
	site.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer granted" {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		tools.ServeHTTP(w, r)
	})
	site.HandleFunc("POST /token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"granted","token_type":"Bearer","expires_in":3600}`)
	})
	base := harness.ServeHTTP(t, site)
	admin := local(t, harness.Serve(t, harness.Options{}))
	_, _ = admin.try(fmt.Sprintf("server add s --url %[1]s/mcp --auth oauth --client-id c --authorization-url %[1]s/authorize --token-url %[1]s/token", base))
	admin.comesToPrint(`(?i)Health: +sign.in`, "server get s")

	link, err := url.Parse(regexp.MustCompile(`http://\S+`).FindString(admin.prints(base+"/authorize", "server sign-in s")))
	if err != nil {
		t.Fatal(err)
	}
	admin.prints(`Health: +healthy`, "server sign-in s --callback", link.Query().Get("redirect_uri")+"?code=x&state="+url.QueryEscape(link.Query().Get("state")))
	admin.prints(`"a":`, "call echo a=b --server s")
	admin.prints("Signed out", "server sign-out s")
	admin.comesToPrint(`(?i)Health: +sign.in`, "server get s")
}

func TestAMistypedToolOrArgumentIsPointedOut(t *testing.T) {
	t.Parallel()
	sh := local(t, harness.Serve(t, harness.Options{}))
	sh.prints(`Tools: +2`, "template use godot url="+harness.ServeHTTP(t, http.NotFoundHandler())+" --name game")
	sh.prints(`outlet only`, "endpoint add editor --outlet-only")
	sh.fails(`no tool named "get_node"`, "binding add game editor --exclude get_node")
	sh.prints(`1 created`, "binding add game editor --exclude get_scene_tree")
	sh.fails(`no tool named "get_node"`, "binding update game editor --tools get_node")
	sh.fails(`no tool named "get_node"`, "binding shape game editor get_node --confirm")
	sh.fails(`"nodePath" is not pinned`, "binding shape game editor get_node_info --unpin nodePath")
	output, err := sh.command("binding shape game editor get_node_info --pin path=/root").CombinedOutput()
	if err != nil || !regexp.MustCompile(`does not declare "path".*nodePath`).Match(output) {
		t.Errorf("pinning an undeclared argument ended with %v, and printed:\n%s", err, output)
	}
}

func TestImportedSwitchesHoldForLaterBindings(t *testing.T) {
	t.Parallel()
	sh := local(t, harness.Serve(t, harness.Options{}))
	file := writeFile(t, fmt.Sprintf(`{"game": {"template": "godot", "url": %q, "alwaysAllow": ["x"],
		"tools": {"game-get_scene_tree": {"enabled": false}, "get_node": false}}}`, harness.ServeHTTP(t, http.NotFoundHandler())))
	sh.prints(`(?s)game +created.*"alwaysAllow".*does not have: get_node\.`, "import", file)
	sh.prints(`outlet only`, "endpoint add editor --outlet-only")
	sh.prints(`1 created`, "binding add game editor")
	if offered := sh.prints(`get_node_info`, "endpoint tools editor"); regexp.MustCompile(`(?m)^get_scene_tree`).MatchString(offered) {
		t.Errorf("the tool that is off is offered:\n%s", offered)
	}
	sh.prints(`does not have: get_nod\.`, "server update game --exclude get_nod")
	sh.prints(`(?m)^get_scene_tree`, "endpoint tools editor")
}
