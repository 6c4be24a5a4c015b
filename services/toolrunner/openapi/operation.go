package openapi

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/cause"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/arguments"
	"queqiao/services/toolrunner/source"
)

// Where an input goes, as documents spell it.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
	inCookie = "cookie"
	inBody   = "body"
	inForm   = "formdata"
)

// maxKeyBytes bounds a name that a model makes, because it is repeated for each element under it.
const maxKeyBytes = 200

// An operation is how to make one tool's request. It holds nothing of the document's tree.
type operation struct {
	method, path    string // as in the document
	base            *url.URL
	template, query string // the path's parts
	key             source.KeyPlace
	// fixed and cookies are what each request holds already, such as a key in the base URL.
	fixed, cookies url.Values

	inputs []input
	names  map[string]bool // of the arguments
	extra  *input          // where other arguments go, if the document allows any

	encoding     encoding
	contentType  string
	optionalBody bool // it is left out when no argument goes into it

	problem *cause.Error // why it cannot be called
}

// An input is where one argument goes.
type input struct {
	argument string
	place    string
	name     string
	style    style
	required bool
	whole    bool   // it has no name of its own: it is the body, or holds the extra arguments
	preset   []byte // the JSON to send for an input that the model does not see, unless a binding pins it
}

// A draft is one call's request, while it is being made.
type draft struct {
	*operation
	arguments httprequest.Arguments
	extras    []byte // an object of the arguments that go to operation.extra, or nil
	omitBody  bool
}

func (op *operation) request(ctx context.Context, given httprequest.Arguments) (*http.Request, error) {
	d := &draft{operation: op, arguments: given}
	if err := d.check(); err != nil {
		return nil, err
	}
	path, err := httprequest.Fill(op.template, d.segment)
	if err != nil {
		return nil, err
	}
	query, err := d.fields(inQuery)
	if err != nil {
		return nil, err
	}
	pairs := httprequest.Pairs(query)
	if op.query != "" {
		pairs = append(pairs, op.query)
	}
	body, contentType, err := d.body()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, op.method, httprequest.Join(op.base, path, pairs), body)
	if err != nil {
		return nil, badURL.New()
	}
	if body != nil {
		req.Header.Set("Content-Type", contentType)
	}
	return req, cmp.Or(d.addHeaders(req), d.addCookies(req))
}

// check refuses arguments that are unknown or missing, and settles whether there is a body.
func (d *draft) check() error {
	if d.problem != nil {
		return d.problem
	}
	if err := d.gatherExtras(); err != nil {
		return err
	}
	filled := d.extras != nil && d.extra.place == inBody ||
		slices.ContainsFunc(d.inputs, func(to input) bool { return to.place == inBody && d.arguments.Given(to.argument) })
	d.omitBody = d.encoding == noBody || !filled && d.optionalBody
	for _, to := range d.inputs {
		if to.preset != nil && !d.arguments.Given(to.argument) {
			d.arguments[to.argument] = to.preset
		}
		if !to.required || to.place == inBody && d.omitBody {
			continue
		}
		// Only a member of a JSON body can be sent as null. Anywhere else, null would leave the input out.
		carriesNull := to.place == inBody && d.encoding == jsonBody && !to.whole
		if d.arguments[to.argument] == nil || !carriesNull && !d.arguments.Given(to.argument) {
			return httprequest.MissingArgument.New(to.argument)
		}
	}
	d.omitBody = d.omitBody || !filled && d.method == http.MethodGet
	return nil
}

func (d *draft) gatherExtras() error {
	if err := d.arguments.Only(d.names); err == nil || d.extra == nil {
		return err
	}
	taken, object := d.takenNames("", arguments.Fold), []byte{'{'}
	for _, name := range slices.Sorted(maps.Keys(d.arguments)) {
		if d.names[name] || !d.arguments.Given(name) {
			continue
		}
		if taken[arguments.Fold(name)] {
			return httprequest.UnfitArgument.New(name)
		}
		object = append(appendKey(object, name), d.arguments[name]...)
	}
	d.extras = append(object, '}')
	return nil
}

// takenNames returns the names that a model must not choose for a part of one argument. With
// one of them it could stand in for another input, which may be pinned, or for a key.
func (op *operation) takenNames(argument string, spell func(string) string) map[string]bool {
	taken := map[string]bool{}
	for _, given := range []url.Values{op.fixed, op.cookies} {
		for name := range given {
			taken[spell(name)] = true
		}
	}
	for _, other := range op.inputs {
		if other.argument != argument {
			taken[spell(other.name)] = true
		}
	}
	return taken
}

