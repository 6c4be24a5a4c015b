package schema

import (
	"cmp"
	"slices"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	// maxGrowthBytes is what inlining may add to one schema: the default budget of a whole list.
	maxGrowthBytes = 16 << 10
	// maxRefDepth is how many references in a row are followed. Generated schemas use three or four.
	maxRefDepth = 16
	// maxParts bounds the references that Flatten follows for one schema. Deep class hierarchies have a dozen.
	maxParts = 64
	// maxNesting is the deepest schema kept, well inside what peers' JSON parsers accept.
	maxNesting = 24
	// maxRepeats is how often Unroll follows a type into itself. Models do not write deeper trees.
	maxRepeats = 8
	// workPerByte lets an attempt read more than it writes, since merging drops repeated keywords.
	workPerByte = 8
)

// Root parses a tool's input schema, leaving its references alone. The result always has
// the type "object" and properties, and no null keywords; a broken schema accepts anything.
func Root(text string) Object {
	var root Object
	if raw := []byte(text); rawjson.Valid(raw) {
		root = Parse(jsonwalk.AppendCompact(nil, jsonwalk.WithoutRepeats(raw)))
	}
	return asInput(slices.DeleteFunc(root, unusable))
}

// asInput repairs what makes a client refuse a whole list, and so hide other servers' tools too.
func asInput(root Object) Object {
	properties := slices.DeleteFunc(root.Properties(), forbidden)
	for i, m := range properties {
		if m.Value[0] != '{' {
			properties[i].Value = []byte("{}")
		}
	}
	root = root.With("properties", properties.Encode())
	if root.Get("required") != nil {
		root = root.With("required", encodeNames(root.Required()))
	}
	return withType(root, "object")
}

// unusable reports a keyword that makes peers abort a listing.
func unusable(m Member) bool {
	return string(m.Value) == "null" || m.Key == "required" && m.Value[0] != '['
}

// Inline returns root with no references, definitions or null keywords at any depth, and with the properties
// of its alternatives as its own, because peers read only the properties at the top.
// A reference that recurs, leads nowhere or would grow the schema too much keeps only the type of its target.
func Inline(root Object) Object {
	_, out := inline(root)
	return asInput(liftChoices(Parse(out)))
}

// Unroll is Inline for checking values: it keeps the alternatives, and follows a recursive type as far as there is room.
func Unroll(root Object) Object {
	in, out := inline(root)
	for in.repeats = maxRepeats; in.recurs && in.refDepth > 0 && in.repeats > 0; in.repeats /= 2 {
		if deeper := in.attempt(); !in.exhausted(deeper) {
			return Parse(deeper)
		}
	}
	return Parse(out)
}

// Flatten is Inline's step for one schema, for a caller with its own references: it merges in what own refers to and
// inherits, and leaves the schemas inside as they are. lookUp returns a reference's target. work is the bytes that
// were read, and once they pass maxWork the rest is left out.
func Flatten(own Object, lookUp func(ref string) Object, maxWork int) (flat Object, work int) {
	in := inliner{refDepth: maxParts, work: maxWork, resolve: func(ref string) *node { return &node{members: lookUp(ref)} }}
	flat, _ = in.flatten(own, nil, 0, 0)
	return flat, maxWork - in.work
}

func inline(root Object) (*inliner, []byte) {
	source := &node{raw: root.Encode()}
	in := &inliner{source: source.raw, resolve: source.resolve}
	for in.refDepth = maxRefDepth; ; in.refDepth = in.fewerReferences() {
		if out := in.attempt(); in.refDepth == 0 || !in.exhausted(out) {
			return in, out
		}
	}
}

// An inliner expands one schema, in attempts that follow fewer and fewer references.
type inliner struct {
	source  []byte
	resolve func(ref string) *node
	// recurs is set once a reference has been met inside itself.
	recurs bool

	// Limits of the current attempt.
	refDepth, repeats, room, work int
	// reached is the most references in a row that the attempt has followed.
	reached int
}

func (in *inliner) attempt() []byte {
	room := len(in.source) + maxGrowthBytes
	in.reached, in.room, in.work = 0, room, workPerByte*room
	return in.appendSchema(nil, in.source, []string{"#"}, 0)
}

