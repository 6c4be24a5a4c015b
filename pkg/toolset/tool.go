package toolset

import (
	"cmp"
	"strings"
	"sync"

	"queqiao/pkg/dialrelay"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
)

// A Tool is a server's tool as one endpoint offers it.
type Tool struct {
	Name        string
	Description string
	// Catalog says where calls go. It is nil for a built-in tool.
	Catalog *clusterv1.Catalog
	// Source is the server's own definition.
	Source *v1.Tool
	// Confirm is set when the tool asks first.
	Confirm bool

	listed bool
	shaped bool // its schema differs from the server's
	pins   arguments.Pins
	form   *form
}

// A form is what one schema becomes. Sets that offer a tool unshaped share it.
type form struct {
	inlined []byte
	rule    func() *arguments.Rule // compiled at the first call: most tools are never called
}

func newForm(inlined schema.Object) *form {
	encoded := inlined.Encode()
	return &form{encoded, sync.OnceValue(func() *arguments.Rule { return arguments.Compile(schema.Parse(encoded)) })}
}

func plainForm(source *v1.Tool) *form {
	return newForm(schema.Inline(schema.Root(source.GetInputSchema())))
}

// newTool applies a binding's shape, which may be nil, to a tool that has been given its name.
func newTool(name string, catalog *clusterv1.Catalog, source *v1.Tool, plain *form, shape *v1.ToolShape) *Tool {
	t := &Tool{
		Name: name, Catalog: catalog, Source: source, form: plain,
		Description: cmp.Or(shape.GetDescription(), source.GetDescription(), source.GetTitle()),
		Confirm:     AsksByDefault(source),
	}
	if wanted := cmp.Or(shape.GetName(), source.GetName()); name != wanted {
		t.Description = strings.TrimSpace(t.Description + " (" + wanted + ", from " + catalog.GetServerName() + ")")
	}
	t.Description = cmp.Or(t.Description, name)
	if shape != nil && shape.Confirm != nil {
		t.Confirm = shape.GetConfirm()
	}
	if t.shaped = t.Confirm || len(shape.GetPinned()) > 0; t.shaped {
		input := schema.Parse(plain.inlined)
		// A tool that takes a code comes from another Queqiao, which asks by itself and must get its code back.
		t.Confirm = t.Confirm && input.Properties().Get(ConfirmArgument) == nil
		t.pins = arguments.NewPins(shape.GetPinned(), input)
		t.form = newForm(t.shapeSchema(input))
	}
	return t
}

// AsksByDefault reports whether a tool asks first when its owner has not said. MCP gives destructiveHint
// no meaning for a tool that only reads, and some SDKs send it for every tool.
func AsksByDefault(source *v1.Tool) bool {
	annotations := objectOrNil(source.GetAnnotations())
	return string(jsonwalk.Get(annotations, "destructiveHint")) == "true" && string(jsonwalk.Get(annotations, "readOnlyHint")) != "true" &&
		homeAssistantIntent(source) == ""
}

// shapeSchema takes the pinned arguments out of a schema and adds the confirmation code.
func (t *Tool) shapeSchema(input schema.Object) schema.Object {
	input = input.WithoutProperties(t.pins.Covers)
	if t.Confirm {
		input = input.WithProperty(ConfirmArgument, []byte(confirmSchema))
	}
	return input
}

// AppendArguments appends the arguments to send for the JSON object that a model gave:
// scalars unquoted, pins applied, the confirmation code removed. The error is a cause.
func (t *Tool) AppendArguments(dst, object []byte) ([]byte, error) {
	reserved := ""
	if t.Confirm {
		reserved = ConfirmArgument
	}
	return t.form.rule().Append(dst, object, t.pins, reserved)
}

// AppendEntry appends the tool as it stands in a voice agent's list.
func (t *Tool) AppendEntry(dst []byte) []byte {
	dst = t.appendFields(dst, t.form.inlined)
	// Of the annotations only this one is worth its bytes: it lets a loop of bridges be cut.
	if annotations := t.Source.GetAnnotations(); strings.Contains(annotations, dialrelay.ViaKey) {
		if via := jsonwalk.Get(objectOrNil(annotations), dialrelay.ViaKey); via != nil {
			dst = append(append(dst, `,"annotations":`...), schema.Object{{Key: dialrelay.ViaKey, Value: via}}.Encode()...)
		}
	}
	return append(dst, '}')
}

// appendFullEntry appends the tool with all that its server said of it, for clients that can read that.
func (t *Tool) appendFullEntry(dst []byte) []byte {
	input := schema.Root(t.Source.GetInputSchema())
	switch {
	case !t.shaped:
	case input.Get("$ref") != nil || input.Get("allOf") != nil: // a pinned argument could hide behind either
		input = schema.Parse(t.form.inlined)
	default:
		input = t.shapeSchema(input)
	}
	dst = t.appendFields(dst, input.Encode())
	if title := t.Source.GetTitle(); title != "" {
		dst = rawjson.AppendString(append(dst, `,"title":`...), title)
	}
	if annotations := objectOrNil(t.Source.GetAnnotations()); annotations != nil {
		dst = append(append(dst, `,"annotations":`...), annotations...)
	}
	// Clients refuse a result that misses the output schema, as the question of a tool that asks first does.
	if output := objectOrNil(t.Source.GetOutputSchema()); !t.Confirm && string(jsonwalk.Get(output, "type")) == `"object"` {
		dst = append(append(dst, `,"outputSchema":`...), schema.Root(string(output)).Encode()...)
	}
	return append(dst, '}')
}

func (t *Tool) appendFields(dst, inputSchema []byte) []byte {
	dst = rawjson.AppendString(append(dst, `{"name":`...), t.Name)
	dst = rawjson.AppendString(append(dst, `,"description":`...), t.Description)
	return append(append(dst, `,"inputSchema":`...), inputSchema...)
}

func objectOrNil(text string) []byte {
	if raw := []byte(text); strings.HasPrefix(strings.TrimSpace(text), "{") && rawjson.Valid(raw) {
		return jsonwalk.AppendCompact(nil, raw)
	}
	return nil
}