// fields returns what goes into the query, the cookies or a form.
func (d *draft) fields(place string) ([]httprequest.Field, error) {
	var all []httprequest.Field
	for _, to := range d.inputs {
		if to.place != place || !d.arguments.Given(to.argument) {
			continue
		}
		own, err := d.fieldsOf(to, d.arguments[to.argument])
		if err != nil {
			return nil, err
		}
		all = append(all, own...)
	}
	if d.extras == nil || d.extra.place != place {
		return all, nil
	}
	own, err := d.fieldsOf(*d.extra, d.extras)
	return append(all, own...), err
}

func (op *operation) fieldsOf(to input, value []byte) ([]httprequest.Field, error) {
	makesNames := to.whole || to.style.layout == exploded || to.style.layout == dotted || to.style.layout == bracketed
	if makesNames && longestKey(value, 0) > maxKeyBytes {
		return nil, httprequest.UnfitArgument.New(to.argument)
	}
	var fields []httprequest.Field
	if to.whole && value[0] == '{' {
		fields = to.style.memberFields(value)
	} else {
		fields = to.style.fields(to.name, value)
	}
	// An empty list makes no field, and "delete these" without its list may mean "delete all".
	if to.required && len(fields) == 0 {
		return nil, httprequest.MissingArgument.New(to.argument)
	}
	if !makesNames || value[0] != '{' {
		return fields, nil
	}
	// Under its own name an argument can clash only exactly: address[city] is not address_city.
	spell, ownNames := strings.ToLower, to.whole || to.style.layout == exploded
	if ownNames {
		spell = arguments.Fold
	}
	taken := op.takenNames(to.argument, spell)
	for _, field := range fields {
		first := field.Name[:strings.IndexAny(field.Name+".", ".[")]
		if taken[spell(field.Name)] || ownNames && taken[spell(first)] {
			return nil, httprequest.UnfitArgument.New(to.argument)
		}
	}
	return fields, nil
}

// longestKey returns the length of the longest run of keys that leads into value.
func longestKey(value []byte, depth int) int {
	longest := 0
	if depth > maxFieldDepth {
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

func (d *draft) segment(name string) (string, error) {
	// Each placeholder has an input, and they come first.
	to := d.inputs[slices.IndexFunc(d.inputs, func(to input) bool { return to.argument == name })]
	value := d.arguments[name]
	if to.style.prefix != ";" {
		return d.arguments.CheckSegment(name, to.style.prefix+to.style.text(value, httprequest.Escape))
	}
	fields, err := d.fieldsOf(to, value)
	if err != nil {
		return "", err
	}
	return d.arguments.CheckSegment(name, ";"+strings.Join(httprequest.Pairs(fields), ";"))
}

func (d *draft) addHeaders(req *http.Request) error {
	for _, to := range d.inputs {
		if to.place != inHeader || !d.arguments.Given(to.argument) {
			continue
		}
		value := to.style.text(d.arguments[to.argument], strings.Clone)
		if !httpguts.ValidHeaderFieldValue(value) {
			return httprequest.UnfitArgument.New(to.argument)
		}
		req.Header.Set(to.name, value)
	}
	return nil
}

// addCookies writes the header itself, because net/http would put quotes around a list.
func (d *draft) addCookies(req *http.Request) error {
	fields, err := d.fields(inCookie)
	if len(fields) == 0 {
		return err
	}
	cookies := make([]string, len(fields))
	for i, field := range fields {
		if !httpguts.ValidHeaderFieldName(field.Name) { // a cookie's name has the same rule
			field.Name = httprequest.Escape(field.Name)
		}
		cookies[i] = field.Name + "=" + field.Value()
	}
	req.Header.Set("Cookie", strings.Join(cookies, "; "))
	return nil
}

// body returns a nil reader when there is none to send.
func (d *draft) body() (body io.Reader, contentType string, err error) {
	if d.omitBody {
		return nil, "", nil
	}
	if d.encoding == formBody || d.encoding == multipartBody {
		fields, err := d.fields(inBody)
		body, contentType = httprequest.Form(d.contentType, fields)
		return body, contentType, err
	}
	object := []byte{'{'}
	for _, to := range d.inputs {
		switch value := d.arguments[to.argument]; {
		case to.place != inBody:
		case to.whole && d.encoding == textBody:
			return strings.NewReader(httprequest.Text(value)), d.contentType, nil
		case to.whole:
			return bytes.NewReader(value), d.contentType, nil
		case to.required || d.arguments.Given(to.argument): // a model's null means "leave it", but a PATCH would clear the field
			object = append(appendKey(object, to.name), value...)
		}
	}
	if d.extras != nil && d.extra.place == inBody {
		object = append(appendComma(object), d.extras[1:len(d.extras)-1]...)
	}
	return bytes.NewReader(append(object, '}')), d.contentType, nil
}
