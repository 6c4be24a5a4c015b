package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/openapi/document"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/httpcall"
	"queqiao/services/toolrunner/source"
)

const (
	// maxOperations is the most tools that any server may have.
	maxOperations = 10_000
	// maxWork bounds, in bytes written and keywords read, what references can make of a small document.
	// It is a few seconds of work, and far above what a real document of 1,000 operations takes.
	maxWork = 256 << 20
	// maxToolBytes, for all tools together, fits in one report to the registry.
	maxToolBytes = 24 << 20
	// maxNameRunes is several times the longest name that a generator makes.
	maxNameRunes = 500
	// maxDescriptionRunes keeps one operation from filling a voice model's whole list.
	maxDescriptionRunes = 1000
)

var (
	notOpenAPI = fault("not_openapi",
		`This is not an OpenAPI document: it has no "openapi" or "swagger" version at its top.`,
		`这不是 OpenAPI 文档：顶层没有 "openapi" 或 "swagger" 版本号。`)
	unknownVersion = fault("unknown_version", "Only Swagger 2 and OpenAPI 3 are read.", "只支持 Swagger 2 和 OpenAPI 3。")
	noOperations   = fault("no_operations", `There is no operation under "paths".`, `"paths" 下没有任何操作。`)
	wantObject     = fault("wrong_type", "%q must be an object.", "%q 必须是对象。")
	tooMany        = fault("too_many_operations", "There are more operations than the limit of %d.", "操作数量超过 %d 个的上限。")
	tooComplex     = fault("too_complex", "Its references expand to more than can be read.", "其中的引用展开后过于庞大，无法读取。")
)

// methods leaves out HEAD, OPTIONS and TRACE, whose replies tell a model nothing.
var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// A catalog is what calls need of one reading of the document.
type catalog struct {
	clients    map[source.KeyPlace]*source.Client // by where an operation takes its key
	operations map[string]*operation
}

func (c *catalog) fits(name string, arguments httprequest.Arguments) bool {
	op := c.operations[name]
	return op != nil && (op.extra != nil || arguments.Only(op.names) == nil)
}

// A reader makes a catalog of a document.
type reader struct {
	*document.Set
	schemas
	server  *v1.Server
	address *url.URL // of the document; nil if it was uploaded
	work    int
	written int // bytes of tools
}

// spend counts work, and reports whether any is left. Once none is, readers return early with
// nonsense, and the document is refused.
func (r *reader) spend(work int) bool {
	r.work += keywordWork + work
	return r.work <= maxWork && r.written <= maxToolBytes
}

// A found is an operation with its tool, which is named once all are known.
type found struct {
	op   *operation
	tool *v1.Tool
}

func readCatalog(server *v1.Server, client *source.Client, documents *document.Set, address *url.URL) (*catalog, []*v1.Tool, error) {
	r := &reader{Set: documents, server: server, address: address, schemas: newSchemas()}
	root := r.Root()
	version := cmp.Or(root.Get("openapi"), root.Get("swagger"))
	switch major, _, _ := strings.Cut(version.Text(), "."); {
	case version == nil:
		return nil, nil, notOpenAPI.New()
	case major != "2" && major != "3":
		return nil, nil, version.Place(unknownVersion.New())
	}
	all, problem := r.readPaths(root)
	if err := r.Err(); err != nil {
		return nil, nil, err
	}
	if problem != nil {
		return nil, nil, problem
	}
	usable := slices.IndexFunc(all, func(f found) bool { return f.op.problem == nil })
	if usable < 0 {
		return nil, nil, all[0].op.problem
	}
	base := cmp.Or(r.baseOf(root), all[usable].op.base)
	r.maskBases(client.Masker, all)
	client, err := r.authorize(client, base)
	if err != nil {
		return nil, nil, err
	}
	c := &catalog{clients: map[source.KeyPlace]*source.Client{{}: client}, operations: nameTools(all)}
	tools := make([]*v1.Tool, len(all))
	for i, f := range all {
		tools[i] = f.tool
		if c.clients[f.op.key] == nil {
			c.clients[f.op.key] = client.WithKeyAt(server.GetAuth().GetApiKey(), f.op.key)
		}
		for _, in := range f.op.inputs {
			if in.preset != nil {
				client.Masker.AddKey(httprequest.Text(in.preset))
			}
		}
	}
	return c, tools, nil
}

