// Package httprequest puts a call's arguments into an HTTP request. It also reads the tools that are
// defined by hand, so that they are checked by the same code when they are saved and when they run.
package httprequest

import (
	"net/http"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// The ways in which a model's arguments are refused before anything is sent.
var (
	MissingArgument = &cause.Kind{
		Code: "missing_argument",
		EN:   "The argument %q is required. Call again with it.",
		ZH:   "缺少必填参数 %q，请补上后重试。",
	}
	UnknownArgument = &cause.Kind{
		Code: "unknown_argument",
		EN:   "The tool has no argument %q. Call again without it.",
		ZH:   "该工具没有 %q 这个参数，请去掉后重试。",
	}
	UnfitArgument = &cause.Kind{
		Code: "unfit_argument",
		EN:   "The value of %q cannot be sent, because it would change the request. Call again with a plain value.",
		ZH:   "%q 的值会改变请求本身，无法发送，请改用普通的值。",
	}
)

// Arguments are a call's values by name, each as JSON.
type Arguments map[string][]byte

// ParseCall reads the params of a tools/call.
func ParseCall(params []byte) (tool string, arguments Arguments) {
	arguments = Arguments{}
	if !rawjson.Valid(params) {
		return "", arguments
	}
	for key, value := range jsonwalk.Members(params) {
		switch string(key) {
		case "name":
			tool = string(jsonwalk.Text(value))
		case "arguments":
			for name, argument := range jsonwalk.Members(value) {
				arguments[string(name)] = argument
			}
		}
	}
	return tool, arguments
}

// Given reports whether an argument has a value. Models send null for what they leave out.
func (a Arguments) Given(name string) bool { return a[name] != nil && string(a[name]) != "null" }

// Only refuses an argument that the tool lacks. To drop it could widen a search, or a deletion.
func (a Arguments) Only(known map[string]bool) error {
	var unknown []string
	for name := range a {
		if !known[name] && a.Given(name) {
			unknown = append(unknown, name)
		}
	}
	if unknown != nil {
		return UnknownArgument.New(slices.Min(unknown))
	}
	return nil
}

// Text returns a JSON value as it goes into a URL or a sentence: a string without its quotes.
func Text(value []byte) string {
	if value[0] == '"' {
		return string(jsonwalk.Text(value))
	}
	return string(jsonwalk.AppendCompact(nil, value))
}

// Texts returns the text of each element of a list, or of any other value alone.
func Texts(value []byte) []string {
	if value[0] != '[' {
		return []string{Text(value)}
	}
	var texts []string
	for element := range jsonwalk.Elements(value) {
		texts = append(texts, Text(element))
	}
	return texts
}

// IsNested reports an object, or a list that holds an object or another list.
func IsNested(value []byte) bool {
	return value[0] == '{' || value[0] == '[' && jsonwalk.Depth(value) > 1
}

// Annotations returns the MCP annotations of a tool that sends this method.
func Annotations(method string) string {
	switch strings.ToUpper(method) {
	case http.MethodGet, http.MethodHead:
		return `{"readOnlyHint":true}`
	case http.MethodDelete:
		return `{"destructiveHint":true}`
	}
	return ""
}
