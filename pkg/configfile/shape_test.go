package configfile_test

import (
	"strings"
	"testing"

	"queqiao/pkg/configfile"
)

func TestAnEndpointsKeepAndSayReplaceTheServers(t *testing.T) {
	server := read(t, `{"endpoints": {"ann": {"outletOnly": true, "servers": {"s": {"tools": {"t": {"keep": "$.c", "say": ""}}}}}},
		"mcpServers": {"s": {"command": "x", "tools": {"t": {"keep": ["$.a", "$.b"], "say": "${$.a} for {args.n}"}}}}}`).GetServers()[0]
	same(t, "for all", server.GetBinding(), `all_tools: true shapes {key: "t" value {keep: ["$.a", "$.b"] say: "${$.a} for {args.n}"}}`)
	same(t, "for ann", server.GetEndpointBindings()["ann"], `all_tools: true shapes {key: "t" value {keep: "$.c"}}`)
}

func TestABadPathIsPlacedInTheFile(t *testing.T) {
	_, err := configfile.Read([]byte(`{"mcpServers": {"s": {"command": "x"}}, "endpoints": {"ann": {"outletOnly": true,
		"servers": {"s": {"tools": {"t": {"keep": ["$.a["]}}}}}}}`), configfile.Options{LookupEnv: environment()})
	if err == nil || !strings.Contains(err.Error(), `"$.a[" is not a JSONPath`) || !strings.Contains(strings.ToLower(err.Error()), "line 2") {
		t.Errorf("got %v", err)
	}
}
