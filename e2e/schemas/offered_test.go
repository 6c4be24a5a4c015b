package schemas

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

var (
	names     = []string{"room", "level", "a.b", "filter", "$filter", "page[size]", "Sent<", "城市", "省份", "type", "$ref", strings.Repeat("long", 20)}
	validName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// offer returns a tool with this schema as an endpoint offers it, and the schema that a voice agent gets.
func offer(inputSchema string, shape *v1.ToolShape) (*toolset.Tool, string) {
	catalog := &clusterv1.Catalog{Tools: []*v1.Tool{{Name: "t", InputSchema: inputSchema}}}
	route := &clusterv1.Route{Bindings: []*v1.Binding{{AllTools: true, Shapes: map[string]*v1.ToolShape{"t": shape}}}}
	set := toolset.Build(route, func(string) *clusterv1.Catalog { return catalog })
	return set.Lookup("t"), gjson.GetBytes(set.List(), "tools.0.inputSchema").Raw
}

// validator fails for a schema that is not JSON Schema 2020-12.
func validator(text string) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("urn:input", document); err != nil {
		return nil, err
	}
	return compiler.Compile("urn:input")
}

// wildSchema mixes the keywords of every draft, with right and wrong values, and repeats some.
func wildSchema(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(12) == 0 {
		return pick(random, `{}`, `true`, `false`, `null`, `"string"`, `{"type":"null"}`, `{"type":"int"}`, `{"type":"array"}`, `{"const":"a"}`)
	}
	some := func(most int, one func() string) string {
		parts := make([]string, random.IntN(most+1))
		for i := range parts {
			parts[i] = one()
		}
		return strings.Join(parts, ",")
	}
	inner := func() string { return wildSchema(random, depth-1) }
	name := func() string { return `"` + pick(random, names...) + `"` }
	kind := func() string {
		return `"` + pick(random, "string", "integer", "number", "boolean", "array", "object", "null", "int", "dict", "STRING", "any") + `"`
	}
	member := func(value string, keywords ...string) string { return `"` + pick(random, keywords...) + `":` + value }
	return "{" + some(7, func() string {
		switch random.IntN(10) {
		case 0:
			return `"type":` + pick(random, kind(), kind(), "["+some(3, kind)+"]")
		case 1, 2:
			properties := "{" + some(3, func() string { return name() + ":" + inner() }) + "}"
			return member(properties, "properties", "properties", "properties", "patternProperties", "dependentSchemas", "$defs")
		case 3:
			return member("["+some(3, inner)+"]", "anyOf", "oneOf", "allOf", "items", "prefixItems")
		case 4:
			return member(inner(), "items", "additionalProperties", "not", "if", "then", "else", "contains", "properties", "anyOf")
		case 5:
			return member("["+some(3, name)+"]", "required", "required", "enum", "examples")
		case 6:
			return `"$ref":"` + pick(random, "#", "#/$defs/room", "#/properties/room", "#/anyOf/0", "other.json") + `"`
		}
		return member(pick(random, `0`, `3`, `-1`, `2.5`, `2.0`, `1e999`, `true`, `false`, `null`, `"3"`, `[]`, `[1e999]`, `{"a":1}`),
			"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems",
			"minProperties", "uniqueItems", "nullable", "readOnly", "writeOnly", "deprecated", "title", "description", "format", "pattern",
			"default", "example", "const", "enum", "required", "type", "Type", "xml", "externalDocs", "discriminator")
	}) + "}"
}

// load reads a schema as the generic peer does, which skips a tool on an error.
func load(text string) (*openapi3.Schema, error) {
	var loaded openapi3.Schema
	return &loaded, json.Unmarshal([]byte(text), &loaded)
}

// oddity returns what model providers refuse in a schema that is otherwise valid.
func oddity(s *openapi3.Schema) error {
	inner := append(openapi3.SchemaRefs{s.Items, s.AdditionalProperties.Schema}, s.AnyOf...)
	for name, property := range s.Properties {
		inner = append(inner, property)
		if !validName.MatchString(name) {
			return fmt.Errorf("a property is called %q", name)
		}
	}
	for _, name := range s.Required {
		if s.Properties[name] == nil {
			return fmt.Errorf("%q is required, and not declared", name)
		}
	}
	for _, ref := range inner {
		if ref != nil {
			if err := oddity(ref.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestEveryOfferedSchemaLoads(t *testing.T) {
	t.Parallel()
	const rounds = 1500
	random, refusedBefore := rand.New(rand.NewPCG(1, 2)), 0
	for range rounds {
		original := wildSchema(random, 4)
		if _, err := load(original); err != nil {
			refusedBefore++
		}
		_, offered := offer(original, pick(random, nil, nil, &v1.ToolShape{Confirm: new(true), Pinned: map[string]string{pick(random, names...): "1"}}))
		loaded, err := load(offered)
		if err == nil {
			err = loaded.Validate(t.Context(), openapi3.DisableSchemaDefaultsValidation(), openapi3.DisableExamplesValidation())
		}
		if err == nil {
			err = oddity(loaded)
		}
		if err == nil {
			_, err = validator(offered)
		}
		if err != nil || loaded.Type != "object" || len(loaded.AnyOf)+len(loaded.OneOf)+len(loaded.AllOf)+len(loaded.Enum) > 0 {
			t.Fatalf("%s\nis offered as\n%s\n%v", original, offered, err)
		}
	}
	if refusedBefore < rounds/3 {
		t.Errorf("only %d of %d schemas needed rewriting", refusedBefore, rounds)
	}
}
