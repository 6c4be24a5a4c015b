package humanjson

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"

	"queqiao/pkg/cause"
)

var badTOML = problem("syntax",
	`This is not valid TOML. Write name = "text" on one line. A Chinese name needs quotes too, and a path with backslashes needs single quotes.`,
	`这不是有效的 TOML。请在一行内写成 name = "文本"。中文名称也要加英文引号，含反斜杠的路径请用单引号。`)

// tomlStart matches a comment, a table's header or an assignment.
var tomlStart = regexp.MustCompile(`\A\s*(?:#|\[+[ \t]*[\pL\d_"'][^,\n]*(?:\n|\z|#)|[\pL\d_."' \t-]+[=＝])`)

// IsTOML tells TOML from a JSON object by how the text starts.
func IsTOML(text []byte) bool { return tomlStart.Match(text) }

// ParseTOML is Parse for TOML. Dates become text. A key or table that is given twice is there twice, as in JSON.
func ParseTOML(text []byte) (*File, *cause.Error) {
	marks := 0
	for _, mark := range []string{",", "=", "[", "."} { // each value or table follows one
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > MaxValues {
		return nil, TooManyValues.New(MaxValues)
	}
	b := &tomlBuilder{file: &File{text: text}, tables: map[tomlKey]*tomlTable{}}
	root := &tomlTable{}
	b.file.Root.Value = &root.Object

	// Only this parser of the library's gives each key's place and order.
	var parser unstable.Parser
	parser.Reset(text)
	for current := root; b.problem == nil && parser.NextExpression(); {
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			b.assign(current, expression)
		} else {
			current = b.header(root, expression)
		}
	}
	if broken, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		b.failSyntax(min(cap(text)-cap(broken.Highlight), len(text)))
	}
	if b.problem != nil {
		return nil, b.problem
	}
	return b.file, nil
}

type tomlBuilder struct {
	file    *File
	tables  map[tomlKey]*tomlTable // the latest under each key
	problem *cause.Error
}

type tomlKey struct {
	in   *tomlTable
	name string
}

type tomlTable struct {
	hujson.Object
	depth     int
	hasHeader bool
	list      *hujson.Array // of which it is an item, for [[name]]
}

func (b *tomlBuilder) fail(offset int, problem *cause.Error) {
	if b.problem == nil {
		b.problem = b.file.Place(offset, problem)
	}
}

func (b *tomlBuilder) failSyntax(offset int) {
	if next, _ := utf8.DecodeRune(b.file.text[offset:]); strings.ContainsRune(lookalikes, next) {
		b.fail(offset, lookalike.New(next))
	}
	b.fail(offset, badTOML.New())
}

func (t *tomlTable) add(key *unstable.Node, value hujson.Value) {
	name := hujson.Value{StartOffset: int(key.Raw.Offset), Value: hujson.String(string(key.Data))}
	t.Members = append(t.Members, hujson.ObjectMember{Name: name, Value: value})
}

// newTable makes what key stands for from now on, and returns it also as a value.
func (b *tomlBuilder) newTable(in *tomlTable, key *unstable.Node) (*tomlTable, hujson.Value) {
	table := &tomlTable{depth: in.depth + 1}
	if table.depth > MaxDepth {
		b.fail(int(key.Raw.Offset), TooDeep.New(MaxDepth))
	}
	b.tables[tomlKey{in, string(key.Data)}] = table
	return table, hujson.Value{StartOffset: int(key.Raw.Offset), Value: &table.Object}
}

// descend follows a dotted key, and returns its last part with the table that holds it.
func (b *tomlBuilder) descend(in *tomlTable, expression *unstable.Node) (*tomlTable, *unstable.Node) {
	parts := expression.Key()
	for parts.Next() && !parts.IsLast() && b.problem == nil {
		next := b.tables[tomlKey{in, string(parts.Node().Data)}]
		if next == nil {
			var value hujson.Value
			next, value = b.newTable(in, parts.Node())
			in.add(parts.Node(), value)
		}
		in = next
	}
	return in, parts.Node()
}

// header returns the table that [name] or [[name]] opens.
func (b *tomlBuilder) header(root *tomlTable, expression *unstable.Node) *tomlTable {
	in, key := b.descend(root, expression)
	earlier, isItem := b.tables[tomlKey{in, string(key.Data)}], expression.Kind == unstable.ArrayTable
	if earlier != nil && !earlier.hasHeader && !isItem {
		earlier.hasHeader = true
		return earlier
	}
	table, value := b.newTable(in, key)
	table.hasHeader = true
	switch {
	case !isItem:
		in.add(key, value)
	case earlier != nil && earlier.list != nil:
		table.list = earlier.list
		table.list.Elements = append(table.list.Elements, value)
	default:
		table.list = &hujson.Array{Elements: []hujson.Value{value}}
		in.add(key, hujson.Value{StartOffset: value.StartOffset, Value: table.list})
	}
	return table
}

func (b *tomlBuilder) assign(in *tomlTable, expression *unstable.Node) {
	in, key := b.descend(in, expression)
	in.add(key, b.value(expression.Value(), int(key.Raw.Offset), in.depth+1))
}

// value converts n, which is placed at its key's offset if the parser gives it none.
func (b *tomlBuilder) value(n *unstable.Node, offset, depth int) hujson.Value {
	if n.Raw.Length > 0 {
		offset = int(n.Raw.Offset)
	}
	if depth > MaxDepth {
		b.fail(offset, TooDeep.New(MaxDepth))
	}
	value := hujson.Value{StartOffset: offset}
	switch items := n.Children(); n.Kind {
	case unstable.Array:
		list := &hujson.Array{}
		for b.problem == nil && items.Next() {
			list.Elements = append(list.Elements, b.value(items.Node(), offset, depth+1))
		}
		value.Value = list
	case unstable.InlineTable:
		table := &tomlTable{depth: depth}
		for b.problem == nil && items.Next() {
			b.assign(table, items.Node())
		}
		value.Value = &table.Object
	default:
		var err error
		if value.Value, err = tomlLiteral(n.Kind, string(n.Data)); err != nil {
			b.failSyntax(offset)
		}
	}
	return value
}

// tomlLiteral relies on Go's number syntax, which takes in TOML's.
func tomlLiteral(kind unstable.Kind, typed string) (hujson.Literal, error) {
	switch kind {
	case unstable.Bool:
		return hujson.Literal(typed), nil
	case unstable.Integer:
		number, err := strconv.ParseInt(typed, 0, 64)
		return hujson.Int(number), err
	case unstable.Float:
		number, err := strconv.ParseFloat(strings.ReplaceAll(typed, "_", ""), 64)
		if !math.IsInf(number, 0) && !math.IsNaN(number) {
			return hujson.Float(number), err
		}
	}
	return hujson.String(typed), nil
}
