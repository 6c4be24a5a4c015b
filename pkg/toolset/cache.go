package toolset

import (
	"crypto/sha256"
	"encoding/binary"
	"runtime"
	"sync"
	"weak"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A Cache shares a Set between routes that bind the same tools in the same way, and rewritten
// schemas between sets. An entry lasts while something else holds it. The zero value is ready.
type Cache struct {
	sets  weakMap[[sha256.Size]byte, Set]
	forms weakMap[catalogKey, catalogForms]
}

type catalogKey struct {
	serverID string
	revision int64
}

// catalogForms holds the form of each tool of a catalog, made when a binding first offers it.
type catalogForms struct {
	catalog *clusterv1.Catalog
	forms   []func() *form
}

func newCatalogForms(catalog *clusterv1.Catalog) *catalogForms {
	c := &catalogForms{catalog: catalog}
	for _, source := range catalog.GetTools() {
		c.forms = append(c.forms, sync.OnceValue(func() *form { return plainForm(source) }))
	}
	return c
}

// Get returns the set of a route that is in groups. A catalog is known by its server and revision, and must not change afterwards.
func (c *Cache) Get(route *clusterv1.Route, catalogs Catalogs, groups ...*Group) *Set {
	bindings := Bindings(route, groups...)
	return c.sets.get(setKey(route, bindings, catalogs, groups), func() *Set {
		return build(route.GetOptions(), bindings, GroupRules(route, groups...), catalogs, func(catalog *clusterv1.Catalog) *catalogForms {
			key := catalogKey{catalog.GetServerId(), catalog.GetRevision()}
			return c.forms.get(key, func() *catalogForms { return newCatalogForms(catalog) })
		})
	}).For(route)
}

// setKey covers all that build may read. It names the settings that change no tool, rather than
// those that do, so a new setting can cost memory but never gives an endpoint another's tools.
func setKey(route *clusterv1.Route, bindings []*v1.Binding, catalogs Catalogs, groups []*Group) [sha256.Size]byte {
	options := proto.CloneOf(route.GetOptions())
	if options != nil {
		options.Deadline, options.MaxResultBytes, options.ListBudgetBytes, options.RecordPayloads = nil, 0, 0, false
		options.DailyCap, options.TimeZone = 0, ""
	}
	key := protowire.AppendBytes(appendMessage(nil, options), groupRulesKey(route, groups))
	for _, b := range bindings {
		catalog := catalogs(b.GetServerId())
		if catalog == nil {
			continue
		}
		digest := digestOf(b, groups)
		key = binary.AppendVarint(append(key, digest[:]...), catalog.GetRevision())
	}
	return sha256.Sum256(key)
}

// digestOf costs little for a binding of one of groups.
func digestOf(b *v1.Binding, groups []*Group) [sha256.Size]byte {
	for _, g := range groups {
		if digest, known := g.digests[b]; known {
			return digest
		}
	}
	return sha256.Sum256(appendMessage(nil, essentials(b)))
}

func appendMessage(key []byte, m proto.Message) []byte {
	// Marshalling fails only on invalid UTF-8, which a message that was received cannot hold.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return protowire.AppendBytes(key, encoded)
}

// essentials leaves out of a binding what changes no tool, such as the plain names that it keeps for unticked ones.
func essentials(b *v1.Binding) *v1.Binding {
	kept := proto.CloneOf(b)
	kept.Id, kept.EndpointId, kept.Version = "", "", 0
	kept.Naming = &v1.Naming{ContestedBelow: b.GetNaming().GetContestedBelow()}
	for _, run := range b.GetNaming().GetRuns() {
		if run.GetStep() != stepPlain {
			kept.Naming.Runs = append(kept.Naming.Runs, run)
		}
	}
	if len(b.GetShapes()) == 0 {
		kept.FirstNewTool = 0
	}
	return kept
}

// A weakMap forgets a value once nothing else holds it.
type weakMap[K comparable, V any] struct{ entries sync.Map }

// get may run create twice for one key at the same moment, which wastes work and harms nothing.
func (m *weakMap[K, V]) get(key K, create func() *V) *V {
	if entry, ok := m.entries.Load(key); ok {
		if value := entry.(weak.Pointer[V]).Value(); value != nil {
			return value
		}
	}
	value := create()
	entry := weak.Make(value)
	m.entries.Store(key, entry)
	runtime.AddCleanup(value, func(key K) { m.entries.CompareAndDelete(key, entry) }, key)
	return value
}
