package mcpsource

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/yosida95/uritemplate/v3"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/toolrunner/source"
)

const (
	// resourcePrefix starts the name of each tool that stands for a resource,
	// so that other calls need no listing to be told apart.
	resourcePrefix = "resource_"
	// maxResources of each kind become tools. A server may list a whole disk, and a model cannot choose among more.
	maxResources = 200
	// resourcesTimeout keeps a slow resource list from holding up the tools.
	resourcesTimeout = 10 * time.Second
)

// MissingArgument is the cause when a resource template cannot be filled in.
var MissingArgument = &cause.Kind{
	Code: "resource_argument_missing",
	EN:   "The argument %q is missing. Call the tool again with it.",
	ZH:   "缺少参数 %q，请补上后重新调用。",
}

// A resource is a resource or a resource template.
type resource struct {
	uri      string
	template *uritemplate.Template // nil for a plain resource
}

// listResources returns a tool for each resource and template, and adds each to found.
// A list that fails counts as empty: many servers that declare resources lack one of the two.
func listResources(ctx context.Context, session *Session, caller source.Caller, taken map[string]bool, found map[string]resource) []*v1.Tool {
	ctx, cancel := context.WithTimeout(ctx, resourcesTimeout)
	defer cancel()
	templates, _ := pages(ctx, session, caller, "resources/templates/list", "resourceTemplates", maxResources)
	plain, _ := pages(ctx, session, caller, "resources/list", "resources", maxResources)
	items := slices.Concat(templates, plain)
	uses := map[string]int{}
	for _, item := range items {
		uses[resourceName(item)]++
	}

	var tools []*v1.Tool
	for _, item := range items {
		r, ok := readResource(item)
		name := resourceName(item)
		// Every sharer of a name gets a suffix, so no name passes to another resource when their order changes.
		if uses[name] > 1 || taken[name] {
			name = fmt.Sprintf("%s_%08x", name, crc32.ChecksumIEEE([]byte(r.uri)))
		}
		if !ok || taken[name] {
			continue
		}
		taken[name], found[name] = true, r
		tools = append(tools, &v1.Tool{
			Name: name, Title: text(item, "title"), InputSchema: r.schema(),
			Description: cmp.Or(text(item, "description"), "Reads "+cmp.Or(text(item, "name"), r.uri)+"."),
			Annotations: `{"readOnlyHint":true}`, Resource: true,
		})
	}
	return tools
}

func readResource(item []byte) (resource, bool) {
	if pattern := text(item, "uriTemplate"); pattern != "" {
		template, err := uritemplate.New(pattern)
		return resource{uri: pattern, template: template}, err == nil
	}
	uri := text(item, "uri")
	return resource{uri: uri}, uri != ""
}

func resourceName(item []byte) string {
	name := cmp.Or(text(item, "name"), text(item, "uriTemplate"), text(item, "uri"))
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return fmt.Sprintf("%s%.44s", resourcePrefix, strings.Join(words, "_"))
}

// required returns the variables of a template but those in its query.
func (r resource) required() []string {
	path, _, _ := strings.Cut(r.uri, "{?")
	path, _, _ = strings.Cut(path, "{&")
	template, err := uritemplate.New(path)
	if err != nil {
		return nil
	}
	return template.Varnames()
}

func (r resource) schema() string {
	if r.template == nil {
		return noArguments
	}
	var properties, required []string
	for _, name := range r.template.Varnames() {
		properties = append(properties, string(rawjson.AppendString(nil, name))+`:{"type":"string"}`)
	}
	for _, name := range r.required() {
		required = append(required, string(rawjson.AppendString(nil, name)))
	}
	return `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":[` + strings.Join(required, ",") + `]}`
}

func (r resource) expand(arguments []byte) (string, error) {
	if r.template == nil {
		return r.uri, nil
	}
	// The library garbles text beyond ASCII, so that is escaped here, with a stand-in for "%" that it leaves alone.
	percent := rand.Text()
	values := uritemplate.Values{}
	for name, value := range jsonwalk.Members(arguments) {
		if plain := jsonwalk.Plain(value); plain != "" {
			values.Set(string(name), uritemplate.String(escapeBeyondASCII(plain, percent)))
		}
	}
	for _, name := range r.required() {
		if !values.Get(name).Valid() {
			return "", MissingArgument.New(name)
		}
	}
	uri, err := r.template.Expand(values)
	return strings.ReplaceAll(uri, percent, "%"), err
}

func escapeBeyondASCII(text, percent string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c > unicode.MaxASCII {
			escaped = fmt.Appendf(escaped, "%s%02X", percent, c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// read reads a resource, and returns its contents as a tool's result.
func (s *Source) read(ctx context.Context, c *client, r resource, call mcpconn.Request) ([]byte, error) {
	uri, err := r.expand(jsonwalk.Get(call.Params, "arguments"))
	if err != nil {
		return nil, err
	}
	answer, err := s.complete(ctx, c, call.With("resources/read", append(rawjson.AppendString([]byte(`{"uri":`), uri), '}')))
	if err != nil {
		return nil, err
	}
	var blocks []string
	for part := range jsonwalk.Elements(jsonwalk.Get(answer, "contents")) {
		if body := jsonwalk.Get(part, "text"); body != nil && body[0] == '"' {
			blocks = append(blocks, `{"type":"text","text":`+string(body)+`}`)
		} else if mcpconn.IsObject(part) {
			blocks = append(blocks, `{"type":"resource","resource":`+string(part)+`}`)
		}
	}
	return []byte(`{"content":[` + strings.Join(blocks, ",") + `]}`), nil
}
