package binding

import (
	"cmp"
	"errors"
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
	chosen := &v1.Binding{
		AllTools: given.GetAllTools(), Resources: given.GetResources(), Shapes: given.GetShapes(), Confirm: given.Confirm,
		Tools: withoutRepeats(given.GetTools()), ExcludedTools: withoutRepeats(given.GetExcludedTools()),
	}
	whole, wholeErr := store.Encode(chosen)
	shown, shownErr := store.Encode(withoutPinnedValues(chosen))
	if errors.Join(wholeErr, shownErr) != nil {
		return Settings{}, resource.BadCharacter(nil, "binding")
	}
	settings := Settings{enabled: *resource.Enabled(given.Enabled), shown: string(shown)}
	if string(whole) != settings.shown {
		settings.secret = string(whole)
	}
	return settings, cmp.Or(resource.Size(nil, "binding", len(whole), maxSettingsBytes), toolset.CheckShapes(given.GetShapes()))
}

func withoutPinnedValues(binding *v1.Binding) *v1.Binding {
	binding = proto.CloneOf(binding)
	for _, shape := range binding.GetShapes() {
		for argument := range shape.GetPinned() {
			shape.Pinned[argument] = ""
		}
	}
	return binding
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

// Open returns what a row's columns hold, or nil for a binding that offers nothing.
// Without sealed, pinned arguments have empty values.
func Open(st *store.Store, id string, shown, sealed []byte) (*v1.Binding, error) {
	if sealed == nil {
		return store.Decode[v1.Binding](shown)
	}
	whole, err := st.Box.Open(id, sealed)
	if err != nil {
		return nil, err
	}
	return store.Decode[v1.Binding](whole)
}
