// Package toolset turns an endpoint's bindings into the tools that its agent sees:
// which they are, what they are called, and what their schemas say.
package toolset

import (
	"crypto/sha256"
	"slices"
	"sync"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A Set is the tools of an endpoint. It never changes, and endpoints may share one.
type Set struct {
	tools    []*Tool // of servers, in the order of their bindings
	builtins []*Tool
	byName   map[string]*Tool
	list     []byte
	digest   [sha256.Size]byte
	fullList func() []byte
	slot     indexSlot

	bound []bound

	// What For reads and makes.
	needs    []need
	narrowed weakMap[string, Set]
	whole    *Set // the set that this one was narrowed from, if any
	lacks    []*v1.Advice
}

// A bound is a binding with its catalog, which it keeps in the cache for other sets.
type bound struct {
	binding *v1.Binding
	forms   *catalogForms
}

// Catalogs returns a server's catalog, or nil if it has none.
type Catalogs = func(serverID string) *clusterv1.Catalog

// Build returns the set of a route. Use a Cache to share sets between routes.
func Build(route *clusterv1.Route, catalogs Catalogs) *Set {
	return build(route.GetOptions(), Bindings(route), GroupRules(route), catalogs, newCatalogForms).For(route)
}

func build(options *v1.EndpointOptions, bindings []*v1.Binding, ofGroups []*clusterv1.GroupRule, catalogs Catalogs, formsOf func(*clusterv1.Catalog) *catalogForms) *Set {
	s, names := &Set{}, origins{}
	for _, binding := range bindings {
		if catalog := catalogs(binding.GetServerId()); catalog != nil {
			s.bind(binding, ofGroups, formsOf(catalog), names, options.GetSearchTools())
		}
	}
	s.dropAmbiguous()
	if options.GetSearchTools() {
		s.builtins = append(s.builtins, findTool, callTool)
	}
	if !options.GetDisableTickets() {
		s.builtins = append(s.builtins, resultTool)
	}
	return s.finish()
}

// ForServer returns every tool of a server under its own name, with its pins and with none asking first.
// It serves a test call that a person makes.
func ForServer(catalog *clusterv1.Catalog) *Set {
	s := &Set{}
	for _, source := range catalog.GetTools() {
		tool := &Tool{Name: source.GetName(), Catalog: catalog, Source: source, form: plainForm(source)}
		tool.applyPins(nil, nil)
		s.tools = append(s.tools, tool)
	}
	return s.finish()
}

// bind adds a binding's tools, under the names that the registry has given them.
func (s *Set) bind(binding *v1.Binding, ofGroups []*clusterv1.GroupRule, forms *catalogForms, names origins, favoritesOnly bool) {
	s.bound = append(s.bound, bound{binding, forms})
	catalog, offered := forms.catalog, map[int]*Tool{}
	for _, i := range OfferedIndexes(binding, catalog.GetTools()) {
		source := catalog.Tools[i]
		if name := offeredName(binding, catalog.GetServerId(), source); name != "" {
			shape := shapeOf(binding, catalog.Confirm, source)
			tool := newTool(names.claim(name, binding, catalog), catalog, source, forms.forms[i](), binding.GetPin(), shape)
			tool.GroupID, tool.GroupRevision = binding.GetGroupId(), binding.GetGroupRevision()
			tool.rules = newRuleSet(tool, forms.forms[i](), binding, ofGroups)
			tool.listed = !favoritesOnly || shape.GetFavorite()
			s.tools, offered[i] = append(s.tools, tool), tool
		}
	}
	refuseMistyped(bound{binding, forms}, ofGroups, offered)
}

// dropAmbiguous leaves out all tools that share a name. Two can, for a moment, when a route is older than a catalog.
func (s *Set) dropAmbiguous() {
	holders := make(map[string]int, len(s.tools))
	for _, tool := range s.tools {
		holders[tool.Name]++
	}
	s.tools = slices.DeleteFunc(s.tools, func(tool *Tool) bool { return holders[tool.Name] > 1 || isReserved(tool.Name) })
}

func (s *Set) finish() *Set {
	all := slices.Concat(s.tools, s.builtins)
	s.byName = make(map[string]*Tool, len(all))
	for _, tool := range all {
		s.byName[tool.Name] = tool
	}
	s.needs = listNeeds(s.tools)
	s.list = encodeList(all, (*Tool).AppendEntry)
	s.digest = sha256.Sum256(s.list)
	s.fullList = sync.OnceValue(func() []byte {
		return encodeList(slices.DeleteFunc(all, func(t *Tool) bool { return t == resultTool }), (*Tool).appendFullEntry)
	})
	return s
}

func encodeList(tools []*Tool, appendEntry func(*Tool, []byte) []byte) []byte {
	list := []byte(`{"tools":[`)
	for _, tool := range tools {
		if !tool.listed {
			continue
		}
		if list[len(list)-1] != '[' {
			list = append(list, ',')
		}
		list = appendEntry(tool, list)
	}
	return slices.Clone(append(list, "]}"...)) // sheds the spare capacity
}

// List returns the result of tools/list for a voice agent. Callers must not change it.
func (s *Set) List() []byte { return s.list }

// FullList returns the result of tools/list for a standard MCP client: schemas keep their
// references, annotations are included, and tickets are not offered. Callers must not change it.
func (s *Set) FullList() []byte { return s.fullList() }

// Digest differs between two sets when, and only when, List does.
func (s *Set) Digest() [sha256.Size]byte { return s.digest }

// Len returns how many servers' tools can be called, listed or not.
func (s *Set) Len() int { return len(s.tools) }

// Lookup returns the tool that is offered under name, listed or not, or nil.
func (s *Set) Lookup(name string) *Tool { return s.byName[name] }
