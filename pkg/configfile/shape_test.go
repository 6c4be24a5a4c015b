package configfile_test

import (
	"strings"
	"testing"
)

func TestAnEndpointsKeepAndSayReplaceTheServers(t *testing.T) {
	server := read(t, `{"endpoints": {"ann": {"outletOnly": true, "servers": {"s": {"tools": {"t": {"keep": "$.c", "say": false}}}}}},
		"mcpServers": {"s": {"command": "x", "tools": {"t": {"keep": ["$.a", "$.b"], "say": "${$.a} for {args.n}"}}}}}`).GetServers()[0]
	same(t, "for all", server.GetBinding(), `all_tools: true shapes {key: "t" value {keep: ["$.a", "$.b"] say: "${$.a} for {args.n}"}}`)
	same(t, "for ann", server.GetEndpointBindings()["ann"], `all_tools: true shapes {key: "t" value {keep: "$.c"}}`)
}

func TestABadPathIsPlacedInTheFile(t *testing.T) {
	config := read(t, `{"mcpServers": {"s": {"command": "x"}}, "endpoints": {"ann": {"outletOnly": true,
		"servers": {"s": {"tools": {"t": {"keep": ["$.a["]}}}}}}}`)
	if got := strings.ToLower(config.String()); !strings.Contains(got, "is not a jsonpath") || !strings.Contains(got, "line 2") {
		t.Errorf("got %s", got)
	}
}

func TestTrueIsNoSentence(t *testing.T) {
	if config := read(t, `{"mcpServers": {"s": {"command": "x", "tools": {"t": {"say": true}}}}}`); len(config.GetSkipped()) != 1 {
		t.Errorf("got %v", config)
	}
}
