package document

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"

	"queqiao/pkg/cause"
	"queqiao/pkg/humanjson"
)

var (
	webPage = fault("web_page",
		"This is a web page, not an OpenAPI document. Give the JSON or YAML that the page links to, such as /openapi.json or /swagger/v1/swagger.json.",
		"这是网页而不是 OpenAPI 文档。请使用页面所链接的 JSON 或 YAML，如 /openapi.json 或 /swagger/v1/swagger.json。")
	badYAML = fault("bad_yaml",
		"The YAML is broken: %s. Look here and on the line before for a tab, a special space or missing quotes.",
		"YAML 格式有误：%s。请检查此行及上一行是否有制表符、特殊空格或缺少引号。")
)

var (
	looksLikeJSON = regexp.MustCompile(`^\s*(?:[{\[]|/[/*])`)
	looksLikeHTML = regexp.MustCompile(`^\s*<`)
	jsonNumber    = regexp.MustCompile(`^-?(?:0|[1-9]\d{0,99})(?:\.\d{1,99})?(?:[eE][+-]?\d{1,3})?$`)
)

func (d *Document) parse(data []byte) (problem *cause.Error) {
	text, problem := humanjson.Decode(data)
	switch text = humanjson.Unfence(text); {
	case problem != nil:
		return problem
	case looksLikeHTML.Match(text):
		return webPage.New()
	case !looksLikeJSON.Match(text):
		return d.parseYAML(text)
	}
	if d.json, problem = humanjson.Parse(text); problem != nil {
		return problem
	}
	d.root, d.json.Root = d.fromJSON(&d.json.Root), hujson.Value{}
	return nil
}

func (d *Document) newNode() *Node {
	d.set.values++
	return &Node{document: d}
}

func (d *Document) fromJSON(value *hujson.Value) *Node {
	n := d.newNode()
	n.offset = int32(value.StartOffset)
	switch value := value.Value.(type) {
	case *hujson.Object:
		n.kind = Object
		for i := range value.Members {
			member := &value.Members[i]
			n.set(humanjson.Text(member.Name.Value.(hujson.Literal)), d.fromJSON(&member.Value))
		}
	case *hujson.Array:
		n.kind = List
		for i := range value.Elements {
			n.values = append(n.values, d.fromJSON(&value.Elements[i]))
		}
	case hujson.Literal:
		if value.Kind() == '"' {
			n.kind, n.text = String, humanjson.Text(value)
		} else if value.Kind() != 'n' {
			n.kind, n.text = Scalar, string(value)
		}
	}
	return n
}

func (d *Document) parseYAML(text []byte) *cause.Error {
	// The parser builds its whole tree before it can be counted. Each value needs one of these marks.
	marks := 0
	for _, mark := range []string{"\n", "\r", ",", "[", "{", ": ", "- ", "-\t", "? "} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > 2*humanjson.MaxValues {
		return humanjson.TooManyValues.New(humanjson.MaxValues)
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		if broken, ok := errors.AsType[*yaml.LoadError](err); ok && broken.Mark.Line > 0 {
			return humanjson.At(broken.Mark.Line, max(broken.Mark.Column, 1), badYAML.New(broken.Message))
		}
		return badYAML.New(err.Error())
	}
	converter := yamlConverter{Document: d}
	if d.root = d.newNode(); len(root.Content) > 0 {
		d.root = converter.convert(root.Content[0], 0)
	}
	return converter.problem
}

type yamlConverter struct {
	*Document
	bytes   int
	problem *cause.Error
}

// convert expands aliases, and so counts what they repeat against the limits.
func (c *yamlConverter) convert(from *yaml.Node, depth int) *Node {
	n := c.newNode()
	n.line, n.column = int32(from.Line), int32(from.Column)
	switch {
	case c.problem != nil:
	case depth > humanjson.MaxDepth:
		c.problem = humanjson.At(from.Line, from.Column, humanjson.TooDeep.New(humanjson.MaxDepth))
	case c.set.values > humanjson.MaxValues:
		c.problem = humanjson.TooManyValues.New(humanjson.MaxValues)
	case c.bytes > MaxBytes:
		c.problem = TooLarge.New(MaxBytes >> 20)
	case from.Kind == yaml.AliasNode:
		return c.convert(from.Alias, depth+1)
	case from.Kind == yaml.SequenceNode:
		n.kind = List
		for _, element := range from.Content {
			n.values = append(n.values, c.convert(element, depth+1))
		}
	case from.Kind == yaml.MappingNode:
		n.kind = Object
		for i := 0; i+1 < len(from.Content); i += 2 {
			key, value := from.Content[i], c.convert(from.Content[i+1], depth+1)
			if c.bytes += len(key.Value); key.ShortTag() == "!!merge" {
				merge(n, value)
			} else {
				n.set(key.Value, value)
			}
		}
	default:
		n.kind, n.text = yamlScalar(from)
		c.bytes += len(from.Value)
	}
	return n
}

// merge adds what "<<" brings, below the object's own members.
func merge(into, from *Node) {
	for _, object := range append([]*Node{from}, from.Elements()...) {
		for key, value := range object.Members() {
			if into.Get(key) == nil {
				into.set(key, value)
			}
		}
	}
}

// yamlScalar keeps as text what JSON has no spelling for, such as a date or the postcode 01234.
func yamlScalar(from *yaml.Node) (Kind, string) {
	switch from.ShortTag() {
	case "!!null":
		return Null, ""
	case "!!bool":
		if value, err := strconv.ParseBool(from.Value); err == nil {
			return Scalar, strconv.FormatBool(value)
		}
	case "!!int":
		if jsonNumber.MatchString(from.Value) {
			return Scalar, from.Value
		}
	case "!!float":
		if jsonNumber.MatchString(from.Value) {
			return Scalar, from.Value
		}
		if value, err := strconv.ParseFloat(from.Value, 64); err == nil && value != math.Trunc(value) && !math.IsNaN(value) {
			return Scalar, strconv.FormatFloat(value, 'g', -1, 64) // as in .5
		}
	}
	return String, from.Value
}
