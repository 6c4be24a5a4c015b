package arguments

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

// NotObject is the failure of arguments that are not a JSON object.
var NotObject = &cause.Kind{
	Code: "arguments_not_object",
	EN:   "The arguments must be a JSON object of names and values.",
	ZH:   "参数必须是由名称和值组成的 JSON 对象。",
}

// Pins are arguments whose values the owner has fixed. The zero value pins nothing.
type Pins struct {
	values schema.Object
	folded map[string]bool
	spared map[string]bool // the tool's other properties, even if spelled much like a pin
}

// NewPins takes argument names and JSON texts. A name, or an alias, is matched to the schema's own spelling.
// Text that is not JSON counts as a string: a pin must never be dropped.
func NewPins(pinned map[string]string, input schema.Object) Pins {
	if len(pinned) == 0 {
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
	for _, name := range slices.Sorted(maps.Keys(pinned)) {
		value := rawjson.AppendString(nil, pinned[name])
		if raw := []byte(pinned[name]); rawjson.Valid(raw) {
			value = jsonwalk.AppendCompact(nil, jsonwalk.WithoutRepeats(raw))
		}
		if own, found := aliased[name]; found && declared[own] {
			name = own
		} else if alike, found := spelling[Fold(name)]; found && !declared[name] {
			name = alike
		}
		if _, repeated := place[name]; !repeated {
			place[name], p.values = len(p.values), append(p.values, schema.Member{Key: name})
		}
		p.values[place[name]].Value = value
		p.folded[Fold(name)] = true
		delete(p.spared, name)
	}
	return p
}

// Values returns the pinned arguments, spelled as the schema does. Callers must not change them.
func (p Pins) Values() schema.Object { return p.values }

// Covers reports whether some server could read key as the name of a pinned argument.
func (p Pins) Covers(key string) bool {
	return len(p.values) > 0 && !p.spared[key] && p.folded[Fold(key)]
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

// Object returns the object that a model meant by raw, which is valid JSON or empty.
// Some send null for no arguments, and some quote the whole object.
func Object(raw []byte) ([]byte, error) {
	if len(raw) > 0 && raw[0] == '"' {
		if raw = bytes.TrimSpace(jsonwalk.Text(raw)); len(raw) > 0 && !rawjson.Valid(raw) {
			return nil, NotObject.New()
		}
	}
	if len(raw) == 0 || string(raw) == "null" {
		return []byte("{}"), nil
	}
	if raw[0] != '{' {
		return nil, NotObject.New()
	}
	return raw, nil
}

// Append appends to out the arguments to send for the object that a model gave. No key in them is repeated, so
// every server reads what was checked and confirmed. The member called reserved, unless that is empty,
// is Queqiao's own and is left out.
func (rs *Rules) Append(out, object []byte, pins Pins, reserved string) ([]byte, error) {
	var supplied func(name string) bool
	if reserved != "" || len(pins.values) > 0 {
		supplied = func(name string) bool { return reserved != "" && name == reserved || pins.Covers(name) }
	}
	start := len(out)
	out, wrong := rs.applyMembers(rs.root, append(out, '{'), object, supplied)
	if wrong != nil {
		return nil, wrong.cause()
	}
	for _, m := range pins.values {
		out = append(append(rawjson.AppendString(separate(out), m.Key), ':'), m.Value...)
	}
	out = append(out, '}')
	if rs.options.Aliases != nil { // a name may have come beside its alias
		out = append(out[:start], jsonwalk.WithoutRepeats(out[start:])...)
	}
	return out, nil
}
