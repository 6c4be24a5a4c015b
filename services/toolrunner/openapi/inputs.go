package openapi

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/cause"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/openapi/document"
)

var (
	badParameter = fault("bad_parameter",
		`A parameter needs a "name", and an "in" of path, query, header or cookie.`,
		`参数需要有 "name"，且 "in" 必须是 path、query、header 或 cookie。`)
	wantList = fault("wrong_type", "%q must be a list.", "%q 必须是列表。")
)

// ownHeaders are never a model's to set: they frame the request, or say who sends it.
var ownHeaders = []string{
	"Accept", "Accept-Encoding", "Authorization", "Connection", "Content-Length", "Content-Type", "Cookie",
	"Expect", "Host", "Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// inputs gathers one operation's arguments from its path, query, headers and body into one flat list.
type inputs struct {
	*reader
	op        *operation
	arguments []property
}

// readInputs fills in op, and returns its tool's input schema.
func (r *reader) readInputs(op *operation, item, node *document.Node) (string, *cause.Error) {
	if op.base = r.baseOf(node, item, r.Root()); op.base == nil {
		return "", noBase.New()
	}
	op.names, op.pathStyles = map[string]bool{}, map[string]pathStyle{}
	// Some documents tell operations on one path apart by a fragment, or by a query.
	path, _, _ := strings.Cut(op.path, "#")
	op.template, op.query, _ = strings.Cut(path, "?")
	if strings.Contains(op.query, "{") {
		op.query = ""
	}
	op.fixed, _ = url.ParseQuery(op.base.RawQuery + "&" + op.query) // keeps the pairs that it can read
	parameters, problem := r.parameters(item, node)
	if problem != nil {
		return "", problem
	}
	in := &inputs{reader: r, op: op}
	in.addPath(parameters)
	for _, parameter := range parameters {
		in.addParameter(parameter)
	}
	if problem := in.addBody(node, parameters); problem != nil {
		return "", problem
	}
	return r.inputSchema(in.arguments), nil
}

// parameters returns the path's parameters and the operation's, which override them.
func (r *reader) parameters(nodes ...*document.Node) ([]*document.Node, *cause.Error) {
	var all []*document.Node
	index := map[[2]string]int{}
	for _, node := range nodes {
		list := node.Get("parameters")
		if list.Len() > 0 && !list.Is(document.List) {
			return nil, list.Place(wantList.New("parameters"))
		}
		for _, given := range list.Elements() {
			parameter, problem := r.Resolve(given)
			if problem != nil {
				return nil, problem
			}
			key := [2]string{placeOf(parameter), parameter.Get("name").Text()}
			if !r.spend(len(key[1]) + entryWork) {
				return nil, nil
			}
			if key[1] == "" && key[0] != inBody || !slices.Contains([]string{inPath, inQuery, inHeader, inCookie, inBody, inForm}, key[0]) {
				return nil, parameter.Place(badParameter.New())
			}
			if i, seen := index[key]; seen {
				all[i] = parameter
			} else {
				index[key], all = len(all), append(all, parameter)
			}
		}
	}
	return all, nil
}

func placeOf(parameter *document.Node) string {
	return strings.ToLower(clip(parameter.Get("in").Text(), len(inForm)))
}

// add names an argument after its input, with its place in front if that name is taken.
func (in *inputs) add(p property, to input) {
	to.name, to.required = p.name, p.required
	for in.spend(len(p.name)+entryWork) && in.op.names[p.name] {
		p.name = to.place + "_" + p.name
	}
	to.argument, in.op.names[p.name] = p.name, true
	if to.preset = in.presetKey(p, to); to.preset == nil {
		in.arguments = append(in.arguments, p)
	}
	in.op.inputs = append(in.op.inputs, to)
}

// minKeyBytes tells a key from the default of a parameter such as sortKey.
const minKeyBytes = 16

// presetKey returns the credential that a private document gives as a parameter's default, or nil.
// It must stay out of the schema, which models, subscribers and read-only keys see.
func (in *inputs) presetKey(p property, to input) []byte {
	if to.place != inQuery && to.place != inHeader && to.place != inCookie || !redact.IsKeyName(to.name) {
		return nil
	}
	s := in.schemaOf(p.nodes...)
	if value := cmp.Or(s.get("const"), s.get("default")); value.Is(document.String) && len(value.Text()) >= minKeyBytes && in.spend(len(value.Text())) {
		return rawjson.AppendString(nil, value.Text())
	}
	return nil
}

// addPath goes by the path itself, since documents declare path parameters that it lacks, and the reverse.
func (in *inputs) addPath(parameters []*document.Node) {
	declared := map[string]*document.Node{}
	for _, parameter := range parameters {
		if placeOf(parameter) == inPath {
			declared[strings.ToLower(parameter.Get("name").Text())] = parameter
		}
	}
	for _, name := range httprequest.Placeholders(in.op.template) {
		if !in.op.names[name] {
			p := describeParameter(declared[strings.ToLower(name)])
			p.name, p.required = name, true
			in.add(p, input{place: inPath})
			in.addPathStyle(name, declared[strings.ToLower(name)])
		}
	}
}

func (in *inputs) addPathStyle(name string, parameter *document.Node) {
	prefix := map[string]string{"label": ".", "matrix": ";" + httprequest.Escape(name) + "="}[parameter.Get("style").Text()]
	if prefix == "" {
		return
	}
	style := pathStyle{prefix, ","}
	if parameter.Get("explode").True() {
		style.separator = prefix
	}
	in.op.pathStyles[name] = style
}

func describeParameter(parameter *document.Node) property {
	shape := parameter.Get("schema")
	for _, media := range parameter.Get("content").Members() {
		shape = media.Get("schema")
		break
	}
	return property{
		name: parameter.Get("name").Text(), required: parameter.Get("required").True(),
		description: parameter.Get("description").Text(),
		nodes:       []*document.Node{cmp.Or(shape, parameter)}, // Swagger 2 has the keywords on the parameter
	}
}

func (in *inputs) addParameter(parameter *document.Node) {
	p, to := describeParameter(parameter), input{place: placeOf(parameter)}
	to.style = in.styleOf(parameter)
	switch to.place {
	case inHeader:
		if in.mayBeSet(p.name) {
			in.add(p, to)
		}
	case inCookie:
		in.add(p, to)
	case inQuery:
		fields := []property{p}
		// An object whose members each go into the query, such as Spring's Pageable, is as good as flat.
		if members := in.properties(in.schemaOf(p.nodes...)); len(members) > 0 && to.style == repeated {
			for i := range members {
				members[i].required = members[i].required && p.required
			}
			fields = members
		}
		for _, field := range fields {
			if !in.op.fixed.Has(field.name) {
				in.add(field, to)
			}
		}
	}
}

// mayBeSet is false for a header that the server's settings give.
func (in *inputs) mayBeSet(header string) bool {
	taken := slices.Clone(ownHeaders)
	for name := range in.server.GetHeaders() {
		taken = append(taken, name)
	}
	if key := in.server.GetAuth().GetApiKey(); key != nil {
		taken = append(taken, cmp.Or(key.GetHeader(), "X-API-Key"))
	}
	if in.server.GetForwardIdentity() {
		taken = append(taken, "X-User-Id", "X-User-Email", "X-Endpoint-Id")
	}
	return in.spend(len(taken)*keywordWork) && httpguts.ValidHeaderFieldName(header) &&
		!slices.ContainsFunc(taken, func(name string) bool { return strings.EqualFold(name, header) })
}

func (r *reader) styleOf(parameter *document.Node) style {
	if parameter.Get("content") != nil {
		return asJSON
	}
	name := cmp.Or(parameter.Get("collectionFormat").Text(), parameter.Get("style").Text())
	explode := parameter.Get("explode")
	switch {
	case name == "deepObject":
		return bracketed
	case name == "multi" || explode.True():
		return repeated
	case name == "ssv" || name == "spaceDelimited":
		return " "
	case name == "pipes" || name == "pipeDelimited":
		return "|"
	case name == "tsv":
		return "\t"
	case explode != nil || r.Root().Get("swagger") != nil:
		return ","
	}
	return repeated
}
