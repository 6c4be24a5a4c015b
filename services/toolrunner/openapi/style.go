package openapi

import (
	"cmp"
	"strconv"
	"strings"

	"queqiao/pkg/httprequest"
	"queqiao/pkg/openapi/document"
	"queqiao/pkg/rawjson/jsonwalk"
)

// maxFieldDepth is past the deepest form that Stripe takes. What lies deeper is sent as JSON.
const maxFieldDepth = 8

// A layout is how a list or an object becomes named fields.
type layout int

const (
	joined    layout = iota // id=1,2 and colour=R,100,G,200
	exploded                // id=1&id=2 and R=100&G=200
	dotted                  // addr.city=x and tags[0].name=y, as Spring and ASP.NET read them
	bracketed               // filter[colour]=red
	single                  // one field, of JSON for a list or an object
	plainForm               // as httprequest.FormFields has it
)

// A style is how an argument is written anywhere but in a JSON body.
type style struct {
	layout      layout
	separator   string // between what is joined
	prefix      string // in a path: "." for the label style, and ";" for matrix
	contentType string // of a single field that is a part of a multipart form
}

var (
	separators = map[string]string{"ssv": " ", "spaceDelimited": " ", "pipes": "|", "pipeDelimited": "|", "tsv": "\t"}
	prefixes   = map[string]string{"label": ".", "matrix": ";"}
)

// styleOf reads a parameter, or the encoding of one field of a form.
func (r *reader) styleOf(node *document.Node, place string) style {
	name, explode := cmp.Or(node.Get("collectionFormat"), node.Get("style")).Text(), node.Get("explode")
	s := style{separator: cmp.Or(separators[name], ","), prefix: prefixes[name]}
	swagger := r.Root().Get("swagger") != nil
	partType, _, _ := strings.Cut(document.Clip(node.Get("contentType").Text(), maxNameRunes), ",")
	switch {
	case node.Get("content") != nil:
		s.layout = single
	case encodingOf(partType) == jsonBody && !strings.Contains(partType, "*"):
		s.layout, s.contentType = single, httprequest.JSONType
	case name == "deepObject":
		s.layout = bracketed
	case name == "multi" || explode.True():
		s.layout = exploded
	case explode != nil || swagger || s.separator != "," || place == inPath || place == inHeader:
		s.layout = joined
	case place == inBody && name == "":
		s.layout = plainForm
	default:
		s.layout = exploded
	}
	return s
}

// fields writes an argument for a query, a form or a cookie.
func (s style) fields(name string, value []byte) []httprequest.Field {
	switch {
	case s.layout == joined:
		return []httprequest.Field{{Name: name, Values: texts(value), Separator: s.separator}}
	case s.layout == single:
		return []httprequest.Field{{Name: name, Values: []string{httprequest.Text(value)}, ContentType: s.contentType}}
	case s.layout == plainForm:
		return httprequest.FormFields(name, value)
	case s.layout != exploded:
		return s.appendNested(nil, name, value, 0)
	case value[0] == '{':
		return style{layout: dotted}.memberFields(value)
	}
	return httprequest.Repeat(name, value)
}

// memberFields writes each member of an object under its own name.
func (s style) memberFields(object []byte) []httprequest.Field {
	var fields []httprequest.Field
	for key, member := range jsonwalk.Members(object) {
		if string(member) != "null" {
			fields = append(fields, s.fields(string(key), member)...)
		}
	}
	return fields
}

func (s style) appendNested(fields []httprequest.Field, name string, value []byte, depth int) []httprequest.Field {
	switch {
	case string(value) == "null":
		return fields
	case s.layout == dotted && !httprequest.IsNested(value):
		return append(fields, httprequest.Repeat(name, value)...)
	case depth == maxFieldDepth || value[0] != '{' && value[0] != '[':
		return append(fields, httprequest.Field{Name: name, Values: []string{httprequest.Text(value)}})
	}
	before, after := "[", "]"
	if s.layout == dotted {
		before, after = ".", ""
	}
	for key, member := range jsonwalk.Members(value) {
		fields = s.appendNested(fields, name+before+string(key)+after, member, depth+1)
	}
	index := 0
	for element := range jsonwalk.Elements(value) {
		fields = s.appendNested(fields, name+"["+strconv.Itoa(index)+"]", element, depth+1)
		index++
	}
	return fields
}

// text writes an argument without its name, for a path or a header.
func (s style) text(value []byte, escape func(string) string) string {
	if s.layout == single {
		return escape(httprequest.Text(value))
	}
	separator := s.separator
	if s.layout == exploded {
		separator = cmp.Or(s.prefix, separator)
	} else if separator != "," {
		separator = escape(separator)
	}
	var out strings.Builder
	for i, text := range texts(value) {
		if isMemberValue := value[0] == '{' && i%2 == 1; isMemberValue && s.layout == exploded {
			out.WriteString("=")
		} else if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(escape(text))
	}
	return out.String()
}

// texts returns a list's elements, an object's names and values in turn, or any other value alone.
func texts(value []byte) []string {
	if value[0] != '{' {
		return httprequest.Texts(value)
	}
	var all []string
	for key, member := range jsonwalk.Members(value) {
		if string(member) != "null" {
			all = append(all, string(key), httprequest.Text(member))
		}
	}
	return all
}
