package openapi

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/cause"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/openapi/document"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/redact"
	"queqiao/pkg/toolset/schema"
	"queqiao/services/toolrunner/source"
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
	others    []byte // the schema of any other arguments that it takes
}

// readInputs fills in op, and returns its tool's input schema.
func (r *reader) readInputs(op *operation, item, node *document.Node) (string, *cause.Error) {
	if op.base = r.baseOf(node, item, r.Root()); op.base == nil {
		return "", noBase.New()
	}
	op.names, op.cookies = map[string]bool{}, url.Values{}
	// Some documents tell operations on one path apart by a fragment, or by a query.
	path, _, _ := strings.Cut(op.path, "#")
	op.template, op.query, _ = strings.Cut(path, "?")
	if strings.Contains(op.query, "{") {
		op.query = ""
	}
	op.fixed, _ = url.ParseQuery(op.base.RawQuery + "&" + op.query) // keeps the pairs that it can read
	for cookie := range strings.SplitSeq(r.givenHeader("Cookie"), ";") {
		if name, _, found := strings.Cut(cookie, "="); r.spend(len(cookie)+entryWork) && found {
			op.cookies.Set(strings.TrimSpace(name), "")
		}
	}
	parameters, problem := r.parameters(item, node)
	if problem != nil {
		return "", problem
	}
	switch op.key = r.keyPlace(op, node, parameters); {
	case op.key.Query != "":
		op.fixed.Set(op.key.Query, "")
	case op.key.Cookie != "":
		op.cookies.Set(op.key.Cookie, "")
	}
	in := &inputs{reader: r, op: op}
	in.addPath(parameters)
	for _, parameter := range parameters {
		in.addParameter(parameter)
	}
	if problem := in.addBody(node, parameters); problem != nil {
		return "", problem
	}
	return r.inputSchema(in.arguments, in.others), nil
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
	return strings.ToLower(document.Clip(parameter.Get("in").Text(), len(inForm)))
}

// add names an argument after its input, with its place in front if that name is taken.
func (in *inputs) add(p property, to input) {
	to.name, to.required = p.name, p.required
	for in.spend(len(p.name)+entryWork) && in.op.names[p.name] {
		p.name = to.place + "_" + p.name
	}
	to.argument, in.op.names[p.name] = p.name, true
	if p.required && to.place == inBody && in.op.optionalBody {
		p.required, p.note = false, "Required, unless the whole request body is left out."
	}
	if to.preset = presetKey(p, to); to.preset == nil {
		in.arguments = append(in.arguments, p)
	}
	in.op.inputs = append(in.op.inputs, to)
}

// allowOthers sends the arguments that the operation does not name as members of s, if s says that it may have them.
func (in *inputs) allowOthers(s schema.Object, to input) {
	if others := othersOf(s); others != nil {
		to.argument, to.whole = "additionalProperties", true
		in.others, in.op.extra = others, &to
	}
}

// minKeyBytes tells a key from the default of a parameter such as sortKey.
const minKeyBytes = 16

// presetKey returns the credential that a private document gives as a parameter's default, or nil.
// It must stay out of the schema, which models, subscribers and read-only keys see.
func presetKey(p property, to input) []byte {
	if to.place != inQuery && to.place != inHeader && to.place != inCookie || !redact.IsKeyName(to.name) {
		return nil
	}
	if value := cmp.Or(textOf(p.schema, "const"), textOf(p.schema, "default")); len(value) >= minKeyBytes {
		return rawjson.AppendString(nil, value)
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
			parameter := declared[strings.ToLower(name)]
			p := in.describeParameter(parameter)
			p.name, p.required = name, true
			in.add(p, input{place: inPath, style: in.styleOf(parameter, inPath)})
		}
	}
}

func (r *reader) describeParameter(parameter *document.Node) property {
	holder := parameter
	for _, media := range parameter.Get("content").Members() {
		holder = media
		break
	}
	s := r.schemaAt(cmp.Or(holder.Get("schema"), parameter)) // Swagger 2 has the keywords on the parameter
	return property{name: parameter.Get("name").Text(), required: parameter.Get("required").True(), schema: r.explainedBy(s, holder, parameter)}
}

func (in *inputs) addParameter(parameter *document.Node) {
	p, place := in.describeParameter(parameter), placeOf(parameter)
	to := input{place: place, style: in.styleOf(parameter, place)}
	switch {
	case place == inHeader && in.mayBeSet(p.name), place == inCookie && !in.op.cookies.Has(p.name):
		in.add(p, to)
	case place == inQuery:
		fields := []property{p}
		// An object whose members each go into the query, such as Spring's Pageable, is as good as flat.
		if members := in.properties(p.schema); len(members) > 0 && to.style.layout == exploded {
			for i := range members {
				members[i].required = members[i].required && p.required
			}
			fields, to.style.layout = members, dotted
			in.allowOthers(p.schema, to)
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
	taken := slices.Concat(ownHeaders, slices.Collect(maps.Keys(in.server.GetHeaders())))
	if key := in.server.GetAuth().GetApiKey(); key != nil {
		taken = append(taken, cmp.Or(key.GetHeader(), in.op.key.Header, source.DefaultKeyHeader))
	}
	if in.server.GetForwardIdentity() {
		taken = append(taken, "X-User-Id", "X-User-Email", "X-Endpoint-Id")
	}
	return in.spend(len(taken)*keywordWork) && httpguts.ValidHeaderFieldName(header) && !containsFold(taken, header)
}
