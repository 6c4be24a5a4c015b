package configfile

import (
	"cmp"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A File is a config file that remembers where its entries stand, so that a fault which is found later has a line too.
type File struct {
	Config  *v1.Config
	Sources Sources

	r    *reader
	root node
	// entries are by kind, and then by name. They are found at the first fault.
	entries map[string]map[string]node
}

// Place leads the cause of an entry's fault with its line and column: of the setting that the cause names, or else of the entry.
func (f *File) Place(fault *v1.ConfigEntry) {
	if f.entries == nil {
		_ = f.r.try(f.findEntries) // the reading has reported its problems
	}
	n, found := f.entries[fault.GetKind()][fault.GetName()]
	if !found {
		return
	}
	_ = f.r.try(func() {
		// The API's path may have steps that the file lacks, as "options.deadline" does.
		for step := range strings.FieldsFuncSeq(fault.GetCause().GetField(), func(char rune) bool { return char == '.' || char == '[' }) {
			members := n.pairs()
			if i := slices.IndexFunc(members, func(member node) bool { return fold(member.key) == fold(step) }); i >= 0 {
				n = members[i]
			}
		}
	})
	fault.Cause = f.r.file.Place(n.keyAt, cause.Wrap(fault.GetCause())).Cause
}

func (f *File) findEntries() {
	root := f.root.object()
	byKey := func(nodes []node) map[string]node {
		named := make(map[string]node, len(nodes))
		for _, n := range nodes {
			named[n.key] = n
		}
		return named
	}
	servers, _ := serverNodes(root)
	for i, name := range f.r.serverNames(servers) {
		servers[i].key = name
	}
	// An endpoint that has no name was given one, so its URL tells which it is.
	names := map[string]string{}
	for _, endpoint := range slices.Backward(f.Config.GetEndpoints()) {
		names[endpoint.GetUrl()] = endpoint.GetName()
	}
	var endpoints []node
	for _, n := range endpointNodes(root) {
		entry := &endpointEntry{node: n.node, endpoint: &v1.Endpoint{Name: n.name}}
		f.r.copied = 0
		entry.read()
		n.key = cmp.Or(entry.endpoint.GetName(), names[entry.endpoint.GetUrl()])
		endpoints = append(endpoints, n.node)
	}
	slices.Reverse(endpoints) // of two alike, the first is the one that was read
	f.entries = map[string]map[string]node{
		"server": byKey(servers), "endpoint": byKey(endpoints), "group": byKey(groupNodes(root)),
		"channel": byKey(root.get("alertChannels").pairs()), "webhook": byKey(root.all("webhook")),
	}
}
