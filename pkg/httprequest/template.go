package httprequest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson/jsonwalk"
)

// maxFilledBytes lets the largest call's arguments land in a few places each, but not in thousands.
const maxFilledBytes = 4 << 20

var tooMuchFilled = &cause.Kind{
	Code: "request_too_large",
	EN:   "The request would be larger than the limit of %d MiB. Call again with shorter arguments.",
	ZH:   "请求将超过 %d MiB 的上限，请缩短参数后重试。",
}

// Request fills the template in, for the API at base. Its error is a cause.
func (t *Template) Request(ctx context.Context, base *url.URL, arguments Arguments) (*http.Request, error) {
	if t.Problem != nil {
		return nil, t.Problem
	}
	if err := arguments.Only(t.arguments); err != nil {
		return nil, err
	}
	for name, value := range t.defaults {
		if !arguments.Given(name) {
			arguments[name] = value
		}
	}
	// Left out of the query or the body, it could widen a search, or a deletion.
	for _, name := range t.required {
		if !arguments.Given(name) {
			return nil, MissingArgument.New(name)
		}
	}
	if err := t.checkSize(arguments); err != nil {
		return nil, err
	}
	path, err := Fill(t.path, arguments.Segment)
	if err != nil {
		return nil, err
	}
	body, contentType, err := t.fillBody(arguments)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, t.Method, Join(base, path, t.fillQuery(arguments)), body)
	if err != nil {
		return nil, inTool.New(t.Definition.GetName(), badPath.New())
	}
	if body != nil {
		req.Header.Set("Content-Type", contentType)
	}
	return req, nil
}

// fillBody returns a nil reader when there is none to send.
func (t *Template) fillBody(arguments Arguments) (body io.Reader, contentType string, err error) {
	if t.body == nil {
		return nil, "", nil
	}
	encoded, err := t.body.append(nil, arguments)
	if err != nil || t.form == "" {
		return bytes.NewReader(encoded), JSONType, err
	}
	var fields []Field
	for name, value := range jsonwalk.Members(encoded) {
		if string(value) != "null" {
			fields = append(fields, FormFields(string(name), value)...)
		}
	}
	body, contentType = Form(t.form, fields)
	return body, contentType, nil
}

func (t *Template) checkSize(arguments Arguments) error {
	size := 0
	for _, name := range t.used {
		size += len(arguments[name])
	}
	if size > maxFilledBytes {
		return tooMuchFilled.New(maxFilledBytes >> 20)
	}
	return nil
}

// fillQuery leaves out each pair whose argument was not given.
func (t *Template) fillQuery(arguments Arguments) []string {
	var pairs []string
	for _, template := range t.query {
		pair, err := Fill(template, func(name string) (string, error) {
			if !arguments.Given(name) {
				return "", MissingArgument.New(name)
			}
			return Escape(strings.Join(Texts(arguments[name]), ",")), nil
		})
		if err == nil {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
