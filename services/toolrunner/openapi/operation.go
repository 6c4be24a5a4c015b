package openapi

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/cause"
	"queqiao/pkg/httprequest"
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

// An operation is how to make one tool's request. It holds nothing of the document's tree.
type operation struct {
	method, path    string // as in the document
	base            *url.URL
	template, query string     // the path's parts
	fixed           url.Values // what each query holds, such as a key in the base URL
	inputs          []input
	pathStyles      map[string]pathStyle // of the path arguments that are not sent plain
	names           map[string]bool      // of the arguments
	encoding        encoding
	contentType     string
	problem         *cause.Error // why it cannot be called
}

// An input is where one argument goes.
type input struct {
	argument string
	place    string
	name     string
	style    style
	required bool
	whole    bool   // it is the body, not a member of it
	preset   []byte // the JSON to send for an input that the model does not see, unless a binding pins it
}

func (op *operation) request(ctx context.Context, arguments httprequest.Arguments) (*http.Request, error) {
	if op.problem != nil {
		return nil, op.problem
	}
	if err := arguments.Only(op.names); err != nil {
		return nil, err
	}
	for _, to := range op.inputs {
		if to.preset != nil && !arguments.Given(to.argument) {
			arguments[to.argument] = to.preset
		}
		// Only a member of a JSON body can be sent as null. Anywhere else, null would leave the input out.
		carriesNull := to.place == inBody && op.encoding == jsonBody && !to.whole
		if to.required && (arguments[to.argument] == nil || !carriesNull && !arguments.Given(to.argument)) {
			return nil, httprequest.MissingArgument.New(to.argument)
		}
	}
	path, err := httprequest.Fill(op.template, func(name string) (string, error) {
		if style, ok := op.pathStyles[name]; ok {
			return arguments.StyledSegment(name, style.prefix, style.separator)
		}
		return arguments.Segment(name)
	})
	if err != nil {
		return nil, err
	}
	query, err := op.pairs(inQuery, arguments)
	if err != nil {
		return nil, err
	}
	encoded := encodePairs(query)
	if op.query != "" {
		encoded = append(encoded, op.query)
	}
	body, contentType, err := op.body(arguments)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, op.method, httprequest.Join(op.base, path, encoded), body)
	if err != nil {
		return nil, badURL.New()
	}
	if body != nil {
		req.Header.Set("Content-Type", contentType)
	}
	return req, op.addHeaders(req, arguments)
}

func (op *operation) addHeaders(req *http.Request, arguments httprequest.Arguments) error {
	for _, to := range op.inputs {
		if to.place != inHeader && to.place != inCookie || !arguments.Given(to.argument) {
			continue
		}
		switch value := strings.Join(httprequest.Texts(arguments[to.argument]), ","); {
		case to.place == inCookie:
			req.AddCookie(&http.Cookie{Name: to.name, Value: httprequest.Escape(value)})
		case httpguts.ValidHeaderFieldValue(value):
			req.Header.Set(to.name, value)
		default:
			return httprequest.UnfitArgument.New(to.argument)
		}
	}
	return nil
}

// body returns a nil reader when there is none to send.
func (op *operation) body(arguments httprequest.Arguments) (_ io.Reader, contentType string, _ error) {
	if op.encoding == formBody || op.encoding == multipartBody {
		fields, err := op.pairs(inBody, arguments)
		if err != nil || op.encoding == formBody {
			return strings.NewReader(strings.Join(encodePairs(fields), "&")), op.contentType, err
		}
		var encoded bytes.Buffer
		form := multipart.NewWriter(&encoded)
		for _, field := range fields {
			_ = form.WriteField(field.name, strings.Join(field.values, string(field.separator))) // a buffer never fails
		}
		_ = form.Close()
		return &encoded, form.FormDataContentType(), nil
	}
	object := []byte{'{'}
	for _, to := range op.inputs {
		switch value := arguments[to.argument]; {
		case to.place != inBody:
		case to.whole && !arguments.Given(to.argument):
			return nil, "", nil
		case to.whole && op.encoding == textBody:
			return strings.NewReader(httprequest.Text(value)), op.contentType, nil
		case to.whole:
			return bytes.NewReader(value), op.contentType, nil
		case to.required || arguments.Given(to.argument): // a model's null means "leave it", but a PATCH would clear the field
			object = append(appendKey(object, to.name), value...)
		}
	}
	if op.encoding == noBody || op.method == http.MethodGet && len(object) == 1 {
		return nil, "", nil
	}
	return bytes.NewReader(append(object, '}')), op.contentType, nil
}

// A pathStyle is what goes before a path argument, and between a list's elements.
type pathStyle struct{ prefix, separator string }
