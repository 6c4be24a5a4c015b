package gateway

import (
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/pkg/xiaozhi"
	"queqiao/services/gateway/lease"
)

func (f *fleet) catalog(serverID string) *clusterv1.Catalog {
	stored, _ := f.catalogs.Load(serverID)
	catalog, _ := stored.(*clusterv1.Catalog)
	return catalog
}

func (f *fleet) groupsOf(route *clusterv1.Route) (groups []*toolset.Group) {
	for _, id := range route.GetGroupIds() {
		if stored, ok := f.groups.Load(id); ok {
			groups = append(groups, stored.(*toolset.Group))
		}
	}
	return groups
}

// apply takes in one change from the registry, at a cost that follows the endpoints it touches.
func (f *fleet) apply(change *clusterv1.WatchRoutesResponse) {
	touched := map[*endpoint]struct{}{}
	touchedGroups := map[string]struct{}{}
	touchServer := func(id string) {
		maps.Copy(touched, f.byServer[id])
		maps.Copy(touchedGroups, f.binders[id])
	}
	f.mu.Lock()
	for _, catalog := range change.GetCatalogs() {
		if old := f.catalog(catalog.GetServerId()); old == nil || old.GetRevision() != catalog.GetRevision() {
			f.catalogs.Store(catalog.GetServerId(), catalog)
			touchServer(catalog.GetServerId())
		}
	}
	for _, id := range change.GetRemovedServerIds() {
		f.catalogs.Delete(id)
		touchServer(id)
	}
	for _, group := range change.GetGroups() {
		if f.putGroup(group.GetGroupId(), group) {
			touchedGroups[group.GetGroupId()] = struct{}{}
		}
	}
	for _, id := range change.GetRemovedGroupIds() {
		f.putGroup(id, nil)
		touchedGroups[id] = struct{}{}
	}
	for id := range touchedGroups {
		maps.Copy(touched, f.byGroup[id])
	}
	for _, id := range change.GetRemovedEndpointIds() {
		f.takePacked(id)
		if e := f.endpoints[id]; e != nil {
			if e.served {
				e.reportLast(v1.EndpointState_ENDPOINT_STATE_DISABLED, nil)
			}
			f.remove(e)
		}
	}
	for _, route := range change.GetRoutes() {
		if e := f.putRoute(route); e != nil {
			touched[e] = struct{}{}
		}
	}
	for e := range touched {
		e.current.Store(&routeTools{route: e.route()})
		if e.socket == nil {
			delete(touched, e)
		}
	}
	f.mu.Unlock()
	for e := range touched {
		e.announceTools()
	}
}

// putGroup stores a group, or with nil removes it, and reports whether that is a change.
func (f *fleet) putGroup(id string, served *clusterv1.RouteGroup) bool {
	f.invoker.CapGroup(id, served.GetDailyCap())
	if stored, ok := f.groups.Load(id); ok {
		old := stored.(*toolset.Group)
		if proto.Equal(old.RouteGroup, served) {
			return false
		}
		for _, binding := range old.AllBindings() {
			f.binders.remove(binding.GetServerId(), id)
		}
	}
	if served == nil {
		f.groups.Delete(id)
		return true
	}
	group := toolset.NewGroup(served)
	for _, binding := range group.AllBindings() {
		f.binders.add(binding.GetServerId(), id)
	}
	f.groups.Store(id, group)
	return true
}

// putRoute returns the endpoint if it stays and its route has changed.
func (f *fleet) putRoute(route *clusterv1.Route) *endpoint {
	e := f.endpoints[route.GetEndpointId()]
	if e == nil {
		f.add(route, nil)
		return nil
	}
	old := e.route()
	if proto.Equal(old, route) {
		return nil
	}
	if old.GetUrl() != route.GetUrl() || old.GetProfile() != route.GetProfile() || old.GetTrusted() != route.GetTrusted() {
		f.remove(e)
		f.add(route, e)
		return nil
	}
	f.unindex(e)
	e.current.Store(&routeTools{route: route})
	f.index(e)
	if old.GetDialEpoch() != route.GetDialEpoch() && e.served {
		e.reconnect()
	}
	return e
}

// add makes an endpoint of a route. replaced is the listed one that had its id until now, if any.
func (f *fleet) add(route *clusterv1.Route, replaced *endpoint) {
	packed, wasPacked := f.takePacked(route.GetEndpointId())
	e := f.newEndpoint(route)
	if e == nil {
		return
	}
	if wasPacked {
		packed.restore(e)
	}
	if e.replaced = replaced; replaced != nil && !replaced.linked() {
		e.replaced = replaced.replaced
	}
	if e.mayPack() {
		f.pack(e)
	} else {
		f.list(e)
	}
}

// newEndpoint returns nil for a route with nothing to dial.
func (f *fleet) newEndpoint(route *clusterv1.Route) *endpoint {
	if route.GetUrl() == "" {
		return nil
	}
	address, err := xiaozhi.Parse(route.GetUrl(), route.GetProfile())
	if err != nil {
		f.log.Error("the registry sent an unusable URL", "endpoint", route.GetEndpointId(), "err", err)
		return nil
	}
	e := &endpoint{
		fleet: f, id: route.GetEndpointId(), url: address.URL, relay: address.Profile == v1.Profile_PROFILE_RELAY,
		tokenKey: address.TokenKey(), agentKey: address.AgentKey(), created: time.Now(),
	}
	if e.url == route.GetUrl() {
		e.url = route.GetUrl() // one copy is enough
	}
	// By agent, not by id: all that could overlap then meet on one gateway.
	e.shard = &f.shards[lease.ShardOf(e.agentKey)]
	e.current.Store(&routeTools{route: route})
	return e
}

// list puts an endpoint in every index, and starts it if its shard is served.
func (f *fleet) list(e *endpoint) {
	f.endpoints[e.id] = e
	f.byToken[e.tokenKey] = append(f.byToken[e.tokenKey], e)
	f.index(e)
	e.shard.endpoints[e] = struct{}{}
	if e.shard.served {
		e.start()
	}
}

func (f *fleet) remove(e *endpoint) {
	delete(f.endpoints, e.id)
	delete(e.shard.endpoints, e)
	f.unindex(e)
	e.removed = true
	e.stop()
	if e.socket != nil {
		e.socket.Close()
	}
	if !e.linked() {
		f.forget(e)
	}
}

func (f *fleet) index(e *endpoint) {
	for _, binding := range e.route().GetBindings() {
		f.byServer.add(binding.GetServerId(), e)
	}
	for _, id := range e.route().GetGroupIds() {
		f.byGroup.add(id, e)
	}
}

func (f *fleet) unindex(e *endpoint) {
	for _, binding := range e.route().GetBindings() {
		f.byServer.remove(binding.GetServerId(), e)
	}
	for _, id := range e.route().GetGroupIds() {
		f.byGroup.remove(id, e)
	}
}

// An index holds a set for each id that has any member.
type index[T comparable] map[string]map[T]struct{}

func (x index[T]) add(id string, member T) {
	if x[id] == nil {
		x[id] = map[T]struct{}{}
	}
	x[id][member] = struct{}{}
}

func (x index[T]) remove(id string, member T) {
	if delete(x[id], member); len(x[id]) == 0 {
		delete(x, id)
	}
}
