// Package schema rewrites tools' JSON Schemas for peers that understand little of them.
// It keeps the order of keys, which models read as a hint, and the digits of numbers.
package schema

import (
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
	out := []byte{'{'}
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
