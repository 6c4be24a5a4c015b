package tryit

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	shaping "queqiao/pkg/invoke/result"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonpick"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const (
	// maxFields is as long a list as anyone reads, and maxFieldDepth where the rest of a value becomes one field.
	maxFields, maxFieldDepth = 200, 8
	// itemsRead of a list are looked through for fields.
	itemsRead = 50
)

// A fieldChoice is the fields of a result, and where to post those that are ticked.
type fieldChoice struct {
	action string
	fields []field
}

// A field is a path to the same value in each item of its lists, and the first such value.
type field struct {
	path, example string
	kept          bool
}

// shapedBy returns the binding that the tried tool is shaped in, which may be nil, and its name on the server.
func shapedBy(ctx context.Context, r *web.Request) (*v1.Binding, string, error) {
	name := r.Form.Exact("tool")
	if id := r.Query("group"); id != "" {
		group, err := r.API.Groups.GetGroup(ctx, &v1.GetGroupRequest{Id: id})
		binding := group.GetBindings()[r.Query("server")]
		if binding != nil {
			binding.GroupId, binding.Managed = id, group.GetManaged()
		}
		return binding, name, err
	}
	if r.Query("endpoint") == "" {
		return nil, "", nil
	}
	w, err := agentview.Load(ctx, r.API, r.Query("endpoint"))
	if err != nil {
		return nil, "", err
	}
	tool := chosenTool(w.Preview.GetTools(), name, "")
	for _, source := range w.Bound {
		if tool.GetName() == name && source.Server.GetId() == tool.GetServerId() {
			source.Binding.Managed = source.Binding.GetManaged() || source.Group.GetManaged()
			return source.Binding, tool.GetServerTool(), nil
		}
	}
	return nil, "", nil
}

// fieldChoiceFor has no fields unless the result is JSON, and its shape can be edited here.
// It gives no error, which would hide the result of a call that has run.
func fieldChoiceFor(ctx context.Context, r *web.Request, called *v1.CallToolResponse) (choice fieldChoice) {
	values := shaping.Values([]byte(called.GetResultJson()))
	if called.GetIsError() || values == nil {
		return choice
	}
	binding, tool, _ := shapedBy(ctx, r)
	if binding == nil || binding.GetManaged() {
		return choice
	}
	choice.action = ui.Href("/try/keep", "endpoint", r.Query("endpoint"), "server", r.Query("server"), "group", r.Query("group"))
	// The paths in force come first, since one that was written by hand matches no field.
	for _, path := range binding.GetShapes()[tool].GetKeep() {
		choice.fields = append(choice.fields, field{path: path, kept: true})
	}
	for _, value := range values[:min(len(values), itemsRead)] {
		choice.add("$", value, maxFieldDepth)
	}
	return choice
}

var plainKey = regexp.MustCompile(`^[\pL_][\pL0-9_]*$`)

func (c *fieldChoice) add(path string, value []byte, depth int) {
	if len(c.fields) >= maxFields || len(path) > jsonpick.MaxPathBytes {
		return
	}
	children := 0
	for key, member := range jsonwalk.Members(value) {
		if depth == 0 {
			break
		}
		step := "." + string(key)
		if children++; !plainKey.Match(key) {
			step = "[" + string(rawjson.AppendString(nil, key)) + "]"
		}
		c.add(path+step, member, depth-1)
	}
	for item := range jsonwalk.Elements(value) {
		if depth == 0 || children == itemsRead {
			break
		}
		children++
		c.add(path+"[*]", item, depth-1)
	}
	if children > 0 || path == "$" {
		return
	}
	example := fmt.Sprintf("%.60s", value)
	if i := slices.IndexFunc(c.fields, func(f field) bool { return f.path == path }); i >= 0 {
		c.fields[i].example = cmp.Or(c.fields[i].example, example)
	} else {
		c.fields = append(c.fields, field{path: path, example: example})
	}
}

// keepTicked goes to the tool's shape with the ticked fields filled in. That page checks and saves them, with its version and rollout.
func keepTicked(ctx context.Context, r *web.Request) error {
	binding, tool, err := shapedBy(ctx, r)
	if err != nil {
		return err
	}
	if binding == nil {
		return web.NotFound.New()
	}
	ticked := strings.Join(r.Form.List("keep"), "\n") + "\n" // never empty, since to tick none is a choice too
	return r.Redirect(ui.Href(ui.BindingPath(binding)+"/shape", "tool", tool, "ticked", ticked))
}
