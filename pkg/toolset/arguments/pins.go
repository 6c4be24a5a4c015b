package arguments

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
	"queqiao/pkg/variable"
)

// Pins are arguments whose values the owner has fixed. The zero value pins nothing.
type Pins struct {
	pins   []Pin
	folded map[string]bool
	spared map[string]bool // the tool's other properties, even if spelled much like a pin
}

// A Pin is one pinned argument.
type Pin struct {
	// Name is spelled as the schema does.
	Name string
	// Value is JSON text, whose strings may hold variables.
	Value variable.Text
	// unreadable fails each call: a pin must never be dropped.
	unreadable error
}

// A Layer is the pins of one tool, binding or server: argument names and JSON texts.
type Layer struct {
	Pinned map[string]string
	// IfDeclared sends no value for an argument that the tool does not declare, not even the model's.
	IfDeclared bool
}

// NewPins is Layered for one tool's own pins.
func NewPins(pinned map[string]string, input schema.Object) Pins {
	return Layered(input, Layer{Pinned: pinned})
}

// Layered lays each layer over those before it. A name, or an alias, is matched to the schema's own spelling.
// Text that is not JSON counts as a string.
func Layered(input schema.Object, layers ...Layer) Pins {
	if !slices.ContainsFunc(layers, func(layer Layer) bool { return len(layer.Pinned) > 0 }) {
		return Pins{}
	}
	p := Pins{folded: map[string]bool{}, spared: map[string]bool{}}
	declared, spelling, place := map[string]bool{}, map[string]string{}, map[string]int{}
	for _, m := range slices.Backward(input.Properties()) { // the first of like spellings wins
		p.spared[m.Key], declared[m.Key], spelling[Fold(m.Key)] = true, true, m.Key
	}
	aliased := map[string]string{}
	for name, alias := range schema.NewAliases(input) {
		aliased[alias] = name
	}
	for _, layer := range layers {
		for _, given := range slices.Sorted(maps.Keys(layer.Pinned)) {
			name := given
			if own, found := aliased[name]; found && declared[own] {
				name = own
			} else if alike, found := spelling[Fold(name)]; found && !declared[name] {
				name = alike
			}
			p.folded[Fold(name)] = true
			if layer.IfDeclared && !declared[name] {
				continue
			}
			if _, repeated := place[name]; !repeated {
				place[name], p.pins = len(p.pins), append(p.pins, Pin{})
			}
			p.pins[place[name]] = newPin(name, layer.Pinned[given])
			delete(p.spared, name)
		}
	}
	return p
}

func newPin(name, text string) Pin {
	value := rawjson.AppendString(nil, text)
	if raw := []byte(text); rawjson.Valid(raw) {
		value = jsonwalk.AppendCompact(nil, jsonwalk.WithoutRepeats(raw))
	}
	parsed, err := variable.Parse(string(value))
	return Pin{name, parsed, err}
}

// All returns the pinned arguments. Callers must not change them.
func (p Pins) All() []Pin { return p.pins }

// Covers reports whether some server could read key as the name of a pinned argument.
func (p Pins) Covers(key string) bool {
	return len(p.folded) > 0 && !p.spared[key] && p.folded[Fold(key)]
}

// appendMembers adds the pins to an object that is still open.
func (p Pins) appendMembers(out []byte, values variable.Values) (_ []byte, err error) {
	for _, pin := range p.pins {
		if pin.unreadable != nil {
			return nil, pin.unreadable
		}
		out = append(rawjson.AppendString(separate(out), pin.Name), ':')
		if out, err = pin.Value.Append(out, values, variable.InJSON); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Fold removes what JSON decoders overlook when they match names: letter case,
// separators (user_id is userId to protobuf), and whatever follows a NUL in C.
func Fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}
