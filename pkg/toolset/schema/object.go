// Package schema rewrites tools' JSON Schemas for peers that understand little of them.
// It keeps the order of keys, which models read as a hint, and the digits of numbers.
package schema

import (
	"bytes"
	"slices"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// An Object is a JSON object whose values stay encoded.
type Object []Member

// A Member is one key of an Object and its value.
type Member struct {
	Key   string
	Value []byte
}

// Parse splits valid JSON into its members. Anything but an object has none.
func Parse(raw []byte) Object {
	var o Object
	for key, value := range jsonwalk.Members(raw) {
		o = append(o, Member{string(key), value})
	}
	return o
}

// Get returns the last value of key, as jsonwalk.Get does, or nil.
func (o Object) Get(key string) []byte {
	for _, m := range slices.Backward(o) {
		if m.Key == key {
			return m.Value
		}
	}
	return nil
}

// With returns a copy of o in which key stands once, with value.
func (o Object) With(key string, value []byte) Object {
	place := slices.IndexFunc(o, func(m Member) bool { return m.Key == key })
	if place < 0 {
		place = len(o)
	}
	return slices.Insert(o.Without(func(other string) bool { return other == key }), place, Member{key, value})
}

// Without returns a copy of o that lacks the keys for which drop is true.
func (o Object) Without(drop func(key string) bool) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return drop(m.Key) })
}

// Encode returns o as JSON.
func (o Object) Encode() []byte {
	size := len("{}")
	for _, m := range o {
		size += len(m.Key) + len(m.Value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(rawjson.AppendString(out, m.Key), ':'), m.Value...)
	}
	return append(out, '}')
}

// Properties returns the schemas of an object schema's properties.
func (o Object) Properties() Object { return Parse(o.Get("properties")) }

// Required returns the names of the properties that must be present.
func (o Object) Required() []string {
	var names []string
	for element := range jsonwalk.Elements(o.Get("required")) {
		if element[0] == '"' {
			names = append(names, string(jsonwalk.Text(element)))
		}
	}
	return names
}

// Each returns the schemas in a keyword's list.
func (o Object) Each(keyword string) []Object { return parseEach(o.Get(keyword)) }

func parseEach(list []byte) (schemas []Object) {
	for element := range jsonwalk.Elements(list) {
		schemas = append(schemas, Parse(element))
	}
	return schemas
}

// Conditional returns the parts of a schema that apply to some values only.
func (o Object) Conditional() (parts []Object) {
	for _, m := range o {
		switch m.Key {
		case "then", "else":
			parts = append(parts, Parse(m.Value))
		case "dependentSchemas":
			for _, part := range jsonwalk.Members(m.Value) {
				parts = append(parts, Parse(part))
			}
		}
	}
	return parts
}

// WithoutProperties returns a copy of o that neither describes nor requires the named properties.
func (o Object) WithoutProperties(drop func(name string) bool) Object {
	o = o.With("properties", o.Properties().Without(drop).Encode())
	if o.Get("required") == nil {
		return o
	}
	return o.With("required", encodeNames(slices.DeleteFunc(o.Required(), drop)))
}

// WithProperty returns a copy of o with one more optional property.
func (o Object) WithProperty(name string, schema []byte) Object {
	return o.With("properties", o.Properties().With(name, schema).Encode())
}

func oneOfKeys(keys ...string) func(key string) bool {
	return func(key string) bool { return slices.Contains(keys, key) }
}

// forbidden reports a property that no value satisfies.
func forbidden(property Member) bool { return string(property.Value) == "false" }

func encodeList(values [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}

func encodeNames(names []string) []byte {
	out := []byte{'['}
	for i, name := range names {
		if i > 0 {
			out = append(out, ',')
		}
		out = rawjson.AppendString(out, name)
	}
	return append(out, ']')
}
