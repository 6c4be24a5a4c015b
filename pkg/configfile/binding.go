package configfile

import (
	"cmp"
	"slices"

	"github.com/tailscale/hujson"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
)

var unknownServer = problem("unknown_server", "No server is named %q.", "没有名为 %q 的服务。")

// readBinding lays o's choice and shaping of tools over b.
func readBinding(o object, b *v1.Binding) {
	proto.Merge(b, &v1.Binding{Pin: readPins(o.get("pin"))})
	b.Allow = readRules(o, b.Allow)
	choices := toolChoices{}
	tools := o.get("tools")
	chosen := o.get("includeTools", "enabledTools")
	if tools.present() && !tools.is('{') {
		if chosen.present() {
			chosen.failAtKey(conflict, tools.key, chosen.key)
		}
		chosen, tools = tools, node{}
	}
	if chosen.present() {
		names := chosen.names()
		b.AllTools = slices.Contains(names, "*")
		b.Tools = slices.DeleteFunc(names, func(name string) bool { return name == "*" })
	}
	for _, n := range tools.entries() {
		if !n.is('{') {
			choices.set(n.key, n.flag())
			continue
		}
		tool := n.object()
		choices.set(n.key, tool.enabled())
		readShape(tool, b)
		tool.refuseOthers()
	}
	for _, name := range o.get("disabledTools", "excludeTools").names() {
		choices[name] = false
	}
	choices.apply(b)
	if !o.holdsObject("resources") { // mcphub's, of resources that are not offered here unless asked for
		b.Resources = o.get("resources").flagOr(b.Resources)
	}
}

// toolChoices holds the tools that are turned on or off by name.
type toolChoices map[string]bool

func (c toolChoices) set(name string, on *bool) {
	if on != nil {
		c[name] = *on
	}
}

func (c toolChoices) apply(b *v1.Binding) {
	settled := func(names []string, want bool) []string {
		names = slices.DeleteFunc(names, func(name string) bool { _, chosen := c[name]; return chosen })
		for name, on := range c {
			if on == want {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	b.Tools, b.ExcludedTools = settled(b.Tools, true), settled(b.ExcludedTools, false)
}

func shapeOf(b *v1.Binding, tool string) *v1.ToolShape {
	if b.Shapes == nil {
		b.Shapes = map[string]*v1.ToolShape{}
	}
	if b.Shapes[tool] == nil {
		b.Shapes[tool] = &v1.ToolShape{}
	}
	return b.Shapes[tool]
}

func readShape(o object, b *v1.Binding) {
	shape := shapeOf(b, o.key)
	proto.Merge(shape, &v1.ToolShape{
		Name:        o.get("name").name(),
		Description: o.get("description").name(),
		Confirm:     cmp.Or(o.get("confirm").flag(), readApproval(o.get("approval_mode"))),
		Pinned:      readPins(o.get("pin")),
	})
	shape.Allow = readRules(o, shape.Allow)
	shape.Favorite = o.get("favorite", "favourite").flagOr(shape.Favorite)
	if keep := o.get("keep"); keep.present() {
		shape.Keep = keep.names()
		keep.refuse(result.CheckShape(&v1.ToolShape{Keep: shape.Keep}))
	}
	if say := o.get("say"); say.is('f') { // false undoes the server's
		shape.Say = ""
	} else if say.is('t') {
		say.fail(wantText, say.key)
	} else if say.present() {
		shape.Say = say.name()
		say.refuse(result.CheckShape(&v1.ToolShape{Say: shape.Say}))
	}
	if proto.Size(shape) == 0 {
		delete(b.Shapes, o.key)
	}
}

// refuse places a problem, unless it is nil, at the value.
func (n node) refuse(problem *cause.Error) {
	if problem != nil && n.r.problem == nil {
		n.r.failAt(n.value.StartOffset, problem)
	}
}

func readPins(pins node) map[string]string {
	pinned := map[string]string{}
	for _, n := range pins.entries() {
		if pinned[n.key] = n.json(); n.is('"') {
			pinned[n.key] = string(hujson.String(n.template()))
		}
	}
	return pinned
}

// readClientTools reads a server's part of xiaozhi-client's mcpServerConfig. That program lists
// each tool there as enabled, with usage counts, so only "off" and the description say anything.
func readClientTools(settings node, b *v1.Binding) {
	for _, n := range settings.object().get("tools").entries() {
		tool := n.object()
		if isOff(tool.enabled()) {
			b.ExcludedTools = append(b.ExcludedTools, n.key)
		} else if description := tool.get("description").name(); description != "" {
			shapeOf(b, n.key).Description = description
		}
	}
}

// readNamedBindings reads the "servers" of a group or an endpoint: a list, or an object that says what differs
// from each server's own settings. It returns the bindings by server name, with nil for a server that is unusable.
// others says whether the servers that are not named are given too, which takes an object and mayGiveOthers.
func (r *reader) readNamedBindings(servers node, mayGiveOthers bool) (named map[string]*v1.Binding, others bool) {
	named = map[string]*v1.Binding{}
	baseOf := func(n node, name string) *v1.Binding {
		server, known := r.servers[name]
		if !known {
			n.failAtKey(unknownServer, name)
		}
		named[name] = server.GetBinding()
		return named[name]
	}
	if servers.present() && !servers.is('{') {
		for _, n := range servers.oneOrList() {
			if base := baseOf(n, n.name()); !mayGiveOthers {
				n.mayCopy(proto.Size(base))
			}
		}
		return named, false
	}
	others = mayGiveOthers
	for _, n := range servers.entries() {
		if n.key == "*" && (mayGiveOthers || !n.flagOr(true)) {
			others = mayGiveOthers && n.flagOr(true)
			continue
		}
		base := baseOf(n, n.key)
		if base == nil || !n.mayCopy(proto.Size(base)) {
			continue
		}
		binding := proto.CloneOf(base)
		named[n.key] = binding
		if !n.is('{') {
			binding.Enabled = n.flag()
			continue
		}
		o := n.object()
		binding.Enabled, binding.Confirm = o.enabled(), o.get("confirm").flag()
		readBinding(o, binding)
		o.refuseOthers()
	}
	return named, others
}
