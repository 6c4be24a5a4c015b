package httprequest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonpick"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

var (
	inTool    = definitionFault("Tool %q: %s", "工具 %q：%s")
	noName    = definitionFault("It needs a name.", "需要一个名称。")
	sameName  = definitionFault("Another tool has the same name.", "已有同名的工具。")
	badMethod = definitionFault("Its method must be GET, POST, PUT, PATCH or DELETE.", "方法必须是 GET、POST、PUT、PATCH 或 DELETE。")
	badPath   = definitionFault(
		`Its path must follow the server's URL, as in "/lights/{id}?on={on}", with no argument in a query's name.`,
		`路径应接在服务地址之后，如 "/lights/{id}?on={on}"，且查询参数的名称中不能使用参数。`)
	badSchema = definitionFault("Its input schema must be a JSON object.", "输入模式必须是 JSON 对象。")
	badBody   = definitionFault(
		`Its body must be JSON, nested at most %d deep. Put each argument in quotes, as in {"level": "{level}"}; it keeps its type. `+
			`To send a form, give the server a Content-Type header that says so.`,
		`请求体必须是 JSON，嵌套不超过 %d 层。参数要写在引号里，如 {"level": "{level}"}，其类型会保持不变。`+
			`如需发送表单，请为该服务设置相应的 Content-Type 请求头。`)
	badForm = definitionFault(
		`The server's Content-Type is a form, so its body must be fields, as in {"level": "{level}"} or level={level}&room={room}.`,
		`该服务的 Content-Type 是表单，因此请求体必须由字段组成，如 {"level": "{level}"} 或 level={level}&room={room}。`)
	badCondition = definitionFault(
		`Its success path must name a flag, as in "ok", or a value that one must equal, as in "code=0".`,
		`成功标志必须是一个字段，如 "ok"，或字段应等于的值，如 "code=0"。`)
	undeclared = definitionFault("Its path uses {%s}, which its input schema lacks.", "路径用到了 {%s}，但输入模式中没有它。")
	unused     = definitionFault("Neither its path nor its body uses {%s}.", "路径和请求体都没有用到 {%s}。")
)

func definitionFault(en, zh string) *cause.Kind {
	return &cause.Kind{Code: "bad_http_tool", Status: codes.InvalidArgument, EN: en, ZH: zh}
}

// A Template is a hand-defined tool, checked and taken apart.
type Template struct {
	Definition *v1.HttpTool
	Method     string
	// Schema is the definition's, or else one made from its placeholders.
	Schema string
	// Problem is why it cannot be called. Its field is one of the definition's, such as "input_schema".
	Problem *cause.Error
	// Each is nil unless the definition has it. SuccessPath is without its comparison.
	ResultPath, SuccessPath, ErrorPath *jsonpick.Path

	path  string
	query []string // NAME=VALUE, or NAME alone
	body  *part    // nil for none
	form  string   // the body's content type, if that is a form

	arguments map[string]bool
	used      []string // an argument's name for each place where it lands
	required  []string // those that need a value other than null
	defaults  Arguments
}

// Templates reads each of a server's definitions, in order. A faulty one has a Problem.
func Templates(server *v1.Server) []*Template {
	form := ""
	for name, value := range server.GetHeaders() {
		if mediaType := MediaType(value); strings.EqualFold(name, "Content-Type") && (mediaType == FormType || mediaType == MultipartType) {
			form = value
		}
	}
	var templates []*Template
	named := map[string]bool{}
	for _, definition := range server.GetHttpTools().GetTools() {
		t := &Template{Definition: definition, form: form, defaults: Arguments{}}
		problem := t.read()
		if named[definition.GetName()] {
			problem = sameName.New().On("name")
		}
		if problem != nil {
			t.Problem = inTool.New(definition.GetName(), problem).On(problem.Cause.GetField())
		}
		named[definition.GetName()], templates = true, append(templates, t)
	}
	return templates
}

// Check returns the first fault in a server's definitions, on a field such as "http_tools.tools[1].path".
// It passes over one that is already stored, so that the server can still be renamed or switched off.
// stored is nil for a new server.
func Check(server, stored *v1.Server) error {
	known := map[string][]*v1.HttpTool{} // by the problem's text
	for _, t := range Templates(stored) {
		if t.Problem != nil {
			known[t.Problem.Error()] = append(known[t.Problem.Error()], t.Definition)
		}
	}
	for i, t := range Templates(server) {
		unchanged := func(was *v1.HttpTool) bool { return proto.Equal(was, t.Definition) }
		if t.Problem != nil && !slices.ContainsFunc(known[t.Problem.Error()], unchanged) {
			return t.Problem.On(fmt.Sprintf("http_tools.tools[%d].%s", i, t.Problem.Cause.GetField()))
		}
	}
	return nil
}

