package jsonpick

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/theory/jsonpath/spec"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	// timeLimit is some twenty times what a filter takes over the largest result.
	timeLimit = 2 * time.Second
	// maxDecodedBytes is the most that a filter looks at in one value. Decoded, it takes up to 30 times as much.
	maxDecodedBytes = 4 << 20
	// maxPickedBytes matters where matches lie within each other, as those of $..* do.
	maxPickedBytes = 32 << 20
)

// ErrTooCostly is the error of a walk that was given up.
var ErrTooCostly = errors.New("the JSONPath takes too long on this value")

// A Walker applies paths to valid JSON that has no space around it. All its walks share one time limit.
type Walker struct {
	deadline time.Time
	steps    int

	// Of the current walk.
	root        []byte
	decodedRoot any
	found       func(value []byte) // nil when what is selected is kept in its place
	kept        []byte
}

// NewWalker starts the time limit.
func NewWalker() *Walker { return &Walker{deadline: time.Now().Add(timeLimit)} }

// A place is a path, and how many of its segments have led to a value.
type place struct {
	path *Path
	done int
}

func (p place) selected() bool { return p.done == len(p.path.segments) }

// Keep returns value with only what the paths select and the objects and arrays around that, or nil if they select nothing.
func (w *Walker) Keep(value []byte, paths []*Path) ([]byte, error) {
	w.found, w.kept = nil, nil
	if err := w.walk(value, paths); err != nil || len(w.kept) == 0 {
		return nil, err
	}
	return w.kept, nil
}

// Pick returns the value that a path names, or nil. The matches of a path that can have many come as an array, in the text's order.
func (w *Walker) Pick(value []byte, path *Path) (picked []byte, err error) {
	w.found = func(match []byte) {
		switch {
		case path.singular:
			picked = match // of a repeated key the last counts
		case len(picked)+len(match) > maxPickedBytes:
			panic(ErrTooCostly)
		default:
			picked = append(append(picked, ','), match...)
		}
	}
	if err := w.walk(value, []*Path{path}); err != nil {
		return nil, err
	}
	if picked != nil && !path.singular {
		picked = append(picked, ']')
		picked[0] = '['
	}
	return picked, nil
}

// FindsNoItem reports whether a path leads to a list and takes no item of it, as $.a[*].b does in {"a":[]}. That is no mistake in the path.
func (w *Walker) FindsNoItem(value []byte, path *Path) (bool, error) {
	at := slices.IndexFunc(path.segments, func(s *spec.Segment) bool { return spec.Query(true, s).Singular() == nil })
	if path.singular || path.segments[at].IsDescendant() {
		return false, nil
	}
	list, listErr := w.Pick(value, &Path{segments: path.segments[:at], singular: true})
	items, itemsErr := w.Pick(value, &Path{segments: path.segments[:at+1], usesRoot: path.usesRoot})
	return bytes.HasPrefix(list, []byte("[")) && items == nil, cmp.Or(listErr, itemsErr)
}

// walk ends by a panic, which is the only way out of the library's evaluation of a filter.
func (w *Walker) walk(value []byte, paths []*Path) (err error) {
	defer func() {
		if recover() != nil {
			err = ErrTooCostly
		}
	}()
	places := make([]place, len(paths))
	for i, path := range paths {
		places[i].path = path
	}
	w.root, w.decodedRoot = value, nil
	w.visit(value, places)
	return nil
}

// visit reports whether it has kept anything of value.
func (w *Walker) visit(value []byte, places []place) bool {
	if slices.ContainsFunc(places, place.selected) {
		if w.found == nil {
			w.kept = append(w.kept, value...)
			return true
		}
		w.found(value)
		places = slices.DeleteFunc(places, place.selected)
	}
	if len(places) == 0 || value[0] != '{' && value[0] != '[' {
		return false
	}
	w.checkTime()
	start, below := len(w.kept), []place(nil)
	enter := func(c child) {
		if below = w.follow(below[:0], places, &c); len(below) == 0 {
			return
		}
		before := len(w.kept)
		if w.kept = append(w.kept, ','); c.length == 0 {
			w.kept = append(rawjson.AppendString(w.kept, c.key), ':')
		}
		if !w.visit(c.value, below) {
			w.kept = w.kept[:before]
		}
	}
	for key, member := range jsonwalk.Members(value) {
		enter(child{key: key, value: member})
	}
	length, index := 0, 0
	for range jsonwalk.Elements(value) {
		length++
	}
	for element := range jsonwalk.Elements(value) {
		enter(child{index: index, length: length, value: element})
		index++
	}
	if len(w.kept) == start {
		return false
	}
	w.kept[start] = value[0]
	w.kept = append(w.kept, value[len(value)-1])
	return true
}

// A child is a member of an object, or, with a length, an element of an array.
type child struct {
	key, value    []byte
	index, length int
	decoded       any
}

// follow appends the places that a child is at, each once.
func (w *Walker) follow(below, places []place, c *child) []place {
	add := func(p place) {
		if len(below) == 0 || below[len(below)-1] != p { // places are in order
			below = append(below, p)
		}
	}
	for _, p := range places {
		segment := p.path.segments[p.done]
		if segment.IsDescendant() {
			add(p)
		}
		if slices.ContainsFunc(segment.Selectors(), func(s spec.Selector) bool { return w.selects(s, p.path, c) }) {
			add(place{p.path, p.done + 1})
		}
	}
	if w.steps++; w.steps%256 == 0 {
		w.checkTime()
	}
	return below
}

func (w *Walker) selects(selector spec.Selector, path *Path, c *child) bool {
	switch s := selector.(type) {
	case spec.Name:
		return c.length == 0 && string(s) == string(c.key)
	case spec.Index:
		return c.length > 0 && (int(s) == c.index || int(s) == c.index-c.length)
	case spec.SliceSelector:
		lower, upper := s.Bounds(c.length)
		if s.Step() < 0 {
			return lower < c.index && c.index <= upper && (upper-c.index)%s.Step() == 0
		}
		return lower <= c.index && c.index < upper && (c.index-lower)%s.Step() == 0
	case *spec.FilterSelector:
		w.checkTime()
		if c.decoded == nil {
			c.decoded = decode(c.value)
		}
		if path.usesRoot && w.decodedRoot == nil {
			w.decodedRoot = decode(w.root)
		}
		return s.Eval(c.decoded, w.decodedRoot)
	}
	return true // the wildcard
}

func (w *Walker) checkTime() {
	if time.Now().After(w.deadline) {
		panic(ErrTooCostly)
	}
}

func decode(value []byte) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	if len(value) > maxDecodedBytes || decoder.Decode(&decoded) != nil {
		panic(ErrTooCostly)
	}
	return decoded
}
