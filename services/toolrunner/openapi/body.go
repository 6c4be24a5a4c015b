package openapi

import (
	"cmp"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/openapi/document"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

var needsFile = fault("needs_file", "It takes a file, which a model cannot send.", "它需要上传文件，而模型无法发送文件。")

// An encoding is how a body is written. Of those that an operation takes, the lowest is used.
type encoding int

const (
	noBody encoding = iota
	jsonBody
	formBody
	multipartBody
	textBody
	binaryBody
)

func encodingOf(contentType string) encoding {
	switch mediaType := httprequest.MediaType(contentType); {
	case strings.HasSuffix(mediaType, "json") || mediaType == "*/*":
		return jsonBody
	case mediaType == httprequest.FormType:
		return formBody
	case mediaType == httprequest.MultipartType:
		return multipartBody
	case strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "xml") || strings.HasSuffix(mediaType, "yaml"):
		return textBody
	}
	return binaryBody
}

// chooseType returns the best of the content types that an operation takes. schemaFor gives each one's schema.
func (r *reader) chooseType(offered []string, schemaFor func(contentType string) *document.Node) string {
	find := func(mediaType string) int {
		return slices.IndexFunc(offered, func(offer string) bool { return httprequest.MediaType(offer) == mediaType })
	}
	// A merge patch is an object of the new values, and a JSON patch is a list of steps.
	if merge, steps := find("application/merge-patch+json"), find("application/json-patch+json"); merge >= 0 && steps >= 0 {
		if isArray(r.schemaAt(schemaFor(offered[merge]))) {
			return offered[steps]
		}
		return offered[merge]
	}
	if len(offered) == 0 || slices.Contains(offered, httprequest.JSONType) {
		return httprequest.JSONType
	}
	return slices.MinFunc(offered, func(a, b string) int { return cmp.Compare(encodingOf(a), encodingOf(b)) })
}

func (op *operation) sendAs(contentType string) {
	op.encoding, op.contentType = encodingOf(contentType), contentType
	if strings.Contains(contentType, "*") {
		op.contentType = map[encoding]string{jsonBody: httprequest.JSONType, textBody: "text/plain"}[op.encoding]
	}
}

func (in *inputs) addBody(node *document.Node, parameters []*document.Node) *cause.Error {
	body, problem := in.Resolve(node.Get("requestBody"))
	content := body.Get("content")
	switch {
	case problem != nil:
		return problem
	case content.Len() == 0:
		return in.addSwaggerBody(node, parameters)
	}
	var offered []string
	for contentType := range content.Members() {
		if in.spend(len(contentType)*keywordWork + entryWork) {
			offered = append(offered, contentType)
		}
	}
	chosen := in.chooseType(offered, func(contentType string) *document.Node { return content.Get(contentType).Get("schema") })
	in.op.sendAs(chosen)
	return in.addContent(body, content.Get(chosen))
}

// addSwaggerBody reads Swagger 2's body, which is among the parameters.
func (in *inputs) addSwaggerBody(node *document.Node, parameters []*document.Node) *cause.Error {
	var offered []string
	for _, contentType := range cmp.Or(node.Get("consumes"), in.Root().Get("consumes")).Elements() {
		if in.spend(len(contentType.Text())*keywordWork + entryWork) {
			offered = append(offered, contentType.Text())
		}
	}
	formType := httprequest.FormType
	if slices.Contains(offered, httprequest.MultipartType) && !slices.Contains(offered, formType) {
		formType = httprequest.MultipartType
	}
	for _, parameter := range parameters {
		switch placeOf(parameter) {
		case inBody:
			in.op.sendAs(in.chooseType(offered, func(string) *document.Node { return parameter.Get("schema") }))
			return in.addContent(parameter, parameter)
		case inForm:
			in.op.sendAs(formType)
			if !in.addField(in.describeParameter(parameter), parameter) {
				return parameter.Place(needsFile.New())
			}
		}
	}
	return nil
}

// addContent makes an argument of each member of an object, and one named "body" of anything else.
func (in *inputs) addContent(body, media *document.Node) *cause.Error {
	if _, problem := in.Resolve(media.Get("schema")); problem != nil {
		return problem
	}
	s, op, required := in.schemaAt(media.Get("schema")), in.op, body.Get("required")
	whole := property{name: "body", required: required.True()}
	to := input{place: inBody, style: style{layout: plainForm}, whole: true}
	members := in.properties(s)
	// Some generators never say that a body is required, though their servers refuse a request with none.
	// So where the document is silent and an empty object is valid, one is sent.
	op.optionalBody = !required.True() && (required != nil || slices.ContainsFunc(members, func(p property) bool { return p.required }))
	switch {
	case op.encoding == binaryBody || in.isFile(s) && op.encoding != textBody:
		return body.Place(needsFile.New())
	case op.encoding == textBody:
		s, whole.note = nil, "The text to send, as "+op.contentType+"."
	case len(members) > 0 && (op.encoding != jsonBody || !in.variesInShape(s)):
		for _, member := range members {
			if !in.addField(member, media.Get("encoding").Get(member.name)) {
				return body.Place(needsFile.New())
			}
		}
		in.allowOthers(s, to)
		return nil
	case s.Get("properties") != nil && string(s.Get("additionalProperties")) == "false":
		return nil // an object that holds nothing
	}
	whole.schema, op.optionalBody = in.explainedBy(s, media, body), !whole.required
	in.add(whole, to)
	return nil
}

// variesInShape reports alternatives that do more than say which members are required.
func (r *reader) variesInShape(s schema.Object) bool {
	for choice := range jsonwalk.Elements(s.Get(choices)) {
		if r.flatten(choice).Get("properties") != nil {
			return true
		}
	}
	return false
}

// addField leaves out a file, and reports whether the operation can do without it.
func (in *inputs) addField(field property, encoding *document.Node) bool {
	if in.op.encoding != jsonBody && in.isFile(field.schema) {
		return !field.required
	}
	in.add(field, input{place: inBody, style: in.styleOf(encoding, inBody)})
	return true
}