func (t *Template) read() *cause.Error {
	definition := t.Definition
	body, bodyProblem := t.bodyAsJSON()
	if t.Method = strings.ToUpper(definition.GetMethod()); t.Method == "" && len(body) > 0 {
		t.Method = http.MethodPost
	}
	t.Method = cmp.Or(t.Method, http.MethodGet)
	flag, _, _ := strings.Cut(definition.GetSuccessPath(), "=")
	switch {
	case definition.GetName() == "":
		return noName.New().On("name")
	case !slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE"}, t.Method):
		return badMethod.New().On("method")
	case definition.GetSuccessPath() != "" && (strings.TrimSpace(flag) == "" || strings.ContainsAny(flag, "!<>")):
		return badCondition.New().On("success_path")
	}
	if problem := cmp.Or(t.readPath(), t.readSchema(), bodyProblem,
		readReplyPath(&t.ResultPath, definition.GetResultPath(), "result_path"),
		readReplyPath(&t.SuccessPath, strings.TrimSpace(flag), "success_path"),
		readReplyPath(&t.ErrorPath, definition.GetErrorPath(), "error_path")); problem != nil {
		return problem
	}
	used := Placeholders(definition.GetPath())
	for _, name := range used {
		if t.Schema != "" && !t.arguments[name] {
			return undeclared.New(name).On("path")
		}
	}
	if len(body) > 0 {
		// Braces that name no declared argument are text, as in a GraphQL query.
		t.body = parseBody(body, func(name string) bool {
			isArgument := t.Schema == "" || t.arguments[name]
			if isArgument {
				used = append(used, name)
			}
			return isArgument
		})
	}
	t.used = used
	return t.account()
}

func readReplyPath(path **jsonpick.Path, text, field string) (problem *cause.Error) {
	if text == "" {
		return nil
	}
	if *path, problem = jsonpick.ParseDotted(text); problem != nil {
		return problem.On(field)
	}
	return nil
}

func (t *Template) readPath() *cause.Error {
	path, query, _ := strings.Cut(t.Definition.GetPath(), "?")
	fixed := pathPlaceholder.ReplaceAllString(path, "x")
	if _, err := url.PathUnescape(fixed); err != nil || strings.Contains(fixed, "://") || strings.ContainsAny(fixed, "{}") {
		return badPath.New().On("path")
	}
	t.path, t.query = path, strings.FieldsFunc(query, func(char rune) bool { return char == '&' })
	for _, pair := range t.query {
		if name, _, _ := strings.Cut(pair, "="); len(Placeholders(name)) > 0 {
			return badPath.New().On("path")
		}
	}
	return nil
}

// bodyAsJSON returns the body, or nil. A form that is written as it is sent becomes an object of its fields.
func (t *Template) bodyAsJSON() ([]byte, *cause.Error) {
	text := strings.TrimSpace(t.Definition.GetBody())
	switch body := []byte(text); {
	case text == "":
		return nil, nil
	case t.form != "" && text[0] != '{':
	case !rawjson.Valid(body) || jsonwalk.Depth(body) > maxBodyDepth:
		return nil, badBody.New(maxBodyDepth).On("body")
	default:
		return body, nil
	}
	var fields schema.Object
	for pair := range strings.FieldsFuncSeq(text, func(char rune) bool { return char == '&' }) {
		encodedName, encodedValue, hasValue := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(strings.TrimSpace(encodedName))
		value, valueErr := url.QueryUnescape(encodedValue)
		if !hasValue || nameErr != nil || valueErr != nil || strings.ContainsAny(name, `{}"`) || !utf8.ValidString(name+value) {
			return nil, badForm.New().On("body")
		}
		fields = append(fields, schema.Member{Key: name, Value: rawjson.AppendString(nil, value)})
	}
	return fields.Encode(), nil
}

func (t *Template) readSchema() *cause.Error {
	t.Schema, t.arguments = strings.TrimSpace(t.Definition.GetInputSchema()), map[string]bool{}
	if t.Schema != "" && (!rawjson.Valid([]byte(t.Schema)) || t.Schema[0] != '{') {
		return badSchema.New().On("input_schema")
	}
	listed := map[string]bool{}
	for name := range jsonwalk.Elements(jsonwalk.Get([]byte(t.Schema), "required")) {
		listed[string(jsonwalk.Text(name))] = true
	}
	for name, property := range jsonwalk.Members(jsonwalk.Get([]byte(t.Schema), "properties")) {
		t.arguments[string(name)] = true
		if listed[string(name)] && !bytes.Contains(jsonwalk.Get(property, "type"), []byte(`"null"`)) {
			t.required = append(t.required, string(name))
		}
		if value := jsonwalk.Get(property, "default"); value != nil {
			t.defaults[string(name)] = value
		}
	}
	return nil
}

// account checks that each declared argument is used, or else declares those used as required text.
func (t *Template) account() *cause.Error {
	if t.Schema != "" {
		spare := maps.Clone(t.arguments)
		for _, name := range t.used {
			delete(spare, name)
		}
		if len(spare) > 0 {
			return unused.New(slices.Min(slices.Collect(maps.Keys(spare)))).On("input_schema")
		}
		return nil
	}
	var properties, required []string
	for _, name := range t.used {
		if quoted := string(rawjson.AppendString(nil, name)); !t.arguments[name] {
			t.arguments[name], t.required = true, append(t.required, name)
			properties, required = append(properties, quoted+`:{"type":"string"}`), append(required, quoted)
		}
	}
	t.Schema = `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":[` + strings.Join(required, ",") + `]}`
	return nil
}
