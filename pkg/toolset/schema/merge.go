package schema

import "slices"

// maxOutlineTypeBytes holds a list of every JSON type, and keeps an outline small whatever its target says.
const maxOutlineTypeBytes = 64

// outline stands for a schema that is not expanded.
func outline(target Object) Object {
	if kind := target.Get("type"); kind != nil && len(kind) <= maxOutlineTypeBytes {
		return Object{{"type", kind}}
	}
	return nil
}

// merge returns a schema with the keywords, properties and required names of both. Those of own win.
func merge(own, other Object) Object {
	merged := union(own, other)
	if own.Get("properties") != nil && other.Get("properties") != nil {
		merged = merged.With("properties", mergeProperties(own.Properties(), other.Properties()).Encode())
	}
	if own.Get("required") != nil && other.Get("required") != nil {
		names := append(own.Required(), other.Required()...)
		slices.Sort(names)
		merged = merged.With("required", encodeNames(slices.Compact(names)))
	}
	return merged
}

// mergeProperties keeps both schemas of a property that both have, as when a subclass narrows or describes one.
func mergeProperties(own, other Object) Object {
	inherited := make(map[string][]byte, len(other))
	for _, m := range other {
		inherited[m.Key] = m.Value
	}
	for i, m := range own {
		if value := inherited[m.Key]; value != nil && value[0] == '{' && m.Value[0] == '{' && string(value) != string(m.Value) {
			own[i].Value = Object{{"allOf", encodeList([][]byte{m.Value, value})}}.Encode()
		}
	}
	return union(own, other)
}

func union(own, other Object) Object {
	taken := make(map[string]bool, len(own))
	for _, m := range own {
		taken[m.Key] = true
	}
	return slices.Concat(own, other.Without(func(key string) bool { return taken[key] }))
}

// conflicts reports whether merging would lose or mix up conditions of other.
func conflicts(own, other Object) bool {
	return slices.ContainsFunc([]string{"if", "anyOf", "oneOf", "not"}, func(key string) bool {
		return own.Get(key) != nil && other.Get(key) != nil
	})
}

// liftChoices returns s without its anyOf and oneOf, and with their properties as its own.
// A name becomes required if every alternative requires it.
func liftChoices(s Object) Object {
	s = liftParts(s)
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if s.Get(keyword) != nil {
			choices := s.Each(keyword)
			s = lift(s.Without(oneOfKeys(keyword)), choices, len(choices))
		}
	}
	return s
}

// liftParts does the same for the allOf that could not be merged, and for what applies on a condition.
func liftParts(s Object) Object {
	all, conditional := s.Each("allOf"), s.Conditional()
	if all == nil && conditional == nil {
		return s
	}
	s = s.Without(oneOfKeys("allOf", "if", "then", "else", "dependentSchemas"))
	return lift(lift(s, all, 1), conditional, len(conditional)+1)
}

// lift adds to s the properties of parts that it lacks, and requires the names that so many of the parts require.
func lift(s Object, parts []Object, enough int) Object {
	var added Object
	variants, votes, required := map[string][][]byte{}, map[string]int{}, s.Required()
	for _, part := range parts {
		part = liftChoices(part)
		for _, m := range slices.DeleteFunc(part.Properties(), forbidden) {
			if variants[m.Key] == nil {
				added = append(added, m)
			}
			variants[m.Key] = append(variants[m.Key], m.Value)
		}
		for _, name := range distinct(part.Required()) {
			if votes[name]++; votes[name] == enough {
				required = append(required, name)
			}
		}
	}
	for i, m := range added {
		added[i].Value = anyOf(variants[m.Key])
	}
	if added != nil {
		s = s.With("properties", union(s.Properties(), added).Encode())
	}
	if required != nil {
		s = s.With("required", encodeNames(distinct(required)))
	}
	return s
}

// anyOf returns a schema that accepts what any of these does.
func anyOf(schemas [][]byte) []byte {
	if schemas = distinct(schemas); len(schemas) == 1 {
		return schemas[0]
	}
	return Object{{"anyOf", encodeList(schemas)}}.Encode()
}

// distinct keeps the first of equal texts, in place.
func distinct[Text ~string | ~[]byte](texts []Text) []Text {
	seen := make(map[string]bool, len(texts))
	return slices.DeleteFunc(texts, func(text Text) bool {
		repeated := seen[string(text)]
		seen[string(text)] = true
		return repeated
	})
}
