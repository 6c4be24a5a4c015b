package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

func TestMistakesAreExplained(t *testing.T) {
	app := start(t)
	sh, address := app.shell, guardedEcho(t)
	sh.prints(`Health: +failing\nCause: +.*HTTP 401`, "server add twin --url "+address)
	sh.prints(`Kind: +dial in`, "server add twin --kind dial-in")
	sh.fails(`More than one server is named "twin"`, "server get twin")
	sh.fails(`No endpoint is named "twin"`, "endpoint get twin")
	sh.with("LC_ALL=zh_CN.UTF-8").fails("接入点地址应以", "endpoint add x --url https://x.test")
	sh.fails("--url is empty", "endpoint add x --url=")
	sh.fails("could not be synced", "server sync")
	sh.fails("HTTP 401", "server test --url "+address)
	sh.prints(`echo`, "server test --auth bearer --secret open-sesame --url "+address)
	sh.fails("--secret goes with --auth", "server test --secret s --url "+address)
	sh.fails("Usage: queqiao server add NAME", "server add notes node server.js")
	sh.fails(`no command "lsit". Choose from: add,`, "server lsit")
	sh.with("QUEQIAO_LANG=zh").fails(`找不到名为 "twin" 的接入点`, "endpoint get twin")
	sh.fails("is empty", "server test --document "+writeFile(t, ""))
	sh.fails("Give an API key", "status --registry "+app.address)
	sh.fails("has not run in", "status --data-dir "+t.TempDir())
	sh.prints(`^twin\ntwin\n:4$`, "__complete binding add tw")

	app.registry.Stop()
	sh.fails("Check that Queqiao is running", "status")
}

func TestImportAndRemoteUse(t *testing.T) {
	app := start(t)
	sh := app.shell
	var endpoints []string
	for i := range 1100 { // more than one page
		endpoints = append(endpoints, fmt.Sprintf(`"e%d": {"outletOnly": true}`, i))
	}
	file := writeFile(t, `{"endpoints": {`+strings.Join(endpoints, ",")+`}, "mcpServers": {
		"notes": {"url": "`+guardedEcho(t)+`", "auth": {"type": "bearer", "token": "${NOTES_TOKEN}"}}, "broken": {"url": "${LATER}"}}}`)
	report, err := sh.try("import --dry-run", file)
	if !regexp.MustCompile(`(?s)broken +skipped +Line 2.*dry run`).MatchString(report) || !strings.Contains(fmt.Sprint(err), "skipped: 2") {
		t.Errorf("the dry run ended with %v, and printed:\n%.1000s", err, report)
	}
	sh.prints(`0 of 0 endpoints`, "status")
	sh.with("NOTES_TOKEN=open-sesame", "LATER="+guardedEcho(t)).prints(`notes +created`, "import", file)

	key := sh.prints(`^\S+$`, "key create laptop --read-only")
	remote := shell{t: t, env: []string{"QUEQIAO_REGISTRY=" + app.address, "QUEQIAO_TOKEN=@" + writeFile(t, key)}}
	var list struct{ Endpoints []struct{ Name string } }
	if err := json.Unmarshal([]byte(remote.prints("", "endpoint list --json")), &list); err != nil || len(list.Endpoints) != 1100 {
		t.Errorf("listed %d endpoints, %v", len(list.Endpoints), err)
	}
	remote.comesToPrint(`notes +http +healthy +1 +1100`, "server list")
	remote.fails("read-only", "endpoint delete e1")
	sh.fails("No endpoint is named", "key create editor --endpoint=")
	remote.with("QUEQIAO_TOKEN="+sh.prints(`^\S+$`, "key create editor --endpoint e1")).fails("outlet", "status")
	sh.prints(`OUTLET ONLY`, "key list")
	sh.prints(`Revoked`, "key revoke laptop")
	remote.fails("API key", "status")
}

func TestAnUpdateDropsWhatItReplaces(t *testing.T) {
	admin := start(t).shell
	_, _ = admin.try("server add s --cwd /no/such/folder -- test", "not empty") // it is saved though it fails
	admin.comesToPrint("working folder does not exist", "server get s")
	_, _ = admin.try("server update s --cwd=")
	admin.comesToPrint("exit status 0", "server get s")
	_, _ = admin.try("server update s -- test") // with no argument it fails
	admin.comesToPrint("exit status 1", "server get s")
}

func TestSigningInToAServerAndOut(t *testing.T) {
	tools, site := echoServer(), http.NewServeMux()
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
	base := serve(t, site)
	admin := start(t).shell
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
	sh := start(t).shell
	sh.prints(`Tools: +2`, "template use godot url="+serve(t, http.NotFoundHandler())+" --name game")
	sh.prints(`outlet only`, "endpoint add editor --outlet-only")
	sh.fails(`no tool named "get_node"`, "binding add game editor --exclude get_node")
	sh.prints(`1 created`, "binding add game editor --exclude get_scene_tree")
	sh.fails(`no tool named "get_node"`, "binding update game editor --tools get_node")
	sh.fails(`no tool named "get_node"`, "binding shape game editor get_node --confirm")
	sh.fails(`"nodePath" is not pinned`, "binding shape game editor get_node_info --unpin nodePath")
	_, output, err := sh.run("binding shape game editor get_node_info --pin path=/root")
	if err != nil || !regexp.MustCompile(`does not declare "path".*nodePath`).MatchString(output) {
		t.Errorf("pinning an undeclared argument ended with %v, and printed:\n%s", err, output)
	}
}

func TestImportedSwitchesHoldForLaterBindings(t *testing.T) {
	sh := start(t).shell
	file := writeFile(t, fmt.Sprintf(`{"game": {"template": "godot", "url": %q, "alwaysAllow": ["x"],
		"tools": {"game-get_scene_tree": {"enabled": false}, "get_node": false}}}`, serve(t, http.NotFoundHandler())))
	sh.prints(`(?s)game +created.*"alwaysAllow".*does not have: get_node\.`, "import", file)
	sh.prints(`outlet only`, "endpoint add editor --outlet-only")
	sh.prints(`1 created`, "binding add game editor")
	if offered := sh.prints(`get_node_info`, "endpoint tools editor"); regexp.MustCompile(`(?m)^get_scene_tree`).MatchString(offered) {
		t.Errorf("the tool that is off is offered:\n%s", offered)
	}
	sh.prints(`does not have: get_nod\.`, "server update game --exclude get_nod")
	sh.prints(`(?m)^get_scene_tree`, "endpoint tools editor")
}
