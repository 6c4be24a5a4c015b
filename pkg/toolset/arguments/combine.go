package arguments

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Alternatives and parts become one rule when a schema is compiled, so a call never tries one after another.
// The functions here take their arguments over, and may return one of them changed.

// both returns a rule for the values that satisfy a and b.
func both(a, b *rule) *rule {
	switch {
	case a == nil || b == nil:
		return cmp.Or(a, b)
	case a.doubtful && b.doubtful:
		return either(a, b)
	case a.doubtful:
		a, b = b, a
	}
	if !b.doubtful {
		a.kinds, a.refusesEmpty, a.freeForm = cmp.Or(a.kinds&b.kinds, a.kinds), a.refusesEmpty || b.refusesEmpty, a.freeForm && b.freeForm
	}
	if a.enumKinds == 0 {
		a.enum, a.enumKinds, a.enumText = b.enum, b.enumKinds, b.enumText
	}
	a.defaulted, a.lower, a.upper = a.defaulted || b.defaulted, cmp.Or(a.lower, b.lower), cmp.Or(a.upper, b.upper)
	for name, property := range b.properties {
		a.properties[name] = both(a.properties[name], property)
	}
	a.required, a.others = append(a.required, b.required...), both(a.others, b.others)
	switch {
	case a.tuple == nil && a.items == nil:
		a.tuple, a.items = b.tuple, b.items
	case b.tuple != nil || b.items != nil:
		a.tuple, a.items = nil, both(a.anyElement(), b.anyElement())
	}
	return a
}

// combine joins rules by both or either. Halving keeps a long list from taking quadratic time.
func combine(rules []*rule, join func(a, b *rule) *rule) *rule {
	switch len(rules) {
	case 0:
		return nil
	case 1:
		return rules[0]
	}
	return join(combine(rules[:len(rules)/2], join), combine(rules[len(rules)/2:], join))
}

// either returns a rule for the values that satisfy a or b. A type that only one of them allows keeps that one's demands.
func either(a, b *rule) *rule {
	if a == nil && b == nil {
		return nil
	}
	a, b = orAnything(a), orAnything(b)
	if a.doubtful || b.doubtful {
		a, b = a.doubt(), b.doubt()
	}
	a.eitherEnum(b)
	switch {
	case a.kinds&kindInteger == 0:
		a.lower, a.upper = b.lower, b.upper
	case b.kinds&kindInteger != 0:
		a.lower, a.upper = nil, nil
	}
	switch {
	case a.kinds&kindObject == 0:
		a.properties, a.required, a.others, a.freeForm = b.properties, b.required, b.others, b.freeForm
	case b.kinds&kindObject != 0:
		a.eitherMembers(b)
	}
	switch {
	case a.kinds&kindArray == 0:
		a.tuple, a.items = b.tuple, b.items
	case b.kinds&kindArray != 0:
		a.tuple, a.items = nil, either(a.anyElement(), b.anyElement())
	}
	a.kinds, a.refusesEmpty, a.defaulted = a.kinds|b.kinds, a.refusesEmpty && b.refusesEmpty, a.defaulted || b.defaulted
	return a
}

func orAnything(r *rule) *rule {
	if r == nil {
		return &rule{kinds: kindAny, properties: map[string]*rule{}, freeForm: true}
	}
	return r
}

func (r *rule) eitherEnum(other *rule) {
	unlisted := r.kinds&^r.enumKinds | other.kinds&^other.enumKinds
	if unlisted&kindInteger != 0 {
		unlisted |= kindNumber
	}
	r.enumKinds = (r.kinds | other.kinds) &^ unlisted
	if r.enum == nil {
		r.enum = other.enum
	} else {
		maps.Copy(r.enum, other.enum)
	}
	r.enumText = strings.Trim(r.enumText+", "+other.enumText, ", ")
}

func (r *rule) eitherMembers(other *rule) {
	// A model that sends a property of one alternative most likely means that one, unless the other takes any names.
	alone := func(property, without *rule) *rule {
		if without.freeForm {
			return either(property, nil)
		}
		return property.doubt()
	}
	for name, property := range r.properties {
		if other.properties[name] == nil {
			r.properties[name] = alone(property, other)
		}
	}
	for name, property := range other.properties {
		if own := r.properties[name]; own != nil {
			r.properties[name] = either(own, property)
		} else {
			r.properties[name] = alone(property, r)
		}
	}
	shared := map[string]bool{}
	for _, name := range other.required {
		shared[name] = true
	}
	r.required = slices.DeleteFunc(r.required, func(name string) bool { return !shared[name] })
	r.others, r.freeForm = either(r.others, other.others), r.freeForm || other.freeForm
}

// anyElement returns one rule for the elements of an array, whatever their place.
func (r *rule) anyElement() *rule { return combine(append(r.tuple, r.items), either) }

// doubt takes the checks out of r, and leaves the repairs.
func (r *rule) doubt() *rule {
	if r == nil || r.doubtful {
		return r
	}
	r.doubtful, r.enumKinds, r.lower, r.upper, r.required = true, 0, nil, nil, nil
	for inner := range r.inside {
		inner.doubt()
	}
	return r
}
