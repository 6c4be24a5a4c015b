package configfile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func namesByURL(config *v1.Config) map[string]string {
	names := map[string]string{}
	for _, endpoint := range config.GetEndpoints() {
		names[endpoint.GetUrl()] = endpoint.GetName()
	}
	return names
}

func TestUnnamedEndpointsKeepTheirNamesWhenReordered(t *testing.T) {
	urls := []string{agentURL(1, "a"), "ws://h/mcp_endpoint/mcp/?token=b25l", "ws://h/mcp_endpoint/mcp/?token=dHdv"}
	before := namesByURL(read(t, `{"mcpEndpoint": ["`+strings.Join(urls, `", "`)+`"]}`))
	slices.Reverse(urls)
	after := namesByURL(read(t, `{"mcpEndpoint": ["", " `+strings.Join(urls, ` ", "`)+`"]}`))
	if len(before) != 3 || fmt.Sprint(before) != fmt.Sprint(after) || before[agentURL(1, "a")] != "agent-1" {
		t.Errorf("named %v, then %v", before, after)
	}
}

func TestTheEndpointVariableCountsOnlyWhenTheFileHasNone(t *testing.T) {
	for text, want := range map[string]string{
		`{"mcpServers": {}}`:                          "agent-2",
		`{"mcpServers": {}, "mcpEndpoint": ""}`:       "agent-2",
		`{"mcpEndpoint": "` + agentURL(1, "s") + `"}`: "agent-1",
	} {
		if got := read(t, text, "MCP_ENDPOINT", agentURL(2, "s")).GetEndpoints(); len(got) != 1 || got[0].GetName() != want {
			t.Errorf("%s gave %v", text, got)
		}
	}
}

func TestEndpointObjectsAndWebhook(t *testing.T) {
	config := read(t, `{"endpoints": {
		"厨房": {"url": "ws://h/mcp?token=t", "profile": "Relay", "description": "d", "disabled": true, "deadline": "8s", "maxResultBytes": 4096,
			"tickets": false, "searchTools": true, "listBudgetBytes": "9000", "recordPayloads": true},
		"editor": {"outletOnly": true}, "hall": "ws://h/mcp?token=u"},
		"webhook": {"url": "https://h/hook", "secret": "${KEY}"}}`, "KEY", "k")
	same(t, "config", config, `
		endpoints {name: "厨房" url: "ws://h/mcp?token=t" profile: PROFILE_RELAY description: "d" enabled: false options {
			deadline {seconds: 8} max_result_bytes: 4096 disable_tickets: true search_tools: true list_budget_bytes: 9000 record_payloads: true}}
		endpoints {name: "editor" options {}} endpoints {name: "hall" url: "ws://h/mcp?token=u"}
		webhook {url: "https://h/hook" secret: "k"}`)
}

func TestEachEndpointMayHaveItsOwnServersAndPins(t *testing.T) {
	config := read(t, `{"endpoints": {
		"ann": {"outletOnly": true, "servers": {"memory": {"tools": {"recall": {"pin": {"user": "ann"}}}}, "home": false}},
		"bob": {"outletOnly": true, "servers": ["home"]}},
		"mcpServers": {"memory": {"command": "x", "tools": {"recall": {"confirm": true, "pin": {"user": "guest", "n": 5}}}}, "home": {"command": "y"}}}`)
	memory, home := config.GetServers()[0], config.GetServers()[1]
	const pinned = `all_tools: true shapes {key: "recall" value {confirm: true pinned [{key: "user" value: "\"%s\""}, {key: "n" value: "5"}]}}`
	same(t, "memory for all", memory.GetBinding(), fmt.Sprintf(pinned, "guest"))
	same(t, "memory for ann", memory.GetEndpointBindings()["ann"], fmt.Sprintf(pinned, "ann"))
	same(t, "memory for bob", memory.GetEndpointBindings()["bob"], `enabled: false`)
	same(t, "home for ann", home.GetEndpointBindings()["ann"], `enabled: false all_tools: true`)
	if own := home.GetEndpointBindings()["bob"]; own != nil {
		t.Errorf("home for bob is %v, want the common binding", own)
	}
}

func TestConfirmIsReadForAServerAndForOneEndpoint(t *testing.T) {
	home := read(t, `{"endpoints": {"ann": {"outletOnly": true, "servers": {"home": {"confirm": false}}}},
		"mcpServers": {"home": {"command": "y", "confirm": true}}}`).GetServers()[0]
	if !home.GetServer().GetConfirm() {
		t.Errorf("the server is %v", home.GetServer())
	}
	same(t, "for all", home.GetBinding(), `all_tools: true`)
	same(t, "for ann", home.GetEndpointBindings()["ann"], `all_tools: true confirm: false`)
}

func TestAnUnusableEndpointIsSkipped(t *testing.T) {
	const url = `"url": "ws://h/mcp?token=SECRET"`
	for entry, want := range map[string]string{
		`"<请填写你的接入点地址>"`:                                                "endpoint 2: placeholder",
		`"https://h/mcp?token=SECRET"`:                                  "endpoint 2: starts with wss://",
		`"ws://h/mcp?token=good"`:                                       "endpoint 2: This is the URL of",
		`{"name": "a"}`:                                                 `a: "outletOnly"`,
		`{"outletOnly": true}`:                                          `endpoint 2: "name" is missing`,
		`{"name": "a", "outletOnly": true, ` + url + `}`:                "a: disagree",
		`{"name": "a", "servers": {"typo": {}}, ` + url + `}`:           `a: No server is named "typo"`,
		`{"name": "a", "dedline": "5s", ` + url + `}`:                   `a: "dedline" is not a setting`,
		`{"name": "a", ` + url + `}, {"name": "a", "outletOnly": true}`: `a: "a" is given twice`,
	} {
		config := read(t, `{"mcpEndpoint": ["ws://h/mcp?token=good", `+entry+`]}`)
		name, message, _ := strings.Cut(want, ": ")
		skipped := config.GetSkipped()
		if len(config.GetEndpoints()) != 1 || len(skipped) != 1 || skipped[0].GetName() != name ||
			!strings.Contains(skipped[0].GetCause().GetMessage(), message) || strings.Contains(skipped[0].String(), "SECRET") {
			t.Errorf("%s gave %v, want %q", entry, config, want)
		}
	}
}

func TestBlankGroupsGiveNoServer(t *testing.T) {
	for _, blank := range []string{`""`, `null`} {
		config := read(t, `{"endpoints": {"e": {"outletOnly": true, "groups": `+blank+`}}, "mcpServers": {"locks": {"url": "https://a.test"}}}`)
		if len(config.GetServers()[0].GetUnboundEndpoints()) != 1 {
			t.Errorf("with groups of %s, the endpoint gets the server", blank)
		}
	}
}
