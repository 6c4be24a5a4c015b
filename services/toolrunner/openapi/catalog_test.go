package openapi

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"queqiao/services/toolrunner/source"
)

func TestOperationsBecomeTools(t *testing.T) {
	var got []string
	for _, tool := range list(t, uploaded(`
openapi: 3.1.0
paths:
  x-note: text
  /api/Pets/{id}:
    summary: not an operation
    GET: {summary: Get a pet, description: Get a pet by its id.}
    delete: {operationId: same, deprecated: true}
    put: {operationId: same, summary: Replace, description: All of it.}
    options: {}
  /api/Pets/by/id: {get: {}}
  /天气: {post: {operationId: 天气.查询}}
  /broken:
    get: {parameters: [{$ref: '#/nowhere'}]}
`)) {
		got = append(got, fmt.Sprintf("%s %t %s %q", tool.GetName(), tool.GetOptIn(), tool.GetAnnotations(), tool.GetDescription()))
	}
	expect(t, strings.Join(got, "\n"), `get_api_Pets_by_id_2 false {"readOnlyHint":true} "Get a pet by its id."
delete_api_Pets_by_id true {"destructiveHint":true} "Deprecated. DELETE /api/Pets/{id}"
put_api_Pets_by_id true  "Replace\nAll of it."
get_api_Pets_by_id false {"readOnlyHint":true} "GET /api/Pets/by/id"
天气.查询 true  "POST /天气"
get_broken true {"readOnlyHint":true} "This cannot be called. In the OpenAPI document: Line 14, column 31: The reference to \"#/nowhere\" leads nowhere."`)
}

// withBody returns a document of one operation, whose body has this schema.
func withBody(schema, components string) string {
	return "openapi: 3.1.0\nc: {" + components + "}\npaths: {/a: {post: {requestBody: {content: {application/json: {schema: " + schema + "}}}}}}"
}

func TestSchemasAreMadePlain(t *testing.T) {
	const components = `
  Colour: &colour {type: string, enum: [red, 1], description: Inner.},
  Tree«T»: {properties: {next: {$ref: '#/c/Tree%C2%ABT%C2%BB'}}},
  Base: {required: [id], properties: {id: {type: int}, made: {readOnly: true}}},
  a/b: {$ref: '#/c/a~1b'}`
	for schema, want := range map[string]string{
		`{$ref: '#/c/Colour', description: Outer.}`:                                               `{"type":"string","description":"Outer.","enum":["red","1"]}`,
		`{anyOf: [{$ref: '#/c/Colour'}, {type: 'null'}], title: T}`:                               `{"type":"string","description":"Inner.","enum":["red","1"]}`,
		`{<<: *colour, description: Merged., default: 01234}`:                                     `{"type":"string","description":"Merged.","enum":["red","1"],"default":"01234"}`,
		`{type: ['null', integer, string], pattern: '^\d+$', enum: ['1']}`:                        `{"type":"integer","enum":[1]}`,
		`{type: number, minimum: .5, exclusiveMinimum: true, nullable: true, example: 1, x-y: 2}`: `{"type":"number","description":"Example: 1","exclusiveMinimum":0.5}`,
		`{type: integer, maximum: 9007199254740993}`:                                              `{"type":"integer","maximum":9007199254740993}`,
		`{$ref: '#/c/Tree«T»'}`:                                                                   `{"type":"object","properties":{"next":{"type":"object"}}}`,
		`{allOf: [{$ref: '#/c/Base'}, {properties: {id: {minimum: 1}, n: {required: true}}}]}`:    `{"type":"object","properties":{"id":{"type":"integer","minimum":1},"n":{}},"required":["id","n"]}`,
		`{oneOf: [{type: string}, {type: array}]}`:                                                `{"anyOf":[{"type":"string"},{"type":"array","items":{}}]}`,
		`{additionalProperties: {type: boolean}}`:                                                 `{"additionalProperties":{"type":"boolean"}}`,
		`{type: Integer, minimum: '1', default: '5', maximum: n/a}`:                               `{"type":"integer","default":5,"minimum":1}`,
		`{type: [string, null]}`:                                                                  `{"type":"string"}`,
		`{type: object, additionalProperties: true}`:                                              `{"type":"object","additionalProperties":true}`,
		`{allOf: [{$ref: '#/c/Base'}], properties: {twin: {allOf: [{$ref: '#/c/Base'}]}}}`:        `{"type":"object","properties":{"twin":{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]},"id":{"type":"integer"}},"required":["id"]}`,
		`{$ref: '#/c/Missing'}`:                                                                   `{}`,
		`{$ref: '#/c/a~1b'}`:                                                                      `{}`,
	} {
		tool := list(t, uploaded(withBody("{properties: {x: "+schema+"}}", components)))[0]
		expect(t, gjson.Get(tool.GetInputSchema(), "properties.x").Raw, want)
	}
}

