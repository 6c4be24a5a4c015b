package toolset

import (
	"cmp"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/variable"
)

// Why an endpoint is not offered some of its tools.
var (
	valueMissing = &cause.Kind{
		Code: "value_missing",
		EN:   "This endpoint has no value for ${%s}, so it is not offered the tools of %q that need it.",
		ZH:   "此接入点的 ${%s} 没有值，因此不提供服务 %q 中需要该值的工具。",
	}
	valueForAdmins = &cause.Kind{
		Code: "value_for_admins",
		EN:   "A member who is no admin chose this endpoint's ${%s}, and %q puts it in an admin's command, URL or header. Its tools are not offered until an admin sets that value.",
		ZH:   "此接入点的 ${%s} 由非管理员成员设置，而服务 %q 会把它用在管理员设置的命令、地址或请求头中。管理员设置该值之后才会提供其工具。",
	}
)

// A need is a value that an endpoint must have to be offered a tool.
type need struct {
	name      string
	fromAdmin bool
}

// needsOf leaves out what a call or a toolrunner supplies.
func needsOf(catalog *clusterv1.Catalog, pins arguments.Pins) (needs []need) {
	add := func(names []string, fromAdmin bool) {
		for _, name := range names {
			if name != variable.Dir && !strings.HasPrefix(name, variable.Call) {
				needs = append(needs, need{name, fromAdmin})
			}
		}
	}
	add(catalog.GetNeeds(), false)
	add(catalog.GetAdminNeeds(), true)
	for _, pin := range pins.All() {
		add(pin.Value.Needs(), false)
	}
	return needs
}

// Value returns one of an endpoint's values, or "". A route holds no secret.
func Value(route *clusterv1.Route, name string) string {
	switch name {
	case variable.ID:
		return route.GetEndpointId()
	case variable.Name:
		return route.GetValues().GetName()
	case variable.AgentID:
		return route.GetValues().GetAgentId()
	}
	if own, found := strings.CutPrefix(name, variable.Vars); found {
		return route.GetValues().GetVars()[own]
	}
	return ""
}

func (n need) metBy(route *clusterv1.Route) bool {
	if n.fromAdmin {
		return !slices.Contains(route.GetValues().GetMemberValues(), n.name)
	}
	if own, found := strings.CutPrefix(n.name, variable.Secrets); found {
		return slices.Contains(route.GetValues().GetSecretNames(), own)
	}
	return Value(route, n.name) != ""
}

// listNeeds returns each need of the tools once.
func listNeeds(tools []*Tool) (all []need) {
	seen := map[need]bool{}
	for _, tool := range tools {
		for _, n := range tool.needs {
			if !seen[n] {
				all, seen[n] = append(all, n), true
			}
		}
	}
	return all
}

// For returns s without the tools that need a value which the route's endpoint lacks. That is s itself
// for an endpoint that lacks none, and one set for all that lack the same ones.
func (s *Set) For(route *clusterv1.Route) *Set {
	whole := cmp.Or(s.whole, s)
	var key []byte
	for i, n := range whole.needs {
		if !n.metBy(route) {
			if key == nil {
				key = make([]byte, len(whole.needs))
			}
			key[i] = 1
		}
	}
	if key == nil {
		return whole
	}
	return whole.narrowed.get(string(key), func() *Set {
		narrow := &Set{whole: whole, builtins: whole.builtins, bound: whole.bound}
		said := map[[2]string]bool{}
		for _, tool := range whole.tools {
			offered := true
			for _, n := range tool.needs {
				if n.metBy(route) {
					continue
				}
				offered = false
				if subject := [2]string{n.name, tool.Catalog.GetServerId()}; !said[subject] {
					narrow.lacks, said[subject] = append(narrow.lacks, n.lacking(tool.Catalog)), true
				}
			}
			if offered {
				narrow.tools = append(narrow.tools, tool)
			}
		}
		return narrow.finish()
	})
}

func (n need) lacking(catalog *clusterv1.Catalog) *v1.Advice {
	kind := valueMissing
	if n.fromAdmin {
		kind = valueForAdmins
	}
	return &v1.Advice{WithheldServerId: catalog.GetServerId(), Cause: kind.New(n.name, catalog.GetServerName()).Cause}
}

// Lack returns the first reason why For left tools out, or nil. Preview gives them all.
func (s *Set) Lack() *v1.Cause {
	if len(s.lacks) == 0 {
		return nil
	}
	return s.lacks[0].GetCause()
}

// IsLack reports whether a cause is one that Lack returns.
func IsLack(why *v1.Cause) bool {
	return why.GetCode() == valueMissing.Code || why.GetCode() == valueForAdmins.Code
}
