package gateway

import (
	"time"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

// A packedEndpoint is one that another gateway serves. It is kept so that its shard can be taken over with
// the registry down. Most endpoints are such, and as bytes they cost little memory and no work for the collector.
type packedEndpoint struct {
	route                 string // encoded
	created, disconnected int64  // in Unix microseconds
}

// mayPack reports whether nothing needs e until its shard is served.
func (e *endpoint) mayPack() bool {
	return !e.shard.served && !e.linked() && (e.replaced == nil || !e.replaced.linked())
}

// pack stores an endpoint that the fleet does not list.
func (f *fleet) pack(e *endpoint) {
	encoded, _ := proto.Marshal(e.route()) // fails only on invalid UTF-8, which a message that was received cannot hold
	e.shard.packed[e.id] = packedEndpoint{route: string(encoded), created: e.created.UnixMicro(), disconnected: e.status.disconnected.UnixMicro()}
	f.packedIn[e.id] = e.shard
}

// packIfIdle packs a listed endpoint, if it may.
func (f *fleet) packIfIdle(e *endpoint) {
	if e.mayPack() {
		f.remove(e)
		f.pack(e)
	}
}

// takePacked removes a packed endpoint.
func (f *fleet) takePacked(id string) (packed packedEndpoint, found bool) {
	s := f.packedIn[id]
	if s == nil {
		return packed, false
	}
	packed = s.packed[id]
	delete(s.packed, id)
	delete(f.packedIn, id)
	return packed, true
}

// unpack lists all of a shard's endpoints.
func (f *fleet) unpack(s *shard) {
	for id, packed := range s.packed {
		delete(f.packedIn, id)
		route := &clusterv1.Route{}
		_ = proto.Unmarshal([]byte(packed.route), route) // pack encoded it
		e := f.newEndpoint(route)
		packed.restore(e)
		f.list(e)
	}
	s.packed = map[string]packedEndpoint{}
}

func (p packedEndpoint) restore(e *endpoint) {
	e.created, e.status.disconnected = time.UnixMicro(p.created), time.UnixMicro(p.disconnected)
}