func TestASchemaThatFansOutLosesItsDeeperLevels(t *testing.T) {
	var components []string
	for level := range 20 {
		var properties []string
		for i := range 10 {
			properties = append(properties, fmt.Sprintf("p%d: {$ref: '#/c/L%d'}", i, level+1))
		}
		components = append(components, fmt.Sprintf("L%d: {properties: {%s}}", level, strings.Join(properties, ", ")))
	}
	schema := list(t, uploaded(withBody("{$ref: '#/c/L0'}", strings.Join(components, ", "))))[0].GetInputSchema()
	if len(schema) > maxSchemaBytes || gjson.Get(schema, "properties.p9.properties.p9.type").Str != "object" {
		t.Errorf("made %d bytes: %.200s", len(schema), schema)
	}
}

func TestADeepClassHierarchyKeepsEveryMember(t *testing.T) {
	var classes []string
	for i := range 20 {
		classes = append(classes, fmt.Sprintf("C%d: {allOf: [{$ref: '#/c/C%d'}, {properties: {p%[1]d: {}}}]}", i, i+1))
	}
	schema := list(t, uploaded(withBody("{$ref: '#/c/C0'}", strings.Join(classes, ", "))))[0].GetInputSchema()
	if got := len(gjson.Get(schema, "properties").Map()); got != len(classes) {
		t.Errorf("kept %d members: %s", got, schema)
	}
}

func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestABrokenDocumentSaysWhere(t *testing.T) {
	t.Parallel()
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	const start = `{"openapi": "3.0.0", `
	for text, want := range map[string]string{
		"{\"openapi\": \"3.0.0\",\n \"paths\": {]}":                                       "Line 2, column 12:",
		"openapi: 3.0.0\npaths:\n  /a:\n\tget: {}":                                        "Line 4, column 1: The YAML is broken",
		"openapi: 3.0.0\npaths:\n  /a: [get]":                                             `Line 3, column 7: "/a" must be an object`,
		"openapi: 3.0.0\npaths:\n  /a:\n    get:\n      parameters:\n        - in: query": `Line 6, column 11: A parameter needs a "name"`,
		"openapi: 3.0.0\npaths: {}":                                                       "Line 2, column 8: There is no operation",
		"openapi: 4.0.0":                                                                  "Line 1, column 10: Only Swagger 2 and OpenAPI 3",
		withBody("{$ref: '#/c/Pet'}", ""):                                                 `Line 3, column 79: The reference to "#/c/Pet" leads nowhere`,
		`{"detail": "Not Found"}`:                                                         "not an OpenAPI document",
		"# only a comment":                                                                "not an OpenAPI document",
		"\n<!DOCTYPE html>":                                                               "web page",
		"a: &a [*a]":                                                                      "nesting is deeper",
		laughs:                                                                            "more values than the limit",
		start + `"paths": {` + repeat(maxOperations+1, `"/%d": {"get": {}},`) + `}}`: "more operations than the limit",
		start + `"big": {"properties": {` + repeat(5000, `"p%d": {},`) + `}}, "paths": {"/": {"get": {"parameters": [` +
			repeat(5000, `{"name": "q%d", "in": "header", "schema": {"properties": {}, "$ref": "#/big"}},`) + `]}}}}`: "expand to more than can be read",
		start + `"big": {"properties": {` + repeat(20_000, `"p%d": {},`) + `}}, "paths": {"/": {"get": {"parameters": [` +
			repeat(20_000, `{"name": "q%d", "in": "query", "schema": {"$ref": "#/big"}},`) + `]}}}}`: "expand to more than can be read",
	} {
		if _, err := uploaded(text).ListTools(t.Context(), source.Caller{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.70q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzDocument(f *testing.F) {
	f.Add(version3)
	f.Add(version2)
	f.Add(withBody("{allOf: [{$ref: '#/c/A'}], properties: {a: {type: [array, 'null'], items: {enum: [1, '2']}}}}", "A: &a {oneOf: [{}, {$ref: '#/c/A'}]}, B: {<<: *a}"))
	f.Add(`{"swagger": "2.0", "paths": {"/{a}": {"get": {"parameters": [{"name": "b", "in": "query", "type": "integer", "default": 1}]}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		s := uploaded(text + "\n")
		tools, _ := s.ListTools(t.Context(), source.Caller{})
		seen := map[string]bool{"": true}
		for _, tool := range tools {
			if seen[tool.GetName()] || !json.Valid([]byte(tool.GetInputSchema())) {
				t.Fatalf("listed %v", tool)
			}
			seen[tool.GetName()] = true
			expect(t, call(t, s, tool.GetName(), `{"a":[1],"body":{"b":2}}`), "refused: ")
		}
	})
}

func BenchmarkImport(b *testing.B) {
	fields := repeat(20, `"field%d": {"type": "string", "description": "One of the things that a record holds."},`)
	for _, operations := range []int{1000, 10_000} {
		text := `{"openapi": "3.0.0", "c": {` + repeat(operations/2, `"T%d": {"properties": {`+fields+`}},`) + `}, "paths": {` +
			repeat(operations/2, `"/things%[1]d/{id}": {"get": {"parameters": [{"name": "q", "in": "query"}]},
				"put": {"requestBody": {"content": {"application/json": {"schema": {"$ref": "#/c/T%[1]d"}}}}}},`) + `}}`
		b.Run(fmt.Sprint(operations, " operations"), func(b *testing.B) {
			for b.Loop() {
				if got := len(list(b, uploaded(text))); got != operations {
					b.Fatalf("listed %d", got)
				}
			}
		})
	}
}
