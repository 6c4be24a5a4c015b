package openapi

import (
	"slices"
	"strconv"
	"strings"

	"queqiao/pkg/httprequest"
	"queqiao/pkg/rawjson/jsonwalk"
)

// A style is how a list or an object goes into a query or a form: one of these, or else the
// character that goes between its elements.
type style string

const (
	repeated  style = "repeated"  // id=1&id=2, and an object's members under their own names
	bracketed style = "bracketed" // filter[colour]=red
	asJSON    style = "json"
)

const (
	// maxBracketDepth is past the deepest form that Stripe takes. What lies deeper is sent as JSON.
	maxBracketDepth = 8
	// maxKeyBytes bounds a name that a model makes, because it is repeated for each element under it.
	maxKeyBytes = 200
)

// A pair is one field of a query or a form.
type pair struct {
	name      string
	values    []string
	separator style
}

func (op *operation) pairs(place string, arguments httprequest.Arguments) ([]pair, error) {
	var all []pair
	for _, to := range op.inputs {
		if to.place != place || !arguments.Given(to.argument) {
			continue
		}
		value := arguments[to.argument]
		if to.style != asJSON && longestKey(value, 0) > maxKeyBytes {
			return nil, httprequest.UnfitArgument.New(to.argument)
		}
		own := to.style.pairs(to.name, value)
		// An empty list makes no pair, and "delete these" without its list may mean "delete all".
		if to.required && len(own) == 0 {
			return nil, httprequest.MissingArgument.New(to.argument)
		}
		// The members of a free-form object have names of the model's choosing.
		if value[0] == '{' && to.style == repeated && op.shadows(to, own) {
			return nil, httprequest.UnfitArgument.New(to.argument)
		}
		all = append(all, own...)
	}
	return all, nil
}

// longestKey returns the length of the longest run of keys that leads into value.
func longestKey(value []byte, depth int) int {
	longest := 0
	if depth == maxBracketDepth {
		return 0
	}
	for key, member := range jsonwalk.Members(value) {
		longest = max(longest, len(key)+longestKey(member, depth+1))
	}
	for element := range jsonwalk.Elements(value) {
		longest = max(longest, longestKey(element, depth+1))
	}
	return longest
}

// shadows reports a pair that would stand in for another input, which may be pinned, or for a key.
func (op *operation) shadows(from input, pairs []pair) bool {
	taken := map[string]bool{}
	for name := range op.fixed {
		taken[strings.ToLower(name)] = true
	}
	for _, other := range op.inputs {
		taken[strings.ToLower(other.name)] = taken[strings.ToLower(other.name)] || other.argument != from.argument
	}
	return slices.ContainsFunc(pairs, func(p pair) bool {
		name, _, _ := strings.Cut(strings.ToLower(p.name), "[")
		return taken[name] || taken[strings.ToLower(p.name)]
	})
}

func (s style) pairs(name string, value []byte) []pair {
	var pairs []pair
	switch {
	case s == asJSON:
		return []pair{{name: name, values: []string{httprequest.Text(value)}}}
	case s == bracketed:
		return appendBracketed(nil, name, value, 0)
	case s == repeated && value[0] == '{':
		for key, member := range jsonwalk.Members(value) {
			pairs = appendRepeated(pairs, string(key), member)
		}
		return pairs
	case s == repeated:
		return appendRepeated(nil, name, value)
	case value[0] != '{':
		return []pair{{name, httprequest.Texts(value), s}}
	}
	var texts []string
	for key, member := range jsonwalk.Members(value) {
		texts = append(texts, string(key), httprequest.Text(member))
	}
	return []pair{{name, texts, s}}
}

func appendRepeated(pairs []pair, name string, value []byte) []pair {
	for _, text := range httprequest.Texts(value) {
		pairs = append(pairs, pair{name: name, values: []string{text}})
	}
	return pairs
}

func appendBracketed(pairs []pair, name string, value []byte, depth int) []pair {
	if depth == maxBracketDepth || value[0] != '{' && value[0] != '[' {
		return append(pairs, pair{name: name, values: []string{httprequest.Text(value)}})
	}
	for key, member := range jsonwalk.Members(value) {
		pairs = appendBracketed(pairs, name+"["+string(key)+"]", member, depth+1)
	}
	index := 0
	for element := range jsonwalk.Elements(value) {
		pairs = appendBracketed(pairs, name+"["+strconv.Itoa(index)+"]", element, depth+1)
		index++
	}
	return pairs
}

// encodePairs leaves a comma between elements as it is, to tell it from one inside an element.
func encodePairs(pairs []pair) []string {
	encoded := make([]string, len(pairs))
	for i, p := range pairs {
		separator := string(p.separator)
		if separator != "," {
			separator = httprequest.Escape(separator)
		}
		values := make([]string, len(p.values))
		for j, value := range p.values {
			values[j] = httprequest.Escape(value)
		}
		encoded[i] = httprequest.Escape(p.name) + "=" + strings.Join(values, separator)
	}
	return encoded
}
