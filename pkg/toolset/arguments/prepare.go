package arguments

import (
	"bytes"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/variable"
)

// NotObject is the failure of arguments that are not a JSON object.
var NotObject = &cause.Kind{
	Code: "arguments_not_object",
	EN:   "The arguments must be a JSON object of names and values.",
	ZH:   "参数必须是由名称和值组成的 JSON 对象。",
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
// is Queqiao's own and is left out. values fill the pins' variables.
func (rs *Rules) Append(out, object []byte, pins Pins, values variable.Values, reserved string) ([]byte, error) {
	var supplied func(name string) bool
	if reserved != "" || len(pins.folded) > 0 {
		supplied = func(name string) bool { return reserved != "" && name == reserved || pins.Covers(name) }
	}
	start := len(out)
	out, wrong := rs.applyMembers(rs.root, append(out, '{'), object, supplied)
	if wrong != nil {
		return nil, wrong.cause()
	}
	out, err := pins.appendMembers(out, values)
	if err != nil {
		return nil, err
	}
	out = append(out, '}')
	if rs.options.Aliases != nil { // a name may have come beside its alias
		out = append(out[:start], jsonwalk.WithoutRepeats(out[start:])...)
	}
	return out, nil
}
