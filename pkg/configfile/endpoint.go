package configfile

import (
	"fmt"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi"
)

// endpointVariable is where mcp_pipe takes its endpoint from.
const endpointVariable = "MCP_ENDPOINT"

var (
	sameToken = problem("duplicate_endpoint",
		"This is the URL of %q again. Two sockets on one token would push each other out.",
		"这与 %q 的地址相同，同一令牌的两个连接会互相挤掉。")
	noEndpointURL = problem("missing_key",
		`An endpoint needs a "url", or "outletOnly": true.`, `接入点需要 "url"，或设置 "outletOnly": true。`)
)

var profiles = map[string]v1.Profile{
	"cloud":   v1.Profile_PROFILE_CLOUD,
	"relay":   v1.Profile_PROFILE_RELAY,
	"generic": v1.Profile_PROFILE_GENERIC,
}

// An endpointNode is a URL or an object.
type endpointNode struct {
	node
	name string // its key, when the endpoints are an object
}

func endpointNodes(root object) []endpointNode {
	var nodes []endpointNode
	for _, section := range root.all("mcpEndpoint", "mcpEndpoints", "endpoints") {
		if section.is('{') && fold(section.key) != "mcpendpoint" {
			for _, n := range section.pairs() {
				nodes = append(nodes, endpointNode{n, n.key})
			}
			continue
		}
		for _, n := range section.oneOrList() {
			if n.present() {
				nodes = append(nodes, endpointNode{node: n})
			}
		}
	}
	return nodes
}

// An endpointEntry is an endpoint as read, before it is known whether it may stay.
type endpointEntry struct {
	node
	endpoint  *v1.Endpoint
	address   xiaozhi.Address
	overrides map[string]*v1.Binding
	onlyNamed bool // it has no binding but its overrides
	problem   *cause.Error
}

func (r *reader) readEndpoints(nodes []endpointNode, servers int) {
	if len(nodes) == 0 {
		r.readEndpointVariable()
		return
	}
	entries := make([]*endpointEntry, len(nodes))
	named, bindings := map[string]*endpointEntry{}, 0
	for i, n := range nodes {
		entry := &endpointEntry{node: n.node, endpoint: &v1.Endpoint{Name: n.name}}
		if entry.problem = r.try(entry.read); len(entry.endpoint.Groups) == 0 {
			bindings += servers
		}
		if bindings > maxBindings {
			r.fail(tooMany.New(maxBindings))
			return
		}
		if name := entry.endpoint.Name; named[name] != nil {
			named[name].problem = r.try(func() { n.failAtKey(duplicateKey, name) })
			continue
		} else if name != "" {
			named[name] = entry
		}
		entries[i] = entry
	}

	dialled := map[string]string{} // names, by token
	for i, entry := range entries {
		if entry == nil {
			continue
		}
		endpoint := entry.endpoint
		dials := entry.address.URL != "" && !isOff(endpoint.Enabled)
		if other, taken := dialled[entry.address.TokenKey()]; taken && dials && entry.problem == nil {
			entry.problem, entry.address = r.try(func() { entry.fail(sameToken, other) }), xiaozhi.Address{}
		}
		if endpoint.Name == "" {
			endpoint.Name = defaultName(entry.address, i, named)
			named[endpoint.Name] = entry
		}
		if dials && entry.problem == nil {
			dialled[entry.address.TokenKey()] = endpoint.Name
		}
		r.add(entry)
	}
}

// add leaves out an endpoint that is off and unusable: skipping it would keep what is stored connected.
func (r *reader) add(entry *endpointEntry) {
	name := entry.endpoint.Name
	if entry.problem != nil {
		if !isOff(entry.endpoint.Enabled) {
			r.skip("endpoint", name, entry.problem)
		}
		return
	}
	r.config.Endpoints = append(r.config.Endpoints, entry.endpoint)
	for serverName, binding := range entry.overrides {
		if server := r.servers[serverName]; server != nil {
			if server.EndpointBindings == nil {
				server.EndpointBindings = map[string]*v1.Binding{}
			}
			server.EndpointBindings[name] = binding
		}
	}
	if entry.onlyNamed && len(entry.endpoint.Groups) == 0 {
		for _, server := range r.config.Servers {
			if entry.overrides[server.GetServer().GetName()] == nil {
				server.UnboundEndpoints = append(server.UnboundEndpoints, name)
			}
		}
	}
}

