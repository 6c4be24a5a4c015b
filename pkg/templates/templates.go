// Package templates holds the ready-made servers, which ask only for what differs between users.
// The config file and the API both build them from here.
package templates

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	unknownTemplate = &cause.Kind{
		Code: "unknown_template", Status: codes.NotFound,
		EN: "There is no such template. The templates are: %s.",
		ZH: "没有这个模板，可用的模板有：%s。",
	}
	unknownField = &cause.Kind{
		Code: "unknown_template_field", Status: codes.InvalidArgument,
		EN: "The template has no field %q.",
		ZH: "该模板没有 %q 这一项。",
	}
	missingField = &cause.Kind{
		Code: "missing_template_field", Status: codes.InvalidArgument,
		EN: "The template needs %q.",
		ZH: "该模板需要填写 %q。",
	}
	badURL = &cause.Kind{
		Code: "bad_template_url", Status: codes.InvalidArgument,
		EN: "%q must be a URL that starts with http:// or https://.",
		ZH: "%q 必须是以 http:// 或 https:// 开头的地址。",
	}
)

// urlField is the key under which any template asks for its server's address.
const urlField = "url"

// A Template is a form, and the server that its answers make.
type Template struct {
	form  *v1.Template
	build func(values map[string]string) *v1.Server
}

// All returns the templates in the order in which to offer them.
func All() []Template {
	return []Template{homeAssistant(), memory(), filesystem(), modelScope(), baiduMaps(), tavily(), gitHub(), godot(), actionServer()}
}

// Get returns the template with this id.
func Get(id string) (Template, error) {
	var ids []string
	for _, template := range All() {
		if strings.EqualFold(template.form.Id, id) {
			return template, nil
		}
		ids = append(ids, template.form.Id)
	}
	return Template{}, unknownTemplate.New(strings.Join(ids, ", ")).On("template_id")
}

// Form describes the template and what it asks for.
func (t Template) Form() *v1.Template { return proto.CloneOf(t.form) }

// RunsCommand reports whether its server is a command, which only admins may add.
func (t Template) RunsCommand() bool { return t.build(nil).GetStdio() != nil }

// Build returns the server for values, which are by field key. It is named after the template.
func (t Template) Build(values map[string]string) (*v1.Server, error) {
	filled := map[string]string{}
	for _, field := range t.form.Fields {
		filled[field.Key] = cmp.Or(strings.TrimSpace(values[field.Key]), field.DefaultValue)
		if filled[field.Key] == "" && field.Required {
			return nil, missingField.New(field.Key).On("values." + field.Key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if _, known := filled[key]; !known {
			return nil, unknownField.New(key).On("values")
		}
	}
	if address, asked := filled[urlField]; asked && !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
		return nil, badURL.New(urlField).On("values." + urlField)
	}
	server := t.build(filled)
	server.Name, server.Description = t.form.Name, t.form.Description
	return server, nil
}
