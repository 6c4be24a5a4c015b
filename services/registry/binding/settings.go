package binding

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// maxSettingsBytes can name and shape each tool of a server with thousands. Every gateway holds it.
const maxSettingsBytes = 512 << 10

// Settings are the parts of a binding that its owner chooses, checked and encoded. They compare with ==.
type Settings struct {
	enabled bool
	shown   string // without the values of pinned arguments, which are often keys
	secret  string // with them; empty when nothing is pinned
}

// Check returns the settings in given, and ignores its ids and output-only fields. Errors are causes.
func Check(given *v1.Binding) (Settings, error) {
	if given == nil {
		return Settings{}, resource.Missing(nil, "binding")
	}
	chosen := resource.Clean(given)
	chosen.EndpointId, chosen.ServerId, chosen.Enabled = "", "", nil // they have columns of their own
	chosen.Tools, chosen.ExcludedTools = withoutRepeats(chosen.Tools), withoutRepeats(chosen.ExcludedTools)
	shown, whole, err := resource.Split(chosen)
	if err != nil {
		return Settings{}, resource.BadCharacter(nil, "binding")
	}
	err = cmp.Or(
		resource.Size(nil, "binding", proto.Size(chosen), maxSettingsBytes),
		resource.Validate(chosen),
		toolset.CheckShapes(chosen.GetShapes()),
		toolset.CheckPin(chosen.GetPin()),
	)
	if err == nil { // which bounds what is compiled
		err = toolset.ValidRules(chosen)
	}
	return Settings{*resource.Enabled(given.Enabled), string(shown), string(whole)}, err
}

// Diff returns how next differs from s.
func (s Settings) Diff(next Settings) []*v1.Change { return resource.Diff(s.decode(), next.decode()) }

// WithPauseOf returns s, enabled or paused as other is.
func (s Settings) WithPauseOf(other Settings) Settings {
	s.enabled = other.enabled
	return s
}

func (s Settings) decode() *v1.Binding {
	b := &v1.Binding{}
	_ = proto.Unmarshal([]byte(cmp.Or(s.secret, s.shown)), b) // Check encoded it
	b.Enabled = &s.enabled
	return b
}

func withoutRepeats(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
}

func (s Settings) seal(st *store.Store, id string) []byte { return st.Box.Seal(id, []byte(s.secret)) }

// Stored returns the settings that a row's columns hold.
func Stored(st *store.Store, id string, enabled bool, shown, sealed []byte) (Settings, error) {
	secret, err := st.Box.Open(id, sealed)
	return Settings{enabled, string(shown), string(secret)}, err
}
