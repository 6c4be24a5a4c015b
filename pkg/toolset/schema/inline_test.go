package schema

import (
	"fmt"
	"strings"
	"testing"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

func inlined(text string) string { return string(Inline(Root(text)).Encode()) }

var inlineCases = map[string]struct{ in, want string }{
	"no schema":     {``, `{"type":"object","properties":{}}`},
	"broken schema": {`{"type":`, `{"type":"object","properties":{}}`},
	"not an object": {`[1]`, `{"type":"object","properties":{}}`},
	"null keywords": {
		`{"type":"object","properties":{"a":{"description":null,"default":null},"b":null},"required":null}`,
		`{"type":"object","properties":{"a":{},"b":{}}}`,
	},
	"what strict clients refuse": {
		`{"type":["object"],"properties":{"a":true,"b":false},"required":[null,"a"]}`,
		`{"type":"object","properties":{"a":{}},"required":["a"]}`,
	},
	"order and digits": {
		`{"type":"object", "properties":{"z":{"maximum":9007199254740993},"a":{"description":"\u9e4a<"}}}`,
		`{"type":"object","properties":{"z":{"maximum":9007199254740993},"a":{"description":"鹊<"}}}`,
	},
	"a reference, whose neighbours win": {
		`{"properties":{"p":{"$ref":"#/$defs/P","description":"own"}},"$defs":{"P":{"type":"integer","description":"other"}}}`,
		`{"type":"object","properties":{"p":{"description":"own","type":"integer"}}}`,
	},
	"a reference at the root": {
		`{"$ref":"#/definitions/In","definitions":{"In":{"properties":{"a":{"type":"string"}},"required":["a"]}}}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}`,
	},
	"escaped pointers and indexes": {
		`{"properties":{"a":{"$ref":"#/$defs/x~1y%20z/anyOf/1"}},"$defs":{"x/y z":{"anyOf":[{},{"type":"boolean"}]}}}`,
		`{"type":"object","properties":{"a":{"type":"boolean"}}}`,
	},
	"allOf": {
		`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"$ref":"#/$defs/B"}],"$defs":{"B":{"properties":{"b":{}},"required":["b"]}}}`,
		`{"type":"object","properties":{"a":{},"b":{}},"required":["a","b"]}`,
	},
	"a property in two parts": {
		`{"allOf":[{"properties":{"a":{"minimum":1}}},{"properties":{"a":{"type":"integer"}}}]}`,
		`{"type":"object","properties":{"a":{"minimum":1,"type":"integer"}}}`,
	},
	"allOf with two conditions": {
		`{"properties":{"p":{"allOf":[{"if":true,"then":true},{"if":false,"else":false}]}}}`,
		`{"type":"object","properties":{"p":{"if":true,"then":true,"allOf":[{"if":false,"else":false}]}}}`,
	},
	"alternatives at the root": {
		`{"oneOf":[{"properties":{"do":{"const":1},"a":{}},"required":["do","a"]},{"properties":{"do":{"const":2},"b":{}},"required":["b","do"]}]}`,
		`{"type":"object","properties":{"do":{"anyOf":[{"const":1},{"const":2}]},"a":{},"b":{}},"required":["do"]}`,
	},
	"conditions at the root": {
		`{"properties":{"a":{}},"if":{"required":["a"]},"then":{"properties":{"a":{"const":1},"b":{}},"required":["b"]}}`,
		`{"type":"object","properties":{"a":{},"b":{}}}`,
	},
	"repeated keys": {
		`{"properties":{"a":{"type":"string"}},"properties":{"b":{"$ref":"#/x"},"b":{"type":"string","type":"number"}}}`,
		`{"type":"object","properties":{"b":{"type":"number"}}}`,
	},
	"a type used twice": {
		`{"properties":{"a":{"$ref":"#/$defs/T"},"b":{"items":{"$ref":"#/$defs/T"}}},"$defs":{"T":{"enum":[1]}}}`,
		`{"type":"object","properties":{"a":{"enum":[1]},"b":{"items":{"enum":[1]}}}}`,
	},
	"recursion": {
		`{"properties":{"n":{"$ref":"#/$defs/N"},"top":{"$ref":"#"}},"$defs":{"N":{"type":"object","properties":{"next":{"$ref":"#/$defs/N"}}}}}`,
		`{"type":"object","properties":{"n":{"type":"object","properties":{"next":{"type":"object"}}},"top":{"type":"object"}}}`,
	},
	"references to nowhere": {
		`{"properties":{"a":{"$ref":"#/$defs/None"},"b":{"$ref":"other.json","title":"B"},"c":{"$ref":7}}}`,
		`{"type":"object","properties":{"a":{},"b":{"title":"B"},"c":{}}}`,
	},
	"data that looks like keywords": {
		`{"properties":{"$ref":{"default":{"$ref":"#/x"}},"definitions":{"type":"string"}}}`,
		`{"type":"object","properties":{"$ref":{"default":{"$ref":"#/x"}},"definitions":{"type":"string"}}}`,
	},
}

func TestInline(t *testing.T) {
	for name, c := range inlineCases {
		if got := inlined(c.in); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestInliningIsBounded(t *testing.T) {
	chain := func(link string) string {
		var defs []string
		for i := range 40 {
			defs = append(defs, fmt.Sprintf(`"D%d":`, i)+strings.ReplaceAll(link, "NEXT", fmt.Sprintf(`{"$ref":"#/$defs/D%d"}`, i+1)))
		}
		return `{"properties":{"keep":{"type":"string"},"p":{"$ref":"#/$defs/D0"}},"$defs":{` + strings.Join(defs, ",") + `}}`
	}
	for name, in := range map[string]string{
		"by properties": chain(`{"type":"object","properties":{"a":NEXT,"b":NEXT,"c":NEXT,"d":NEXT}}`),
		"by allOf":      chain(`{"allOf":[NEXT,NEXT,NEXT,NEXT,NEXT,NEXT]}`),
		"by nesting":    `{"properties":{"keep":{"type":"string"},"p":` + strings.Repeat(`{"items":`, 5000) + `{}` + strings.Repeat(`}`, 5002),
		"by an example": `{"properties":{"keep":{"type":"string"}},"examples":` + strings.Repeat(`[`, 5000) + strings.Repeat(`]`, 5000) + `}`,
	} {
		got := inlined(in)
		if len(got) > len(in)+maxGrowthBytes || jsonwalk.Depth([]byte(got)) > 4*maxNesting {
			t.Errorf("%s: %d bytes became %d, nested %d deep", name, len(in), len(got), jsonwalk.Depth([]byte(got)))
		}
		if strings.Contains(got, "$ref") || !strings.Contains(got, `"keep":{"type":"string"}`) {
			t.Errorf("%s: got %.200s", name, got)
		}
	}
}

func FuzzInline(f *testing.F) {
	for _, c := range inlineCases {
		f.Add(c.in)
	}
	f.Fuzz(func(t *testing.T, text string) {
		out := Inline(Root(text))
		if !rawjson.Valid(out.Encode()) || string(out.Get("type")) != `"object"` || out.Get("properties")[0] != '{' || out.Get("$ref") != nil {
			t.Errorf("%q became %s", text, out.Encode())
		}
	})
}

func TestNestedTypesMayShareABase(t *testing.T) {
	got := Inline(Root(`{"properties":{"pet":{"$ref":"#/$defs/Pet"}},"$defs":{
		"Named":{"type":"object","properties":{"name":{"type":"string"}}},
		"Owner":{"allOf":[{"$ref":"#/$defs/Named"}]},
		"Pet":{"allOf":[{"$ref":"#/$defs/Named"}],"properties":{"owner":{"$ref":"#/$defs/Owner"}}}}}`))
	if owner := Parse(Parse(got.Properties().Get("pet")).Properties().Get("owner")); owner.Properties().Get("name") == nil {
		t.Errorf("the owner has no name in %s", got.Encode())
	}
}
