package configfile

import (
	"cmp"
	"maps"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var foreignTool = problem("custom_tool",
	`xiaozhi-client's custom tools are not read. Define this one in a server of type "http-tools".`,
	`不支持 xiaozhi-client 的自定义工具，请改在 "http-tools" 类型的服务中定义。`)

// serverNodes returns each server's entry, keyed by its name, and whether the file has a place for them.
func serverNodes(root object) (servers []node, found bool) {
	sections := root.all("mcpServers", "servers", "context_servers")
	if nested := root.section("mcp"); nested.present() { // VS Code's settings.json
		sections = append(sections, nested.all("servers")...)
		root.r.readInputs(nested.get("inputs"))
	}
	for _, section := range sections {
		if !section.is('[') {
			servers = append(servers, section.pairs()...)
			continue
		}
		for _, item := range section.list() {
			item.key = item.object().require("name").name()
			servers = append(servers, item)
		}
	}
	if len(sections) > 0 {
		return servers, true
	}
	if looksLikeServer(root.node) {
		root.fail(namelessServer)
	}
	otherSections := []string{"mcpendpoint", "mcpendpoints", "endpoints", "groups", "webhook", "alertchannels", "llm"}
	for _, member := range root.members {
		if looksLikeServer(member) && !slices.Contains(otherSections, fold(member.key)) {
			servers = append(servers, member)
		}
	}
	return servers, len(servers) > 0
}

func looksLikeServer(n node) bool {
	telling := []string{"command", "template", "type", "url", "baseurl", "serverurl", "httpurl"}
	return n.is('{') && slices.ContainsFunc(n.pairs(), func(member node) bool {
		key := fold(member.key)
		return slices.Contains(telling, key) && (!member.is('{') || key == "command" && !looksLikeServer(member))
	})
}

// serverNames returns each entry's key or, for one of Cherry Studio's, whose keys are random, its
// "name". That program lets entries share a name, and those keep their keys.
func (r *reader) serverNames(nodes []node) []string {
	names, uses := make([]string, len(nodes)), map[string]int{}
	for i, n := range nodes {
		uses[n.key]++
		_ = r.try(func() { // a fault is reported when the entry is read
			if o := n.object(); o.get("isActive").present() {
				names[i] = o.get("name").name()
				uses[names[i]]++
			}
		})
	}
	for i, name := range names {
		if name == "" || uses[name] > 1 {
			names[i] = nodes[i].key
		}
	}
	return names
}

func (r *reader) readServers(root object, nodes []node) {
	modelScopeKey := root.section("modelscope").get("apiKey")
	separator := cmp.Or(root.section("systemConfig").get("nameSeparator").text(), "-") // mcphub's
	toolSettings := map[string]node{}
	for _, n := range root.get("mcpServerConfig").entries() {
		toolSettings[n.key] = n
	}
	ownerless := maps.Clone(toolSettings)
	for i, name := range r.serverNames(nodes) {
		delete(ownerless, nodes[i].key)
		delete(ownerless, name)
		toolSettings[name], nodes[i].key = cmp.Or(toolSettings[nodes[i].key], toolSettings[name]), name
	}
	r.noteUnread("file", "mcpServerConfig", slices.Collect(maps.Values(ownerless)))
	last := map[string]node{}
	for _, n := range nodes {
		last[n.key] = n
	}

	r.servers = map[string]*v1.ConfigServer{}
	for _, n := range nodes {
		if _, seen := r.servers[n.key]; seen {
			continue
		}
		r.servers[n.key] = nil
		entry := &v1.ConfigServer{Server: &v1.Server{Name: n.key}, Binding: &v1.Binding{AllTools: true}}
		var unread []node
		problem := r.try(func() {
			if other := last[n.key]; other.value != n.value {
				other.failAtKey(duplicateKey, n.key)
				return
			}
			o := n.object()
			readServer(o, entry)
			readClientTools(toolSettings[n.key], entry.Binding)
			readBinding(o, entry.Binding)
			entry.Server.Pin, entry.Binding.Pin = entry.Binding.Pin, nil // it holds for every binding, wherever that is made
			readHubTools(o, separator, entry.Binding)
			addModelScopeKey(entry.Server, modelScopeKey)
			o.refuseTypos(*o.known...)
			o.all("name", "id") // which say only what the entry is called
			unread = o.unread()
		})
		// One that is off and unusable is left out: skipping it would keep what is stored running.
		if problem == nil {
			r.servers[n.key] = entry
			r.config.Servers = append(r.config.Servers, entry)
			r.noteUnread("server", n.key, unread)
		} else if !isOff(entry.Server.Enabled) {
			r.skip("server", n.key, problem)
		}
	}
	r.skipCustomTools(root.get("customMCP"))
}

func isOff(enabled *bool) bool { return enabled != nil && !*enabled }

// skipCustomTools reports the workflow tools that xiaozhi-client keeps apart from its servers.
// Those with an "mcp" handler only mirror a server's tools.
func (r *reader) skipCustomTools(section node) {
	for _, n := range section.object().get("tools").list() {
		tool := n.object()
		name := tool.get("name").name()
		if _, taken := r.servers[name]; !taken && tool.get("handler").object().get("type").text() != "mcp" {
			r.skip("server", name, r.try(func() { n.fail(foreignTool) }))
		}
	}
}
