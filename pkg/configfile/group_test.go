package configfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestWhichServersAnEndpointGets(t *testing.T) {
	const toys, byDefault = `"toys": {"servers": ["a"]}`, `"toys": {"servers": ["a"], "default": true}`
	for _, c := range []struct{ groups, endpoint, want string }{
		{toys, ``, "toys=[a] e=[]"},
		{toys, `"groups": "toys"`, "toys=[a] e=[toys]"},
		{toys, `"groups": ["toys"], "servers": ["b"]`, "toys=[a] e=[toys] b:named"},
		{toys, `"groups": ["toys"], "servers": {"a": false}`, "toys=[a] e=[toys] a:paused"},
		{toys, `"groups": ["toys"], "servers": {"*": true}`, "toys=[a] e:config_unknown_server"},
		{toys, `"groups": []`, "toys=[a] e=[] a:unbound b:unbound"},
		{toys, `"servers": {"*": false, "b": true}`, "toys=[a] e=[] a:unbound b:named"},
		{toys, `"servers": {"*": true, "b": false}`, "toys=[a] e=[] b:paused"},
		{byDefault, ``, "toys=[a] e=[toys]"},
		{byDefault, `"groups": []`, "toys=[a] e=[] a:unbound b:unbound"},
		{byDefault + `, "more": {"default": true}`, ``, "toys=[a] more:config_two_default_groups e=[toys]"},
		{`"toys": {"deafault": true}`, ``, "toys:config_mistyped_key e=[toys]"},
		{`"toys": {"default": true, "servers": ["c"]}`, ``, "toys:config_unknown_server e=[toys]"},
		{`"toys": {"servers": {"b": {"tools": ["x"]}}, "stage": {"percent": 5}}`, ``, "toys=[b] e=[]"},
		{`"toys": {"stage": {}}`, ``, "toys:config_empty_stage e=[]"},
		{`"toys": {"server": ["a"]}`, ``, "toys:config_unknown_key e=[]"},
	} {
		config, err := Read(fmt.Appendf(nil, `{"groups": {%s}, "endpoints": {"e": {"outletOnly": true, %s}},
			"mcpServers": {"a": {"url": "https://a.test"}, "b": {"url": "https://b.test"}}}`, c.groups, c.endpoint), Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, group := range config.GetGroups() {
			got = append(got, fmt.Sprint(group.GetName(), "=", slices.Sorted(maps.Keys(group.GetBindings()))))
		}
		for _, entry := range config.GetSkipped() {
			got = append(got, entry.GetName()+":"+entry.GetCause().GetCode())
		}
		for _, endpoint := range config.GetEndpoints() {
			got = append(got, fmt.Sprint("e=", endpoint.GetGroups()))
		}
		for _, server := range config.GetServers() {
			switch own, name := server.GetEndpointBindings()["e"], server.GetServer().GetName(); {
			case len(server.GetUnboundEndpoints()) > 0:
				got = append(got, name+":unbound")
			case own != nil && isOff(own.Enabled):
				got = append(got, name+":paused")
			case own != nil:
				got = append(got, name+":named")
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s with %s gave %q, want %q", c.groups, c.endpoint, got, c.want)
		}
	}
}
