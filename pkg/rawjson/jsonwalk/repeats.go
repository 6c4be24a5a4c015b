package jsonwalk

import (
	"bytes"
	"cmp"
	"slices"

	"queqiao/pkg/rawjson"
)

// fewKeys are compared with each other more quickly than a map is made.
const fewKeys = 16

// A span is the bytes from start up to end.
type span struct{ start, end int }

// WithoutRepeats returns value with only the last of the members that share a key, at any depth, so that
// every decoder reads it as Get does. It takes one pass, and returns value itself if no key is repeated.
func WithoutRepeats(value []byte) []byte {
	var (
		keys   = make([]span, 0, fewKeys) // of the objects that are open
		firsts = make([]int, 0, 8)        // where each of those begins in keys
		text   span                       // the latest string
		cuts   []span
	)
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case '"':
			text = span{i, rawjson.StringEnd(value, i)}
			i = text.end - 1
		case ':':
			keys = append(keys, text)
		case '{':
			firsts = append(firsts, len(keys))
		case '}':
			if last := len(firsts) - 1; last >= 0 {
				cuts = appendOverridden(cuts, value, keys[firsts[last]:])
				keys, firsts = keys[:firsts[last]], firsts[:last]
			}
		}
	}
	if cuts == nil {
		return value
	}
	slices.SortFunc(cuts, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	kept, done := make([]byte, 0, len(value)), 0
	for _, cut := range cuts {
		if cut.start >= done { // else it lies within another
			kept, done = append(kept, value[done:cut.start]...), cut.end
		}
	}
	return append(kept, value[done:]...)
}

// appendOverridden appends the span of each member of one object whose key comes again.
func appendOverridden(cuts []span, value []byte, keys []span) []span {
	if len(keys) < 2 {
		return cuts
	}
	names := make([][]byte, 0, fewKeys)
	for _, key := range keys {
		names = append(names, Text(value[key.start:key.end]))
	}
	var last map[string]int
	if len(names) > fewKeys {
		last = make(map[string]int, len(names))
		for i, name := range names {
			last[string(name)] = i
		}
	}
	for i, name := range names {
		if last[string(name)] > i || last == nil && slices.ContainsFunc(names[i+1:], func(later []byte) bool { return bytes.Equal(name, later) }) {
			cuts = append(cuts, span{keys[i].start, keys[i+1].start})
		}
	}
	return cuts
}
