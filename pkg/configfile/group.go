package configfile

import (
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	twoDefaults = problem("two_default_groups",
		"%q is the default group already. Keep one.", "%q 已经是默认分组，请只保留一个。")
	awaitsServer = problem("awaits_server",
		"It has settings of its own for the server %q, which cannot be used. Fix that server first, so that its group's settings do not take their place.",
		"它对服务 %q 有单独的设置，但该服务目前无法使用。请先修正该服务，以免分组的设置取而代之。")
	emptyStage = problem("empty_stage",
		`A stage needs a "percent" above 0, or "endpoints". To give the change to the whole group, delete "stage".`,
		`灰度范围需要大于 0 的 "percent" 或 "endpoints"。如需发布到整个分组，请删除 "stage"。`)
)

// groupNodes returns each group's entry. A list is mcphub's, whose groups are something else.
func groupNodes(root object) []node {
	if !root.holdsObject("groups") {
		return nil
	}
	return root.get("groups").entries()
}

func (r *reader) readGroups(nodes []node) {
	r.skippedServers = map[string]bool{}
	for _, entry := range r.config.Skipped {
		if entry.GetKind() == "server" {
			r.skippedServers[entry.GetName()] = true
		}
	}
	for _, n := range nodes {
		group := &v1.Group{Name: n.key}
		var o object
		problem := r.try(func() { o = n.object() })
		if problem == nil {
			// One that may be meant as the default counts as that, or its endpoints would get every server.
			problem = r.try(func() {
				group.IsDefault = o.get("default", "isDefault").flagOr(false)
				o.refuseTypos("default")
			})
			switch {
			case r.defaultGroup == "" && (problem != nil || group.IsDefault):
				r.defaultGroup = n.key
			case group.IsDefault:
				problem = r.try(func() { o.fail(twoDefaults, r.defaultGroup) })
			}
		}
		if problem == nil {
			problem = r.try(func() { readGroup(o, group) })
		}
		if problem != nil {
			r.skip("group", n.key, problem)
		} else {
			r.config.Groups = append(r.config.Groups, group)
		}
	}
}

func (r *reader) defaultGroups() []string {
	if r.defaultGroup == "" {
		return nil
	}
	return []string{r.defaultGroup}
}

func readGroup(o object, group *v1.Group) {
	group.Description = o.get("description").name()
	group.Bindings, _ = o.r.readNamedBindings(o.get("servers"), false)
	for name, b := range group.Bindings {
		if b != nil {
			continue
		}
		// What is stored for a server that is skipped stays. One that is off and unusable is gone.
		group.Bindings[name] = &v1.Binding{}
		if !o.r.skippedServers[name] {
			delete(group.Bindings, name)
		}
	}
	if n := o.get("stage"); n.present() {
		stage := n.object()
		group.Stage = &v1.Stage{EndpointIds: stage.get("endpoints").names()}
		stage.readFields(group.Stage, "endpointIds")
		stage.refuseOthers()
		if group.Stage.GetPercent() == 0 && len(group.Stage.GetEndpointIds()) == 0 {
			n.fail(emptyStage)
		}
	}
	group.Allow = readRules(o, nil)
	o.readFields(group, "allow", "name", "description", "isDefault", "bindings", "stage")
	o.refuseOthers()
}
