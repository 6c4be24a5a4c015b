package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// plainKeywords are those that are passed on as they are, each with the test that its value must pass.
var plainKeywords = map[string]func(value []byte) bool{
	"title": isText, "description": isText, "format": isText, "pattern": isText,
	"default": isReadable, "example": isReadable,
	"enum":    func(value []byte) bool { return value[0] == '[' && string(value) != "[]" && isReadable(value) },
	"minimum": isNumber, "maximum": isNumber,
	"multipleOf": func(value []byte) bool { return isNumber(value) && number(value) > 0 },
	"minLength":  isCount, "maxLength": isCount, "minItems": isCount, "maxItems": isCount, "minProperties": isCount, "maxProperties": isCount,
	"uniqueItems": isBoolean, "readOnly": isBoolean, "deprecated": isBoolean,
}

// keywordsOfType describe the inside of a value of that type.
var keywordsOfType = map[string][]string{
	"array":  {"items", "prefixItems"},
	"object": {"properties", "required", "additionalProperties", "patternProperties"},
}

// Portable returns a schema that has been through Inline in the keywords that JSON Schema and OpenAPI 3.0 share.
// Peers skip a tool, and model providers refuse a whole turn, over anything else. What cannot be said in
// those keywords is said in the description or left out, so the result may accept more than the original.
func Portable(root Object, aliases Aliases) Object {
	return aliases.portable(root.Without(oneOfKeys("enum", "const", "nullable")))
}

func (a Aliases) portable(s Object) Object {
	s = liftParts(s)
	choices := s.Each("anyOf")
	if choices == nil {
		choices = s.Each("oneOf")
	}
	s = s.Without(oneOfKeys("anyOf", "oneOf"))
	if slices.ContainsFunc(choices, isNull) {
		s, choices = s.With("nullable", []byte("true")), slices.DeleteFunc(choices, isNull)
	}
	if len(choices) == 1 {
		return a.portable(merge(s, choices[0]))
	}

	types := s.Types()
	nullable := slices.Contains(types, "null") || string(s.Get("nullable")) == "true"
	types = slices.DeleteFunc(types, func(name string) bool { return name == "null" })
	if len(types) > 1 && len(choices) == 0 {
		s, choices = splitByType(s, types)
	}
	s = respell(s, slices.Equal(types, []string{"integer"}))
	if len(choices) > 0 {
		s = a.withChoices(s, choices)
	}
	kind := impliedType(s)
	if len(types) == 1 {
		kind = types[0]
	}
	return a.keep(withType(s, kind), kind, nullable)
}

// keep returns the portable keywords of s, in their order.
func (a Aliases) keep(s Object, kind string, nullable bool) Object {
	var out Object
	for _, m := range s {
		switch m.Key {
		case "type", "anyOf":
		case "properties":
			m.Value = a.properties(s).Encode()
		case "required":
			names := a.required(s)
			if names == nil { // OpenAPI 3.0 allows no empty list
				continue
			}
			m.Value = encodeNames(names)
		case "items":
			m.Value = a.portable(Parse(m.Value)).Encode()
		case "additionalProperties":
			if s.Get("patternProperties") != nil { // which is left out, and would now fall under this
				continue
			}
			if !isBoolean(m.Value) {
				m.Value = a.portable(Parse(m.Value)).Encode()
			}
		default:
			if fits := plainKeywords[m.Key]; fits == nil || !fits(m.Value) {
				continue
			}
		}
		out = append(out, m)
	}
	if kind == "array" && out.Get("items") == nil {
		out = append(out, Member{"items", []byte("{}")})
	}
	if nullable && kind != "" { // validators refuse it without a type
		out = append(out, Member{"nullable", []byte("true")})
	}
	return out
}

func (a Aliases) properties(s Object) Object {
	properties := slices.DeleteFunc(s.Properties(), forbidden)
	for i, m := range properties {
		property := a.portable(Parse(m.Value))
		if alias := a[m.Key]; alias != "" {
			properties[i].Key, property = alias, withNote(property, "("+m.Key+")")
		}
		properties[i].Value = property.Encode()
	}
	return properties
}

// required leaves out the names that are repeated or have no property.
func (a Aliases) required(s Object) (names []string) {
	declared := map[string]bool{}
	for _, m := range s.Properties() {
		declared[m.Key] = !forbidden(m)
	}
	for _, name := range s.Required() {
		if declared[name] {
			names, declared[name] = append(names, cmp.Or(a[name], name)), false
		}
	}
	return names
}

