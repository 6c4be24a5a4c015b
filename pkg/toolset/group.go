package toolset

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A Group holds the bindings that all its endpoints share. It never changes.
type Group struct {
	*clusterv1.RouteGroup
	staged  func(endpointID string) bool
	digests map[*v1.Binding][sha256.Size]byte // worked out once, not for each endpoint

	stableRules, stagedRules ruleList
}

// NewGroup takes served over.
func NewGroup(served *clusterv1.RouteGroup) *Group {
	g := &Group{
		RouteGroup: served, staged: Staged(served.GetGroupId(), served.GetStage()), digests: map[*v1.Binding][sha256.Size]byte{},
		stableRules: newRuleList(groupRules(served.GetAllow(), served.GetBindings())),
		stagedRules: newRuleList(groupRules(served.GetAllow(), served.GetStagedBindings())),
	}
	for _, b := range g.AllBindings() {
		g.digests[b] = digestOf(b, nil)
	}
	return g
}

// AllBindings returns those of the stable revision and of the staged one.
func (g *Group) AllBindings() []*v1.Binding { return slices.Concat(g.Bindings, g.StagedBindings) }

func (g *Group) bindingsOf(endpointID string) []*v1.Binding {
	if g.staged(endpointID) {
		return g.StagedBindings
	}
	return g.Bindings
}

func (g *Group) rulesOf(endpointID string) ruleList {
	if len(g.stableRules.rules)+len(g.stagedRules.rules) > 0 && g.staged(endpointID) {
		return g.stagedRules
	}
	return g.stableRules
}

// Staged returns a test for the endpoints that get a group's staged revision. Each has a fixed
// place from 0 to 99 in each group, so a larger percentage only adds endpoints.
func Staged(groupID string, stage *v1.Stage) func(endpointID string) bool {
	chosen, percent := slices.Sorted(slices.Values(stage.GetEndpointIds())), uint64(stage.GetPercent())
	return func(endpointID string) bool {
		if _, found := slices.BinarySearch(chosen, endpointID); found || percent == 0 {
			return found
		}
		sum := sha256.Sum256([]byte(groupID + endpointID))
		return binary.BigEndian.Uint64(sum[:])%100 < percent
	}
}

// Bindings returns an endpoint's bindings: its own, and then each group's to the servers that are left.
// A paused one is not returned, but keeps its server from the groups that come after it.
func Bindings(route *clusterv1.Route, groups ...*Group) []*v1.Binding {
	all := slices.Clone(route.GetBindings())
	for _, g := range groups {
		earlier := all
		for _, b := range g.bindingsOf(route.GetEndpointId()) {
			if !slices.ContainsFunc(earlier, func(other *v1.Binding) bool { return other.GetServerId() == b.GetServerId() }) {
				all = append(all, b)
			}
		}
	}
	return slices.DeleteFunc(all, isPaused)
}

func isPaused(b *v1.Binding) bool { return b.Enabled != nil && !b.GetEnabled() }

// An origins tells, for each name that a set has given out, the id of the group that it came
// from, or "" for the endpoint's own bindings.
type origins map[string]string

// claim returns the name under which a binding's tool is offered. The registry keeps names apart among the
// bindings that meet on some endpoint, but an endpoint that joins a group later may bring one of its names.
// The group's tool then has another name on that endpoint alone.
func (o origins) claim(name string, binding *v1.Binding, catalog *clusterv1.Catalog) string {
	if origin, held := o[name]; !held || origin == binding.GetGroupId() {
		o[name] = binding.GetGroupId()
		return name
	}
	prefix := slug(catalog.GetServerName())
	for step := int32(stepPrefixed); ; step++ {
		other := style{step, prefix}.spell(name, catalog.GetServerId())
		if _, held := o[other]; !held && usable(other) && (prefix != "" || step != stepPrefixed) {
			o[other] = "none" // so that any tool that comes later makes way
			return other
		}
	}
}
