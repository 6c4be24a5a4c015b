package toolset

import (
	"iter"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var nameHeld = &cause.Kind{
	Code: "tool_name_held", Status: codes.AlreadyExists,
	EN: "%q cannot be renamed to %q: the tool %q of the server %q has that name on the same endpoint. Choose another name, or rename that tool first.",
	ZH: "无法将 %q 重命名为 %q：在同一接入点上，这个名字属于服务 %[4]q 的工具 %[3]q。请换一个名字，或先重命名那个工具。",
}

// A Server is what giving names needs to know of one.
type Server struct {
	ID, Name string
	// Tools are in the order of their numbers.
	Tools []KnownTool
}

// A KnownTool is one that a server lists, or once did.
type KnownTool struct {
	Name, PlainName string
	Number          int64
	Contested, Gone bool
}

// chooses returns a test for the tools that a binding may come to offer. It goes by name alone,
// so that no change in a tool's definition gives it a name or takes one away.
func chooses(binding *v1.Binding) func(tool string) bool {
	decided := switches(binding.GetTools(), binding.GetExcludedTools())
	return func(tool string) bool {
		chosen, named := decided[tool]
		return chosen || !named && (binding.GetAllTools() || binding.GetResources())
	}
}

// takes is chooses, but for a binding that is paused or nil.
func takes(binding *v1.Binding) func(tool string) bool {
	if binding == nil || binding.Enabled != nil && !binding.GetEnabled() {
		return func(string) bool { return false }
	}
	return chooses(binding)
}

func (s *Server) spell(binding *v1.Binding, tool KnownTool, given style) string {
	wanted := wantedName(binding, tool.Name)
	if given == plainStyle && wanted == tool.Name {
		return tool.PlainName
	}
	return given.spell(wanted, s.ID)
}

// Held yields each name that a binding holds, with its tool. A rename holds its name before the tool is discovered.
func (s *Server) Held(binding *v1.Binding) iter.Seq2[string, string] {
	return func(yield func(name, tool string) bool) {
		taken, waiting := takes(binding), Renames(binding)
		for _, tool := range s.Tools {
			if given := styleOf(binding.GetNaming(), tool.Number, tool.Contested, taken(tool.Name)); given != unnamed {
				delete(waiting, tool.Name)
				if !yield(s.spell(binding, tool, given), tool.Name) {
					return
				}
			}
		}
		for tool, name := range waiting {
			if taken(tool) && !yield(name, tool) {
				return
			}
		}
	}
}

// Renames returns the names that a binding's shapes ask for, by tool.
func Renames(binding *v1.Binding) map[string]string {
	renames := map[string]string{}
	for tool, shape := range binding.GetShapes() {
		if shape.GetName() != "" {
			renames[tool] = shape.GetName()
		}
	}
	return renames
}

// HasOtherNames reports whether a binding may hold a name that is not the plain name of one of its server's tools.
func HasOtherNames(binding *v1.Binding) bool {
	return len(Renames(binding)) > 0 ||
		slices.ContainsFunc(binding.GetNaming().GetRuns(), func(run *v1.Naming_Run) bool { return run.GetStep() > stepPlain })
}

// Candidates returns the names that the server's tools may be given under renames.
func (s *Server) Candidates(renames []string) []string {
	wanted, prefix := slices.Clone(renames), slug(s.Name)
	for _, tool := range s.Tools {
		wanted = append(wanted, tool.Name)
	}
	var all []string
	for _, name := range wanted {
		for step := int32(stepPlain); step <= stepHashed; step++ {
			all = append(all, style{step, prefix}.spell(name, s.ID))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// NewNames returns the plain names of the tools from a number on, and whether they
// are all usable and differ from those of the server's other tools.
func (s *Server) NewNames(first int64) (names map[string]bool, distinct bool) {
	names, distinct = map[string]bool{}, true
	for _, tool := range slices.Backward(s.Tools) {
		distinct = distinct && !names[tool.PlainName]
		if tool.Number >= first {
			names[tool.PlainName], distinct = true, distinct && !isReserved(tool.PlainName)
		}
	}
	return names, distinct
}

// Names holds the names that are in use on one endpoint.
type Names map[string]holder

type holder struct {
	server *Server
	tool   string
}

// Add records the names that a binding holds.
func (n Names) Add(server *Server, binding *v1.Binding) {
	for name, tool := range server.Held(binding) {
		n[name] = holder{server, tool}
	}
}

// Give returns the naming of a binding that changes from was, which is nil for a new one, to next.
// Its tools keep their names unless next renames them, and those that it newly takes get free ones.
// If next asks anew for a name that is in use, clash says whose it is, and the tool gets another.
func (n Names) Give(server *Server, was, next *v1.Binding) (naming *v1.Naming, clash error) {
	return n.give(server, was, next, false)
}

// GiveBack returns the naming of a binding that was removed and returns. A tool whose name has been taken since gets another.
func (n Names) GiveBack(server *Server, binding *v1.Binding) *v1.Naming {
	naming, _ := n.give(server, binding, binding, true) // it asks for no name anew
	return naming
}

func (n Names) give(server *Server, was, next *v1.Binding, returning bool) (naming *v1.Naming, clash error) {
	g := giver{
		others: n, server: server, next: next, taken: takes(next),
		styles: map[string]style{}, own: map[string]string{}, due: map[string]bool{},
	}
	g.keep(was)
	for name, tool := range g.own {
		if _, held := n[name]; held && returning {
			delete(g.own, name)
			delete(g.styles, tool)
			g.due[tool] = true
		}
	}
	clash = g.rename(was)
	// Tools whose own name fits go before any that must make one up.
	for _, tool := range server.Tools {
		if g.due[tool.Name] && validName.MatchString(wantedName(next, tool.Name)) {
			g.claim(tool, plainStyle)
		}
	}
	prefix := slug(server.Name)
	for _, tool := range server.Tools {
		if g.due[tool.Name] {
			g.claim(tool, plainStyle)
		}
		for step := int32(stepSlug); g.due[tool.Name]; step++ {
			if step != stepPrefixed {
				g.claim(tool, style{step: step})
			} else if prefix != "" {
				g.claim(tool, style{step, prefix})
			}
		}
	}
	return g.naming(), clash
}

// A giver is the state of one Give.
type giver struct {
	others Names // entries of the giver's own server do not count
	server *Server
	next   *v1.Binding
	taken  func(tool string) bool

	styles map[string]style  // by tool
	own    map[string]string // tools by name
	due    map[string]bool   // tools that need a name
}

func (g *giver) keep(was *v1.Binding) {
	wasTaken := takes(was)
	for _, tool := range g.server.Tools {
		given, rename := styleOf(was.GetNaming(), tool.Number, tool.Contested, wasTaken(tool.Name)), renameOf(g.next, tool.Name)
		switch {
		case given != unnamed && rename == renameOf(was, tool.Name):
			g.styles[tool.Name], g.own[g.server.spell(was, tool, given)] = given, tool.Name
		case given != unnamed, g.taken(tool.Name) && (!tool.Gone || rename != ""):
			g.due[tool.Name] = true
		}
	}
}

// rename gives the names that shapes ask for. One of the binding's own tools that is
// gone or left out makes way, since the name then stays with its server.
func (g *giver) rename(was *v1.Binding) (clash error) {
	renames, wasTaken, chosen := Renames(g.next), takes(was), chooses(g.next)
	listed := map[string]bool{}
	for _, tool := range g.server.Tools {
		listed[tool.Name] = !tool.Gone
	}
	for _, tool := range slices.Sorted(maps.Keys(renames)) {
		name := renames[tool]
		if g.styles[tool] != unnamed || !g.due[tool] && !g.taken(tool) {
			continue
		}
		if other, held := g.own[name]; held && (!listed[other] || !chosen(other)) {
			delete(g.own, name)
			delete(g.styles, other)
		}
		switch by, held := g.holder(name); {
		case !held:
			g.styles[tool], g.own[name], g.due[tool] = plainStyle, tool, false
		case !wasTaken(tool) || name != renameOf(was, tool):
			clash = nameHeld.New(tool, name, by.tool, by.server.Name).On("shapes.name")
		}
	}
	return clash
}

func (g *giver) holder(name string) (holder, bool) {
	if tool, held := g.own[name]; held {
		return holder{g.server, tool}, true
	}
	by, held := g.others[name]
	return by, held && by.server.ID != g.server.ID
}

func (g *giver) claim(tool KnownTool, with style) {
	name := g.server.spell(g.next, tool, with)
	if _, held := g.holder(name); !held && usable(name) {
		g.styles[tool.Name], g.own[name], g.due[tool.Name] = with, tool.Name, false
	}
}

// naming lists only the styles that styleOf would not assume, so that it is empty for most bindings.
func (g *giver) naming() *v1.Naming {
	naming := &v1.Naming{}
	var run *v1.Naming_Run
	for _, tool := range g.server.Tools {
		if tool.Contested {
			naming.ContestedBelow = tool.Number + 1
		}
		switch given := g.styles[tool.Name]; {
		case given == styleOf(nil, tool.Number, false, g.taken(tool.Name)):
			run = nil
		case run != nil && given == style{run.GetStep(), run.GetPrefix()}:
			run.Last = tool.Number
		default:
			run = &v1.Naming_Run{First: tool.Number, Last: tool.Number, Step: given.step, Prefix: given.prefix}
			naming.Runs = append(naming.Runs, run)
		}
	}
	return naming
}
