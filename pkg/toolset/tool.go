package toolset

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"

	"queqiao/pkg/cause"
	"queqiao/pkg/dialrelay"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
	"queqiao/pkg/variable"
)

// A Tool is a server's tool as one endpoint offers it.
type Tool struct {
	Name        string
	Description string
	// Catalog says where calls go. It is nil for a built-in tool.
	Catalog *clusterv1.Catalog
	// Source is the server's own definition.
	Source *v1.Tool
	// Confirm is set when the tool asks first, whatever its arguments.
	Confirm bool
	// Result is nil unless the tool's shape changes its results.
	Result *result.Shape
	// GroupID and GroupRevision are set for a tool that comes from a group.
	GroupID       string
	GroupRevision int64

	risky  *riskyValues // for a tool that asks before some calls only
	listed bool
	shaped bool // its schema differs from the server's
	pins   arguments.Pins
	needs  []need
	rules  *ruleSet // nil if it has none
	form   *form

	mistyped *cause.Error // why every call is refused, if it is
}

// A form is what one schema becomes. Sets that offer a tool unshaped share it.
type form struct {
	inlined []byte // under the server's own names
	offered []byte // what a voice agent is given
	aliases schema.Aliases
	rules   func() *arguments.Rules // compiled at the first call: most tools are never called
}

func plainForm(source *v1.Tool) *form {
	inlined := schema.Inline(schema.Root(source.GetInputSchema()))
	aliases := schema.NewAliases(inlined)
	rules := sync.OnceValue(func() *arguments.Rules {
		options := arguments.Options{Aliases: aliases, RefusesBlanks: isHomeAssistant(source)}
		return arguments.Compile(schema.Unroll(schema.Root(source.GetInputSchema())), options)
	})
	return form{aliases: aliases, rules: rules}.showing(inlined)
}

// showing returns a form with the same aliases and checks as f, and another schema to show.
func (f form) showing(inlined schema.Object) *form {
	f.inlined, f.offered = inlined.Encode(), schema.Portable(inlined, f.aliases).Encode()
	if bytes.Equal(f.inlined, f.offered) {
		f.offered = f.inlined
	}
	return &f
}

// bytes returns how much text f holds.
func (f *form) bytes() int {
	if bytes.Equal(f.inlined, f.offered) {
		return len(f.inlined)
	}
	return len(f.inlined) + len(f.offered)
}

// newTool applies a binding's pins and shape, which may be nil, to a tool that has been given its name.
func newTool(name string, catalog *clusterv1.Catalog, source *v1.Tool, plain *form, pin map[string]string, shape *v1.ToolShape) *Tool {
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
	} else {
		t.risky = homeAssistantRisks[homeAssistantIntent(source)]
	}
	t.applyPins(pin, shape.GetPinned())
	t.Result = resultShape(shape, t.pins)
	return t
}

// applyPins takes a binding's pins for all its tools and for this one, and shapes the schema.
// The most specific pin wins, but none over a publisher's.
func (t *Tool) applyPins(ofBinding, ofTool map[string]string) {
	ofServer, ofPublisher := t.Catalog.GetPin(), t.Catalog.GetPublisherPin()
	if t.mayAsk() || len(ofServer)+len(ofBinding)+len(ofTool)+len(ofPublisher) > 0 {
		input := schema.Parse(t.form.inlined)
		t.pins = arguments.Layered(input,
			arguments.Layer{Pinned: ofServer, IfDeclared: true}, arguments.Layer{Pinned: ofBinding, IfDeclared: true},
			arguments.Layer{Pinned: ofTool}, arguments.Layer{Pinned: ofPublisher, IfDeclared: true})
		if t.shaped = t.mayAsk() || len(t.pins.All()) > 0; t.shaped {
			// A tool that takes a code comes from another Queqiao, which asks by itself and must get its code back.
			t.Confirm = t.Confirm && input.Properties().Get(ConfirmArgument) == nil
			t.form = t.form.showing(t.shapeSchema(input))
		}
	}
	t.needs = needsOf(t.Catalog, t.pins)
}

// AsksByDefault reports whether a tool asks first when its owner has not said. MCP gives destructiveHint
// no meaning for a tool that only reads, and some SDKs send it for every tool.
func AsksByDefault(source *v1.Tool) bool {
	annotations := objectOrNil(source.GetAnnotations())
	return string(jsonwalk.Get(annotations, "destructiveHint")) == "true" && string(jsonwalk.Get(annotations, "readOnlyHint")) != "true" &&
		homeAssistantIntent(source) == ""
}

// AsksFirst reports whether a call with these arguments, from AppendArguments, needs the user's agreement.
func (t *Tool) AsksFirst(prepared []byte) bool {
	return t.Confirm || t.risky != nil && t.risky.among(prepared)
}

func (t *Tool) mayAsk() bool { return t.Confirm || t.risky != nil }

// shapeSchema takes the pinned arguments out of a schema and adds the confirmation code.
func (t *Tool) shapeSchema(input schema.Object) schema.Object {
	input = input.WithoutProperties(t.pins.Covers)
	if t.mayAsk() {
		input = input.WithProperty(ConfirmArgument, []byte(confirmSchema))
	}
	return input
}

// AppendArguments appends the arguments to send for the JSON object that a model gave:
// repaired, aliases undone, pins applied and filled from values, the confirmation code removed. The error is a cause.
func (t *Tool) AppendArguments(dst, object []byte, values variable.Values) ([]byte, error) {
	if t.mistyped != nil {
		return nil, t.mistyped
	}
	reserved := ""
	if t.mayAsk() {
		reserved = ConfirmArgument
	}
	return t.form.rules().Append(dst, object, t.pins, values, reserved)
}

// AppendEntry appends the tool as it stands in a voice agent's list.
func (t *Tool) AppendEntry(dst []byte) []byte {
	dst = t.appendFields(dst, t.form.offered)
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
	case slices.ContainsFunc(input, describesProperties): // a pinned argument could hide there, or the code be forbidden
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
	// Clients refuse a result that misses the output schema, as the question of a tool that asks first does, and a shaped one.
	if output := objectOrNil(t.Source.GetOutputSchema()); !t.mayAsk() && t.Result == nil && string(jsonwalk.Get(output, "type")) == `"object"` {
		dst = append(append(dst, `,"outputSchema":`...), schema.Root(string(output)).Encode()...)
	}
	return append(dst, '}')
}

func describesProperties(keyword schema.Member) bool {
	switch keyword.Key {
	case "$ref", "allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas":
		return true
	}
	return false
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
