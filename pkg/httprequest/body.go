package httprequest

import (
	"regexp"
	"strings"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// maxBodyDepth is far above what anyone writes by hand.
const maxBodyDepth = 32

// bodyPlaceholder is narrower than a path's, because the text in a body may hold braces of its own.
var bodyPlaceholder = regexp.MustCompile(`\{([\pL_][\pL\pN_.-]*)\}`)

// A part is one value of a body template. Arguments only ever become whole values, or text inside
// a string, so they cannot change the structure around them.
type part struct {
	key []byte // encoded, with its colon, when the part is an object's member

	// One of these is set.
	fixed    []byte
	argument string   // for "{name}", which becomes the argument with its own type
	pieces   []string // for other strings with arguments: text and names in turn
	brackets string   // "{}" or "[]", around children

	children []*part
}

func parseBody(value []byte, isArgument func(name string) bool) *part {
	switch value[0] {
	case '{':
		object := &part{brackets: "{}"}
		for key, member := range jsonwalk.Members(value) {
			child := parseBody(member, isArgument)
			child.key = append(rawjson.AppendString(nil, key), ':')
			object.children = append(object.children, child)
		}
		return object
	case '[':
		list := &part{brackets: "[]"}
		for element := range jsonwalk.Elements(value) {
			list.children = append(list.children, parseBody(element, isArgument))
		}
		return list
	}
	var pieces []string
	text, done := string(jsonwalk.Text(value)), 0
	for _, match := range bodyPlaceholder.FindAllStringSubmatchIndex(text, -1) {
		if name := text[match[2]:match[3]]; isArgument(name) {
			pieces, done = append(pieces, text[done:match[0]], name), match[1]
		}
	}
	switch {
	case pieces == nil:
		return &part{fixed: value}
	case len(pieces) == 2 && pieces[0] == "" && done == len(text):
		return &part{argument: pieces[1]}
	}
	return &part{pieces: append(pieces, text[done:])}
}

// append leaves out a member or element that stands for an argument that was not given.
func (p *part) append(out []byte, arguments Arguments) (_ []byte, err error) {
	switch {
	case p.fixed != nil:
		return append(out, p.fixed...), nil
	case p.pieces != nil:
		return p.appendText(out, arguments)
	case p.argument != "" && arguments[p.argument] == nil:
		return nil, MissingArgument.New(p.argument)
	case p.argument != "":
		return append(out, arguments[p.argument]...), nil
	}
	out = append(out, p.brackets[0])
	start := len(out)
	for _, child := range p.children {
		if child.argument != "" && !arguments.Given(child.argument) {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if out, err = child.append(append(out, child.key...), arguments); err != nil {
			return nil, err
		}
	}
	return append(out, p.brackets[1]), nil
}

func (p *part) appendText(out []byte, arguments Arguments) ([]byte, error) {
	var text strings.Builder
	for i, piece := range p.pieces {
		if i%2 == 0 {
			text.WriteString(piece)
		} else if arguments.Given(piece) {
			text.WriteString(Text(arguments[piece]))
		} else {
			return nil, MissingArgument.New(piece)
		}
	}
	return rawjson.AppendString(out, text.String()), nil
}