// maxMaskedBases is far above the hosts of a real API, and bounds the work of masking.
const maxMaskedBases = 64

// maskBases tells masker where the document and the operations say that the API is, since descriptions repeat that.
func (r *reader) maskBases(masker *redact.Masker, all []found) {
	bases := r.Bases(r.spend, r.Root())
	for _, f := range all {
		bases = append(bases, f.op.base)
	}
	seen := map[string]bool{}
	for _, base := range bases {
		if base != nil && len(seen) < maxMaskedBases && !seen[base.String()] {
			seen[base.String()] = true
			masker.AddURL(base.String())
		}
	}
}

func (r *reader) readPaths(root *document.Node) ([]found, *cause.Error) {
	var all []found
	for path, given := range root.Get("paths").Members() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, problem := r.Resolve(given)
		if problem != nil {
			return nil, problem
		}
		if !item.Is(document.Object) && !item.Is(document.Null) {
			return nil, item.Place(wantObject.New(path))
		}
		for key, node := range item.Members() {
			if !r.spend(len(key)) {
				break
			}
			if method := strings.ToUpper(key); slices.Contains(methods, method) {
				all = append(all, r.readOperation(method, path, item, node))
			}
			if len(all) > maxOperations {
				return nil, given.Place(tooMany.New(maxOperations))
			}
		}
		if !r.spend(0) {
			return nil, given.Place(tooComplex.New())
		}
	}
	if len(all) == 0 {
		return nil, cmp.Or(root.Get("paths"), root).Place(noOperations.New())
	}
	return all, nil
}

func (r *reader) readOperation(method, path string, item, given *document.Node) found {
	op := &operation{method: method, path: path}
	tool := &v1.Tool{Annotations: httprequest.Annotations(method), OptIn: method != http.MethodGet}
	node, problem := r.Resolve(given)
	if problem == nil && !node.Is(document.Object) {
		problem = node.Place(wantObject.New(strings.ToLower(method)))
	}
	if problem == nil {
		tool.Name, tool.Description = document.Clip(node.Get("operationId").Text(), maxNameRunes), describe(method, path, node)
		tool.InputSchema, problem = r.readInputs(op, item, node)
	}
	if op.problem = problem; problem != nil {
		httpcall.MarkBroken(tool, problem)
	}
	r.written += len(path) + len(tool.Description) + len(tool.InputSchema)
	return found{op, tool}
}

func describe(method, path string, node *document.Node) string {
	summary := document.Clip(node.Get("summary").Text(), maxDescriptionRunes)
	text := document.Clip(node.Get("description").Text(), maxDescriptionRunes)
	if !strings.HasPrefix(text, summary) {
		text = strings.TrimSpace(summary + "\n" + text)
	}
	text = cmp.Or(text, method+" "+path)
	if node.Get("deprecated").True() {
		text = "Deprecated. " + text
	}
	return document.Clip(text, maxDescriptionRunes)
}

var notInName = regexp.MustCompile(`[^\pL\pN]+`)

// nameTools names by method and path each operation whose id is missing or shared. No one of those
// that share an id keeps it, so a name never moves to another operation when the order changes.
func nameTools(all []found) map[string]*operation {
	uses := map[string]int{}
	for _, f := range all {
		uses[f.tool.Name]++
	}
	operations := make(map[string]*operation, len(all))
	var unnamed []found
	for _, f := range all {
		if name := f.tool.Name; name != "" && uses[name] == 1 {
			operations[name] = f.op
		} else {
			unnamed = append(unnamed, f)
		}
	}
	slices.SortStableFunc(unnamed, func(a, b found) int { return strings.Compare(a.op.path, b.op.path) })
	for _, f := range unnamed {
		words := notInName.ReplaceAllString(strings.ToLower(f.op.method)+" "+strings.ReplaceAll(f.op.path, "{", " by "), "_")
		name := strings.TrimSuffix(words, "_")
		for f.tool.Name = name; operations[f.tool.Name] != nil; uses[name]++ {
			f.tool.Name = fmt.Sprintf("%s_%d", name, max(uses[name], 1)+1)
		}
		operations[f.tool.Name] = f.op
	}
	return operations
}
