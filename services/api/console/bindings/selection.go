package bindings

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/api/console/web"
)

// A picker is a binding, stored or new, beside the tools that it chooses from.
type picker struct {
	binding *v1.Binding
	server  *v1.Server
	tools   []*v1.Tool
}

func loadPicker(ctx context.Context, api *web.API, binding *v1.Binding) (picker, error) {
	server, err := api.Servers.GetServer(ctx, &v1.GetServerRequest{Id: binding.GetServerId()})
	if err != nil {
		return picker{}, err
	}
	list, err := api.Servers.ListTools(ctx, &v1.ListToolsRequest{ServerId: binding.GetServerId(), OmitAdvice: true})
	return picker{binding: binding, server: server, tools: list.GetTools()}, err
}

// newPicker is loadPicker for a binding that is yet to be made, which starts from its server's defaults.
func newPicker(ctx context.Context, api *web.API, binding *v1.Binding) (picker, error) {
	p, err := loadPicker(ctx, api, binding)
	defaults := p.server.GetToolDefaults()
	binding.AllTools, binding.FirstNewTool = true, math.MaxInt64
	binding.Tools, binding.Resources, binding.Shapes = defaults.GetTools(), defaults.GetResources(), defaults.GetShapes()
	return p, err
}

func (p picker) hasResources() bool {
	return p.binding.GetResources() || slices.ContainsFunc(p.tools, (*v1.Tool).GetResource)
}

// offered returns the names of the tools that a binding offers.
func offered(binding *v1.Binding, tools []*v1.Tool) map[string]bool {
	names := map[string]bool{}
	for _, i := range toolset.OfferedIndexes(binding, tools) {
		names[tools[i].GetName()] = true
	}
	return names
}

// missing returns the names that are not those of any of tools.
func missing(names []string, tools []*v1.Tool) []string {
	present := map[string]bool{}
	for _, tool := range tools {
		present[tool.GetName()] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return present[name] })
}

// gone returns the tools that the binding ticks or shapes, and that the server no longer has.
func (p picker) gone() []string {
	names := slices.AppendSeq(slices.Clone(p.binding.GetTools()), maps.Keys(p.binding.GetShapes()))
	slices.Sort(names)
	return missing(slices.Compact(names), p.tools)
}

// heldBack returns, by tool, why the binding holds it back.
func (p picker) heldBack() map[string]*v1.Cause {
	why := map[string]*v1.Cause{}
	for _, advice := range toolset.HeldBack(p.binding, p.tools) {
		why[advice.GetTool()] = advice.GetCause()
	}
	return why
}

// shown returns, as JSON, the names of the tools that have a box to tick.
func (p picker) shown() string {
	names := missing(p.binding.GetTools(), p.tools)
	for _, tool := range p.tools {
		names = append(names, tool.GetName())
	}
	encoded, _ := json.Marshal(names) // strings always encode
	return string(encoded)
}

// asksWhen lists the choices of the "confirm" control under which a tool asks first, for the script.
func (p picker) asksWhen(tool *v1.Tool) string {
	var choices []string
	for i, confirm := range []*bool{nil, new(true), new(false)} {
		if toolset.AsksFirst(&v1.Binding{Confirm: confirm, Shapes: p.binding.GetShapes()}, p.server.Confirm, tool) {
			choices = append(choices, []string{"unset", "always", "never"}[i])
		}
	}
	return strings.Join(choices, " ")
}

func (p picker) asks(tool *v1.Tool) bool { return toolset.AsksFirst(p.binding, p.server.Confirm, tool) }

func (p picker) countAsking(ticked map[string]bool) (count int) {
	for _, tool := range p.tools {
		if ticked[tool.GetName()] && p.asks(tool) {
			count++
		}
	}
	return count
}

// readSelection sets what binding offers and pins, and whether it asks first, from the posted picker.
func readSelection(ctx context.Context, r *web.Request, binding *v1.Binding) error {
	list, err := r.API.Servers.ListTools(ctx, &v1.ListToolsRequest{ServerId: binding.GetServerId(), OmitAdvice: true})
	if err != nil {
		return err
	}
	var shown []string
	if json.Unmarshal([]byte(r.Form.Text("shown")), &shown) != nil { // then nothing is offered that was not ticked
		shown = slices.Clone(binding.GetTools())
		for _, tool := range list.GetTools() {
			shown = append(shown, tool.GetName())
		}
	}
	binding.AllTools, binding.Resources, binding.Confirm = r.Form.Bool("all_tools"), r.Form.Bool("resources"), r.Form.Confirm()
	binding.Pin = web.Edited(&r.Form, &v1.Binding{Pin: binding.GetPin()}).GetPin()
	if r.Form.Bool("enabled") {
		binding.Enabled = new(r.Form.Text("enabled") == "on")
	}
	choose(binding, list.GetTools(), shown, r.Form.List("tool"))
	return r.Form.Err()
}

// choose makes binding offer the ticked tools and no other that was shown, by naming those that its
// AllTools and Resources would get wrong. What it says of a tool that was not shown stays as it is.
func choose(binding *v1.Binding, tools []*v1.Tool, shown, ticked []string) {
	isShown, isTicked, wasExcluded := setOf(shown), setOf(ticked), setOf(binding.GetExcludedTools())
	unseen := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return isShown[name] || isTicked[name] })
	}
	binding.Tools, binding.ExcludedTools = unseen(binding.GetTools()), unseen(binding.GetExcludedTools())
	implied, away := offered(binding, tools), setOf(missing(shown, tools))
	for _, name := range ticked {
		if !implied[name] {
			binding.Tools = append(binding.Tools, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(isShown)) {
		mayReturn := away[name] && (binding.GetAllTools() || binding.GetResources())
		if !isTicked[name] && (implied[name] || wasExcluded[name] || mayReturn) {
			binding.ExcludedTools = append(binding.ExcludedTools, name)
		}
	}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