// defaultName outlasts a reordering of the list and, where the token names its agent, a new token.
func defaultName(address xiaozhi.Address, index int, taken map[string]*endpointEntry) string {
	name := fmt.Sprintf("endpoint %d", index+1)
	if address.AgentID != "" {
		name = fmt.Sprintf("agent-%.40s", address.AgentID)
	}
	if address.URL != "" && (address.AgentID == "" || taken[name] != nil) {
		name = "agent-" + address.TokenKey()[:8]
	}
	for taken[name] != nil {
		name = fmt.Sprintf("%s (%d)", name, index+1)
	}
	return name
}

func (r *reader) readEndpointVariable() {
	value, _ := r.lookup(endpointVariable)
	if strings.TrimSpace(value) == "" {
		return
	}
	address, problem := parseAddress(endpointVariable, value, v1.Profile_PROFILE_UNSPECIFIED)
	if problem != nil {
		r.skip("endpoint", endpointVariable, problem)
		return
	}
	r.config.Endpoints = append(r.config.Endpoints, &v1.Endpoint{Name: defaultName(address, 0, nil), Url: address.URL, Groups: r.defaultGroups()})
}

func parseAddress(key, text string, profile v1.Profile) (xiaozhi.Address, *cause.Error) {
	if placeholder.MatchString(text) {
		return xiaozhi.Address{}, placeholderLeft.New(key)
	}
	address, err := xiaozhi.Parse(text, profile)
	if err != nil {
		return xiaozhi.Address{}, cause.Wrap(cause.Of(err))
	}
	return address, nil
}

func (e *endpointEntry) read() {
	e.endpoint.Groups = e.r.defaultGroups()
	if !e.is('{') {
		e.readURL(e.node)
		return
	}
	o, endpoint := e.object(), e.endpoint
	if enabled := o.enabled(); e.r.problem == nil {
		endpoint.Enabled = enabled
	}
	if endpoint.Name == "" {
		endpoint.Name = o.get("name").name()
	}
	endpoint.Description = o.get("description").name()
	endpoint.Profile = choose(o.get("profile"), profiles, "cloud, relay, generic")
	endpoint.Options = &v1.EndpointOptions{DisableTickets: !o.get("tickets").flagOr(true)}
	o.readFields(endpoint.Options, "disableTickets")
	o.readFields(endpoint, "url", "name", "description", "enabled", "profile", "options", "groups")
	e.readServers(o)
	address, outletOnly := o.get("url"), o.get("outletOnly")
	o.refuseOthers()
	switch {
	case !outletOnly.flagOr(false):
		if !address.present() {
			o.fail(noEndpointURL)
		}
		e.readURL(address)
	case address.present():
		address.failAtKey(conflict, outletOnly.key, address.key)
	case endpoint.Name == "":
		o.fail(missingKey, "name")
	}
}

// readServers reads which servers an endpoint gets. With "groups", even empty or blank, those are only the ones that are named.
func (e *endpointEntry) readServers(o object) {
	groups, servers := o.get("groups"), o.get("servers")
	if groups.present() {
		e.endpoint.Groups = groups.names()
	}
	grouped := slices.Contains(o.folded, "groups") || len(e.endpoint.Groups) > 0
	named, others := e.r.readNamedBindings(servers, !grouped)
	if len(e.endpoint.Groups) > 0 && servers.is('{') {
		for _, n := range servers.entries() {
			if e.r.skippedServers[n.key] {
				n.failAtKey(awaitsServer, n.key)
			}
		}
	}
	if grouped || !servers.present() || servers.is('{') {
		e.overrides, e.onlyNamed = named, !others
		return
	}
	// A plain list pauses the other bindings, so their tools keep their names for when they return.
	e.overrides = map[string]*v1.Binding{}
	off := &v1.Binding{Enabled: new(false)}
	for name := range e.r.servers {
		if _, listed := named[name]; !listed {
			e.overrides[name] = off
		}
	}
}

func (e *endpointEntry) readURL(n node) {
	if n.value == nil {
		return
	}
	address, problem := parseAddress(n.key, n.setting(), e.endpoint.Profile)
	if problem != nil {
		e.r.failAt(n.value.StartOffset, problem)
	}
	e.address, e.endpoint.Url = address, address.URL
}
