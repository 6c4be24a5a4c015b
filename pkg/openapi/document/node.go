package document

import (
	"iter"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	"queqiao/pkg/humanjson"
	"queqiao/pkg/rawjson"
)

// indexFrom is the size at which a map finds a key sooner than a scan does.
const indexFrom = 16

// A Kind is a node's JSON type.
type Kind byte

// The kinds. A Scalar is a number, true or false.
const (
	Null Kind = iota
	Scalar
	String
	List
	Object
)

// A Node is a value in a document, whether that was JSON or YAML. A nil Node is an absent value,
// and reads as empty, so a reader needs no check for each of a document's small faults.
type Node struct {
	kind   Kind
	text   string
	keys   []string
	values []*Node        // of a list or an object
	index  map[string]int // of a large object's keys

	document     *Document
	offset       int32 // in JSON
	line, column int32 // in YAML
}

// Is reports the node's kind. An absent one is Null.
func (n *Node) Is(kind Kind) bool {
	if n == nil {
		return kind == Null
	}
	return n.kind == kind
}

// Text returns a string, or a scalar as JSON spells it.
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	return n.text
}

// True also accepts "true" in quotes.
func (n *Node) True() bool { return strings.EqualFold(n.Text(), "true") }

// IsNumber reports text that is a number in JSON, whether or not a document has put it in quotes.
func IsNumber(text string) bool { return jsonNumber.MatchString(text) }

// Len returns the number of elements or members.
func (n *Node) Len() int {
	if n == nil {
		return 0
	}
	return len(n.values)
}

// Get returns an object's member.
func (n *Node) Get(key string) *Node {
	if i := n.find(key); i >= 0 {
		return n.values[i]
	}
	return nil
}

func (n *Node) find(key string) int {
	switch {
	case n == nil:
		return -1
	case n.index == nil:
		return slices.Index(n.keys, key)
	}
	if i, ok := n.index[key]; ok {
		return i
	}
	return -1
}

// set lets the last of a repeated key win, as most readers do.
func (n *Node) set(key string, value *Node) {
	if i := n.find(key); i >= 0 {
		n.values[i] = value
		return
	}
	n.keys, n.values = append(n.keys, key), append(n.values, value)
	if len(n.keys) == indexFrom {
		n.index = map[string]int{}
	}
	for i := len(n.index); n.index != nil && i < len(n.keys); i++ {
		n.index[n.keys[i]] = i
	}
}

// Members yields an object's members in the document's order.
func (n *Node) Members() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		for i := 0; n != nil && i < len(n.keys); i++ {
			if !yield(n.keys[i], n.values[i]) {
				return
			}
		}
	}
}

// Elements returns a list's elements.
func (n *Node) Elements() []*Node {
	if !n.Is(List) {
		return nil
	}
	return n.values
}

// AppendJSON appends the node. Once out is longer than limit, it stops early with invalid JSON.
func (n *Node) AppendJSON(out []byte, limit int) []byte {
	switch {
	case n.Is(Null):
		return append(out, "null"...)
	case n.kind == Scalar:
		return append(out, n.text[:min(len(n.text), limit+1)]...)
	case n.kind == String:
		return rawjson.AppendString(out, n.text[:min(len(n.text), limit+1)])
	}
	brackets := "[]"
	if n.kind == Object {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i := 0; i < len(n.values) && len(out) <= limit; i++ {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == Object {
			out = append(rawjson.AppendString(out, n.keys[i]), ':')
		}
		out = n.values[i].AppendJSON(out, limit)
	}
	return append(out, brackets[1])
}

// Place leads a problem with where the node is.
func (n *Node) Place(problem *cause.Error) *cause.Error {
	if file := n.document.json; file != nil {
		return n.document.name(file.Place(int(n.offset), problem))
	}
	return n.document.name(humanjson.At(int(n.line), int(n.column), problem))
}