// fewerReferences passes over the depths at which the last attempt would only be repeated.
func (in *inliner) fewerReferences() int {
	for depth := in.refDepth; ; {
		if depth -= (depth + 3) / 4; depth == 0 || depth < in.reached {
			return depth
		}
	}
}

func (in *inliner) exhausted(out []byte) bool { return len(out) > in.room || in.work < 0 }

// appendSchema writes one schema. open lists the references that are being expanded around it.
func (in *inliner) appendSchema(out, raw []byte, open []string, nesting int) []byte {
	if string(raw) == "false" || string(raw) == "true" {
		return append(out, raw...)
	}
	if nesting > maxNesting || in.refDepth > 0 && in.exhausted(out) {
		return append(out, "{}"...)
	}
	flat, open := in.flatten(Parse(raw), open, 0, nesting)
	out = append(out, '{')
	for _, m := range flat {
		if unusable(m) || slices.Contains([]string{"$defs", "definitions", "$schema", "$id", "discriminator"}, m.Key) {
			continue
		}
		out = append(rawjson.AppendString(separate(out), m.Key), ':')
		out = in.appendKeyword(out, m, open, nesting+1)
	}
	return append(out, '}')
}

// appendKeyword descends only where schemas stand, so that a property
// called "$ref", or an example that holds one, is left alone.
func (in *inliner) appendKeyword(out []byte, m Member, open []string, nesting int) []byte {
	switch m.Key {
	case "properties", "patternProperties", "dependentSchemas":
		out = append(out, '{')
		for name, value := range jsonwalk.Members(m.Value) {
			out = append(rawjson.AppendString(separate(out), string(name)), ':')
			out = in.appendSchema(out, value, open, nesting)
		}
		return append(out, '}')
	case "items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "if", "then", "else", "contains",
		"additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "propertyNames":
		if m.Value[0] != '[' {
			return in.appendSchema(out, m.Value, open, nesting)
		}
		out = append(out, '[')
		for value := range jsonwalk.Elements(m.Value) {
			out = in.appendSchema(separate(out), value, open, nesting)
		}
		return append(out, ']')
	}
	if jsonwalk.Depth(m.Value) > maxNesting {
		return append(out, "[]"...)
	}
	return append(out, m.Value...)
}

func separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

// flatten merges into a schema the target of its reference and the parts of its allOf.
// Only open[since:] can make a reference recur: a type may share a base with the types around it.
func (in *inliner) flatten(own Object, open []string, since, nesting int) (Object, []string) {
	flat := own.Without(oneOfKeys("$ref", "allOf"))
	if ref := own.Get("$ref"); ref != nil {
		var target Object
		target, open = in.follow(string(jsonwalk.Text(ref)), open, since, nesting)
		flat = merge(flat, target)
	}
	var apart [][]byte
	for raw := range jsonwalk.Elements(own.Get("allOf")) {
		if nesting > maxNesting || in.work < 0 {
			apart = append(apart, raw)
			continue
		}
		part, inside := in.flatten(Parse(raw), open, since, nesting+1)
		for _, m := range flat {
			in.work -= len(m.Key) + len(m.Value) // merging reads them again
		}
		if flat.Get("properties") != nil {
			in.work -= len(part.Get("properties"))
		}
		if conflicts(flat, part) {
			apart = append(apart, raw)
			continue
		}
		flat, open = merge(flat, part), inside
	}
	if len(apart) > 0 {
		flat = flat.With("allOf", encodeList(apart))
	}
	return flat, open
}

func (in *inliner) follow(ref string, open []string, since, nesting int) (Object, []string) {
	target := in.resolve(ref)
	times := 0
	for _, outer := range open[since:] {
		if outer == ref {
			times, in.recurs = times+1, true
		}
	}
	if times > in.repeats || len(open) > in.refDepth*(1+in.repeats) || in.work < 0 {
		return target.outline, open
	}
	for _, m := range target.members {
		in.work -= len(m.Key) + len(m.Value)
	}
	in.reached = max(in.reached, len(open))
	return in.flatten(target.members, append(slices.Clip(open), ref), cmp.Or(since, len(open)), nesting)
}
