// Package agentview loads and draws what stands between an agent and its tools: the endpoint,
// its bindings and their servers.
package agentview

import (
	"context"

	"golang.org/x/sync/errgroup"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// A View is one endpoint and all that it is joined to.
type View struct {
	Endpoint *v1.Endpoint
	Preview  *v1.PreviewEndpointResponse
	Groups   []*v1.Group // in the endpoint's order, each with the revision and bindings that it gets
	Bound    []Source    // in the order of their names
	Unbound  []Source    // the user's other servers
}

// A Source is a server as one endpoint sees it.
type Source struct {
	Server  *v1.Server
	Binding *v1.Binding // nil if it is not bound
	Group   *v1.Group   // the one that Binding comes from; nil for the endpoint's own
	Offered int         // how many of its tools the agent can call
	Lack    *v1.Cause   // a missing value that keeps some of them from the agent, or nil
}

// Load gathers an endpoint's wiring.
func Load(ctx context.Context, api *web.API, endpointID string) (*View, error) {
	var (
		w        View
		bindings []*v1.Binding
		servers  []*v1.Server
		groups   []*v1.Group
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if w.Endpoint, err = api.Endpoints.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: endpointID}); err == nil {
			groups, err = groupsOf(ctx, api, w.Endpoint)
		}
		return err
	})
	group.Go(func() (err error) {
		w.Preview, err = api.Endpoints.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: endpointID})
		return err
	})
	group.Go(func() (err error) {
		if bindings, err = api.AllBindings(ctx, endpointID); err == nil {
			servers, err = api.AllServers(ctx)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}

	bindingOf, offered := map[string]*v1.Binding{}, map[string]int{}
	for _, binding := range bindings {
		bindingOf[binding.GetServerId()] = binding
	}
	groupOf := map[string]*v1.Group{}
	for _, group := range groups {
		for serverID, binding := range group.GetBindings() {
			if bindingOf[serverID] == nil {
				binding.GroupId = group.GetId()
				bindingOf[serverID], groupOf[serverID] = binding, group
			}
		}
	}
	w.Groups = groups
	for _, tool := range w.Preview.GetTools() {
		offered[tool.GetServerId()]++
	}
	lacks := map[string]*v1.Cause{}
	for _, advice := range w.Preview.GetAdvice() {
		lacks[advice.GetWithheldServerId()] = advice.GetCause()
	}
	for _, server := range servers {
		source := Source{Server: server, Binding: bindingOf[server.GetId()], Group: groupOf[server.GetId()], Offered: offered[server.GetId()], Lack: lacks[server.GetId()]}
		if source.Binding != nil {
			w.Bound = append(w.Bound, source)
		} else {
			w.Unbound = append(w.Unbound, source)
		}
	}
	return &w, nil
}

// groupsOf returns an endpoint's groups, as View.Groups has them.
func groupsOf(ctx context.Context, api *web.API, endpoint *v1.Endpoint) (groups []*v1.Group, err error) {
	for _, name := range endpoint.GetGroups() {
		group, err := api.GroupNamed(ctx, name)
		if web.NotFound.Is(err) { // it has just been renamed or deleted
			continue
		} else if err != nil {
			return nil, err
		}
		if staged := group.GetStagedRevision(); staged != 0 && !toolset.Staged(group.GetId(), group.GetStage())(endpoint.GetId()) {
			// The newest come first, so this page ends with the stable one.
			list, err := api.Groups.ListGroupRevisions(ctx, &v1.ListGroupRevisionsRequest{Id: group.GetId(), PageSize: int32(staged - group.GetRevision() + 1)})
			if err != nil {
				return nil, err
			}
			for _, revision := range list.GetRevisions() {
				if revision.GetStable() {
					group.Bindings, group.StagedRevision = revision.GetBindings(), 0
				}
			}
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// offered counts the servers' tools that the agent can call, which leaves out the built-in ones.
func (w *View) offered() int {
	total := 0
	for _, source := range w.Bound {
		total += source.Offered
	}
	return total
}

// broken reports whether the source is meant to serve the endpoint, but cannot.
func (s Source) broken() bool {
	health := s.Server.GetStatus().GetHealth()
	return s.Binding.GetEnabled() &&
		(health == v1.ServerHealth_SERVER_HEALTH_FAILING || health == v1.ServerHealth_SERVER_HEALTH_SIGN_IN_NEEDED)
}

// NothingTicked reports whether the source works and has tools, but its binding offers none.
func (s Source) NothingTicked() bool {
	status := s.Server.GetStatus()
	return s.Binding.GetEnabled() && s.Offered == 0 && s.Lack == nil && status.GetToolCount() > 0 && status.GetHealth() == v1.ServerHealth_SERVER_HEALTH_HEALTHY
}

// State sums up a bound source.
func (s Source) State(ctx context.Context) ui.State {
	if !s.Binding.GetEnabled() {
		return ui.State{Tone: ui.Idle, Label: tr.T(ctx, "Paused", "已暂停")}
	}
	if s.Lack != nil {
		return ui.State{Tone: ui.Warn, Label: tr.T(ctx, "Needs a value", "缺少变量值")}
	}
	if s.NothingTicked() {
		return ui.State{Tone: ui.Warn, Label: tr.T(ctx, "Nothing ticked", "未勾选工具")}
	}
	return ui.ServerHealth(ctx, s.Server.GetStatus().GetHealth())
}

// Summary says what is wrong with a bound source, or else how much of it the agent gets.
func (s Source) Summary(ctx context.Context) string {
	if s.broken() {
		return ui.ServerProblem(ctx, s.Server.GetStatus())
	}
	if s.Lack != nil {
		return tr.Cause(ctx, s.Lack)
	}
	if s.NothingTicked() {
		return tr.T(ctx, "No tool of “%s” is ticked, so the agent gets none of them.", "“%s”的工具一个都没有勾选，智能体用不到它们。", s.Server.GetName())
	}
	return tr.T(ctx, "Tools offered: %d of %d", "提供 %d 个工具，共 %d 个", s.Offered, s.Server.GetStatus().GetToolCount())
}

// Outdated reports whether the agent is connected, but has yet to fetch its present tools.
func (w *View) Outdated() bool {
	return w.Endpoint.GetStatus().GetState() == v1.EndpointState_ENDPOINT_STATE_CONNECTED && w.Preview.GetChangedSinceFetch()
}

// Whole reports whether a call can cross both spans of the bridge.
func (w *View) Whole(ctx context.Context) bool {
	return w.Endpoint.GetStatus().GetState() == v1.EndpointState_ENDPOINT_STATE_CONNECTED && w.toolsState(ctx).Tone == ui.Good
}

// toolsState sums up the servers' side of the bridge.
func (w *View) toolsState(ctx context.Context) ui.State {
	broken := 0
	for _, source := range w.Bound {
		if source.broken() {
			broken++
		}
	}
	switch {
	case broken > 0:
		return ui.State{Tone: ui.Bad, Label: tr.N(ctx, broken, "%s server is down", "%s servers are down", "%s 个服务异常")}
	case w.offered() == 0:
		return ui.State{Tone: ui.Warn, Label: tr.T(ctx, "No tools", "没有工具")}
	}
	return ui.State{Tone: ui.Good, Label: ui.ToolCount(ctx, w.offered())}
}

// ServerNames returns the bound servers' names, by id.
func (w *View) ServerNames() map[string]string {
	names := make(map[string]string, len(w.Bound))
	for _, source := range w.Bound {
		names[source.Server.GetId()] = source.Server.GetName()
	}
	return names
}
