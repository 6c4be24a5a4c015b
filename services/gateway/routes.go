package gateway

import (
	"time"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi"
	"queqiao/services/gateway/lease"
)

func (f *fleet) catalog(serverID string) *clusterv1.Catalog {
	stored, _ := f.catalogs.Load(serverID)
	catalog, _ := stored.(*clusterv1.Catalog)
	return catalog
}

// apply takes in one change from the registry, at a cost that follows the endpoints it touches.
func (f *fleet) apply(change *clusterv1.WatchRoutesResponse) {
	touched := map[*endpoint]struct{}{}
	touchServer := func(id string) {
		for e := range f.byServer[id] {
			touched[e] = struct{}{}
		}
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
	for _, id := range change.GetRemovedEndpointIds() {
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

// add makes an endpoint of a route. replaced is the one that had its id until now, if any.
func (f *fleet) add(route *clusterv1.Route, replaced *endpoint) {
	if route.GetUrl() == "" {
		return
	}
	address, err := xiaozhi.Parse(route.GetUrl(), route.GetProfile())
	if err != nil {
		f.log.Error("the registry sent an unusable URL", "endpoint", route.GetEndpointId(), "err", err)
		return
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
	if e.replaced = replaced; replaced != nil && !replaced.linked() {
		e.replaced = replaced.replaced
	}
	e.current.Store(&routeTools{route: route})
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
		if f.byServer[binding.GetServerId()] == nil {
			f.byServer[binding.GetServerId()] = map[*endpoint]struct{}{}
		}
		f.byServer[binding.GetServerId()][e] = struct{}{}
	}
}

func (f *fleet) unindex(e *endpoint) {
	for _, binding := range e.route().GetBindings() {
		if delete(f.byServer[binding.GetServerId()], e); len(f.byServer[binding.GetServerId()]) == 0 {
			delete(f.byServer, binding.GetServerId())
		}
	}
}