// withChoices adds alternatives to s: as one enum if they are only values, and not at all if one of them accepts anything.
func (a Aliases) withChoices(s Object, choices []Object) Object {
	var encoded, values [][]byte
	onlyValues := s.Get("enum") == nil
	for _, choice := range choices {
		if choice = a.portable(choice); len(choice) == 0 {
			return s
		}
		encoded, values = append(encoded, choice.Encode()), slices.AppendSeq(values, jsonwalk.Elements(choice.Get("enum")))
		onlyValues = onlyValues && choice.Get("enum") != nil && len(choice.Without(oneOfKeys("type", "enum"))) == 0
	}
	if onlyValues {
		return s.With("enum", encodeList(distinct(values)))
	}
	return s.With("anyOf", encodeList(distinct(encoded)))
}

// splitByType turns a list of types into an alternative for each, which takes the keywords about its inside along.
func splitByType(s Object, types []string) (rest Object, choices []Object) {
	for _, name := range types {
		inside := oneOfKeys(keywordsOfType[name]...)
		choices = append(choices, withType(s.Without(func(key string) bool { return !inside(key) }), name))
		s = s.Without(inside)
	}
	return s, choices
}

// respell says in portable keywords what s says in others.
func respell(s Object, integer bool) Object {
	if only := s.Get("const"); only != nil {
		s = s.With("enum", encodeList([][]byte{only}))
	}
	if examples := slices.Collect(jsonwalk.Elements(s.Get("examples"))); examples != nil && s.Get("example") == nil {
		s = s.With("example", examples[0])
	}
	if places := slices.AppendSeq(slices.Collect(jsonwalk.Elements(s.Get("prefixItems"))), jsonwalk.Elements(s.Get("items"))); places != nil {
		if rest := s.Get("items"); len(Parse(rest)) > 0 {
			places = append(places, rest)
		}
		s = s.With("items", anyOf(places))
	}
	return inclusive(inclusive(s, "minimum", "exclusiveMinimum", +1, integer), "maximum", "exclusiveMaximum", -1, integer)
}

// inclusive replaces an exclusive bound, which is a number to JSON Schema and a flag to OpenAPI 3.0,
// so that each refuses the other's. inward is +1 for a lower bound and -1 for an upper one.
func inclusive(s Object, plain, exclusive string, inward int64, integer bool) Object {
	limit, other := s.Get(exclusive), s.Get(plain)
	if string(limit) == "true" {
		limit = other
	}
	if !isNumber(limit) || isNumber(other) && cmp.Compare(number(other), number(limit)) == int(inward) {
		return s
	}
	if n, err := strconv.ParseInt(string(limit), 10, 63); err == nil && integer {
		return s.With(plain, strconv.AppendInt(nil, n+inward, 10))
	}
	sign := "> "
	if inward < 0 {
		sign = "< "
	}
	return withNote(s.With(plain, limit), "("+sign+string(limit)+")")
}

// impliedType returns the one type that the keywords of s are about, or "". Some providers want a type for each value.
func impliedType(s Object) (kind string) {
	switch {
	case s.Get("anyOf") != nil:
		return ""
	case s.Get("properties") != nil:
		return "object"
	case s.Get("items") != nil:
		return "array"
	}
	for value := range jsonwalk.Elements(s.Get("enum")) {
		own := ""
		switch {
		case isText(value):
			own = "string"
		case isBoolean(value):
			own = "boolean"
		case isNumber(value):
			own = "number"
		}
		if own == "" || kind != "" && kind != own {
			return ""
		}
		kind = own
	}
	return kind
}

func withNote(s Object, note string) Object {
	return s.With("description", rawjson.AppendString(nil, strings.TrimSpace(string(jsonwalk.Text(s.Get("description")))+" "+note)))
}

func isNull(s Object) bool { return slices.Equal(s.Types(), []string{"null"}) }

func isText(value []byte) bool { return value[0] == '"' }

func isBoolean(value []byte) bool { return string(value) == "true" || string(value) == "false" }

func isCount(value []byte) bool {
	_, err := strconv.ParseUint(string(value), 10, 63)
	return err == nil
}

func isNumber(value []byte) bool {
	_, err := strconv.ParseFloat(string(value), 64)
	return err == nil
}

func number(value []byte) float64 {
	n, _ := strconv.ParseFloat(string(value), 64) // isNumber has been asked
	return n
}

// isReadable is false for a value that holds a number too large for a float, at which peers' decoders stop.
func isReadable(value []byte) bool {
	return isText(value) || !bytes.ContainsAny(value, "0123456789") || json.Unmarshal(value, new(any)) == nil
}
