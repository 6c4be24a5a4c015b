package arguments

import (
	"encoding/json"
	"strings"
	"testing"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/toolset/schema"
)

func prepare(inputSchema, given string, pinned map[string]string) (string, error) {
	root := schema.Root(inputSchema)
	input := schema.Inline(root)
	object, err := Object([]byte(given))
	if err != nil {
		return "", err
	}
	out, err := Compile(schema.Unroll(root), Options{Aliases: schema.NewAliases(input)}).Append(nil, object, NewPins(pinned, input), nil, "")
	return string(out), err
}

func one(property, value string) (string, error) {
	out, err := prepare(`{"properties":{"v":`+property+`}}`, `{"v":`+value+`}`, nil)
	return strings.TrimSuffix(strings.TrimPrefix(out, `{"v":`), "}"), err
}

func TestRepairs(t *testing.T) {
	for _, c := range [][3]string{
		{`{"type":"integer"}`, `"80"`, `80`},
		{`{"type":"integer"}`, `"9007199254740993"`, `9007199254740993`},
		{`{"type":"integer"}`, `9007199254740993`, `9007199254740993`},
		{`{"type":"integer"}`, `" +080.0 "`, `80`},
		{`{"type":"integer"}`, `"0"`, `0`},
		{`{"type":"number"}`, `"-0.50e3"`, `-0.50e3`},
		{`{"type":"boolean"}`, `"True"`, `true`},
		{`{"type":"string"}`, `"80"`, `"80"`},
		{`{"type":["integer","string"]}`, `"80"`, `"80"`},
		{`{}`, `"true"`, `"true"`},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `"80"`, `80`},
		{`{"anyOf":[{"type":"integer"},{}]}`, `"80"`, `"80"`},
		{`{"items":{"properties":{"n":{"type":"number"}}}}`, `[{"n":"1.5","m":"2"}]`, `[{"n":1.5,"m":"2"}]`},
		{`{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}`, `["1","2"]`, `["1",2]`},
		{`{"additionalProperties":{"type":"boolean"}}`, `{"x":"false"}`, `{"x":false}`},
		{`{"oneOf":[{"type":"array","items":{"type":"integer"}},{"type":"null"}]}`, `["1"]`, `[1]`},
		{`{"type":"int"}`, `"80"`, `80`},
		{`{"type":"string"}`, `9007199254740993`, `"9007199254740993"`},
		{`{"enum":["1.50","true"]}`, `1.50`, `"1.50"`},
		{`{"type":"string"}`, `true`, `"true"`},
		{`{"type":"array","items":{"type":"string"}}`, `" [\"a\",\n2]"`, `["a","2"]`},
		{`{"type":"array","items":{"type":"object"}}`, `"[\"{\\\"k\\\":1}\"]"`, `[{"k":1}]`},
		{`{"type":["array","string"]}`, `"[1]"`, `"[1]"`},
		{`{"anyOf":[{"type":"object","properties":{"n":{"type":"integer"}}},{"type":"null"}]}`, `"{\"n\":\"1\"}"`, `{"n":1}`},
		{`{"oneOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{"b":{"type":"string"}}}]}`, `{"a":"1","b":null}`, `{"a":1}`},
		{`{"anyOf":[{"properties":{"a":{"type":"integer"}}},{"type":"object"}]}`, `{"a":"1"}`, `{"a":"1"}`},
		{`{"if":{"required":["a"]},"then":{"properties":{"b":{"type":"integer"}}}}`, `{"a":1,"b":"2"}`, `{"a":1,"b":2}`},
		{`{"properties":{"n":{"type":"integer"},"next":{"$ref":"#/properties/v"}}}`, `{"next":{"next":{"next":{"n":"3"}}}}`, `{"next":{"next":{"next":{"n":3}}}}`},
		{`{"properties":{"n":{"maximum":5}}}`, `{"n":9,"free":[{"k":1,"k":2}],"n":5}`, `{"free":[{"k":2}],"n":5}`},
		{`{"properties":{"n":{"type":"integer"}}}`, `{"n":1,"n":null,"k":1,"k":2}`, `{"k":2}`},
		{`{"type":"array"}`, `[{"k":1,"k":2}]`, `[{"k":2}]`},
		{`{"type":"object"}`, `"{\"k\":{\"j\":1,\"j\":2}}"`, `{"k":{"j":2}}`},
	} {
		if got, err := one(c[0], c[1]); err != nil || got != c[2] {
			t.Errorf("%s for %s became %s, %v; want %s", c[1], c[0], got, err, c[2])
		}
	}
}

func TestAnOptionalBlankIsLeftOutIfTheSchemaRefusesIt(t *testing.T) {
	for property, want := range map[string][2]bool{ // whether null, and "", are left out
		`{}`:                                      {false, false},
		`{"type":"string"}`:                       {true, false},
		`{"type":"string","nullable":true}`:       {false, false},
		`{"type":["integer","null"]}`:             {false, true},
		`{"type":"array"}`:                        {true, true},
		`{"type":["string","null"],"enum":["a"]}`: {true, true},
		`{"enum":["",null]}`:                      {false, false},
		`{"format":"date"}`:                       {false, true},
		`{"pattern":"^(?:a|[0-9]{2})+$"}`:         {false, true},
		`{"pattern":"^(a|b*)$"}`:                  {false, false},
		`{"anyOf":[{"type":"string","minLength":1},{"type":"null"}]}`: {false, true},
		`{"anyOf":[{"type":"integer"},{"type":"string"}]}`:            {true, false},
	} {
		for i, blank := range []string{`null`, `""`} {
			given := `[{"a":` + blank + `}]`
			got, err := one(`{"items":{"properties":{"a":`+property+`}}}`, given)
			if err != nil || want[i] && got != `[{}]` || !want[i] && got != given {
				t.Errorf("%s for %s became %s, %v", given, property, got, err)
			}
		}
	}
}

func TestAliasesAreUndoneWhereTheSchemaHasThem(t *testing.T) {
	const input = `{"properties":{"$filter":{},"free":{},"rows":{"items":{"anyOf":[{"properties":{"page[size]":{"type":"integer"}}},{"type":"object"}]}}}}`
	for given, want := range map[string]string{
		`{"filter":1,"free":{"filter":2},"rows":[{"page_size":3}]}`: `{"$filter":1,"free":{"filter":2},"rows":[{"page[size]":3}]}`,
		`{"$filter":1}`:            `{"$filter":1}`,
		`{"$filter":1,"filter":2}`: `{"$filter":2}`,
	} {
		if got, err := prepare(input, given, nil); err != nil || got != want {
			t.Errorf("%s became %s, %v", given, got, err)
		}
	}
}

func TestPlainlyWrongArgumentsGetASentence(t *testing.T) {
	for _, c := range [][3]string{
		{`{"required":["a"]}`, `{}`, `"v.a" is required`},
		{`{"enum":["on","off"]}`, `"dim"`, `"v" must be one of: "on", "off".`},
		{`{"type":"integer","minimum":0,"maximum":100}`, `"101"`, `"v" must be >= 0, <= 100.`},
		{`{"exclusiveMinimum":0}`, `0`, `must be > 0.`},
		{`{"maximum":1,"exclusiveMaximum":true}`, `1`, `must be < 1.`},
		{`{"type":"integer"}`, `"eighty"`, `must be a number`},
		{`{"type":"number"}`, `"NaN"`, `must be a number`},
		{`{"type":"boolean"}`, `"maybe"`, `must be true or false`},
		{`{"items":{"properties":{"n":{"const":1}}}}`, `[{"n":1},{"n":2}]`, `"v[1].n" must be one of: 1.`},
		{`{"anyOf":[{"enum":["a"]},{"type":"null"}]}`, `"b"`, `must be one of: "a".`},
		{`{"oneOf":[{"properties":{"do":{"const":"a"}}},{"properties":{"do":{"const":"b"}}}]}`, `{"do":"c"}`, `"v.do" must be one of: "a", "b".`},
		{`{"type":"object","required":["a"]}`, `"{}"`, `"v.a" is required`},
	} {
		if _, err := one(c[0], c[1]); !strings.Contains(cause.Of(err).GetMessage(), c[2]) {
			t.Errorf("%s for %s: got %v, want %s", c[1], c[0], err, c[2])
		}
	}
}

func TestDoubtfulArgumentsAreLeftToTheServer(t *testing.T) {
	for _, c := range [][2]string{
		{`{"required":["a"],"properties":{"a":{"type":"string","minLength":1}}}`, `{"a":null}`},
		{`{"required":["a"],"properties":{"a":{"type":"string","minLength":1}}}`, `{"a":""}`},
		{`{"additionalProperties":{"type":"string"}}`, `{"a":null}`},
		{`{"type":"array"}`, `"a,b"`},
		{`{"type":"array"}`, `"[1"`},
		{`{"type":"array"}`, `"{}"`},
		{`{"anyOf":[{"properties":{"a":{"enum":[1]}}},{"properties":{"b":{}}}]}`, `{"a":"x","b":1}`},
		{`{"enum":["鹊",1]}`, `"\u9e4a"`},
		{`{"enum":[1]}`, `1.0`},
		{`{"exclusiveMinimum":9007199254740992}`, `9007199254740993`},
		{`{"pattern":"^a$","maxLength":1}`, `"bb"`},
		{`{"additionalProperties":false}`, `{"extra":1}`},
		{`{"required":["a"],"properties":{"a":{"default":1}}}`, `{}`},
		{`{"anyOf":[{"required":["a"]},{"required":["b"]}]}`, `{"b":1}`},
		{`{"anyOf":[{"const":"a"},{"const":"b"}]}`, `"b"`},
	} {
		if got, err := one(c[0], c[1]); err != nil || got != c[1] {
			t.Errorf("%s for %s became %s, %v", c[1], c[0], got, err)
		}
	}
}

func TestFormsOfTheObject(t *testing.T) {
	for given, want := range map[string]string{``: `{}`, `null`: `{}`, `""`: `{}`, `"{\"a\":1}"`: `{"a":1}`} {
		if got, err := prepare(``, given, nil); err != nil || got != want {
			t.Errorf("%s became %s, %v", given, got, err)
		}
	}
	for _, given := range []string{`[]`, `1`, `"text"`, `"{"`} {
		if _, err := prepare(``, given, nil); !NotObject.Is(err) {
			t.Errorf("%s: got %v", given, err)
		}
	}
}

const memorySchema = `{"properties":{"user_key":{"type":"string"},"text":{}},"required":["user_key"]}`

func TestAPinBeatsEverySpelling(t *testing.T) {
	for _, given := range []string{
		`{"text":1}`,
		`{"user_key":"bob","text":1,"user_key":"bob"}`,
		`{"USER_KEY":"bob","text":1,"userKey":"bob","user-key":"bob"}`,
		`{"\u0075ser_key":"bob","text":1}`,
		`{"uſer_\u212aey":"bob","text":1}`,
		`{"user_key\u0000x":"bob"," user_key":"bob","text":1}`,
	} {
		for _, name := range []string{"user_key", "UserKey"} {
			got, err := prepare(memorySchema, given, map[string]string{name: ` "alice" `})
			if want := `{"text":1,"user_key":"alice"}`; err != nil || got != want {
				t.Errorf("%s with %s pinned became %s, %v", given, name, got, err)
			}
		}
	}
}

func TestAPinCoversTheNameAndItsAlias(t *testing.T) {
	const input = `{"anyOf":[{"properties":{"城市":{"type":"string"}},"required":["城市"]}]}`
	alias := schema.NewAliases(schema.Inline(schema.Root(input)))["城市"]
	for _, name := range []string{"城市", alias} {
		for _, given := range []string{`{}`, `{"城市":"a","` + alias + `":"b"}`, `"{\"` + alias + `\":\"b\"}"`} {
			if got, err := prepare(input, given, map[string]string{name: `"北京"`}); err != nil || got != `{"城市":"北京"}` {
				t.Errorf("%s with %s pinned became %s, %v", given, name, got, err)
			}
		}
	}
}

func TestAPinSparesAnotherDeclaredProperty(t *testing.T) {
	got, err := prepare(`{"properties":{"id":{},"_id":{}}}`, `{"_id":1,"ID":2}`, map[string]string{"id": `9007199254740993`})
	if want := `{"_id":1,"id":9007199254740993}`; err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"properties":{"a":{"type":"integer","enum":[1]},"b":{"items":[{"type":"boolean"}]}}}`, `{"a":"01","b":["true"],"USER":1}`)
	f.Fuzz(func(t *testing.T, inputSchema, given string) {
		if !rawjson.Valid([]byte(given)) {
			return
		}
		out, err := prepare(inputSchema, strings.TrimSpace(given), map[string]string{"user": `"alice"`})
		if err != nil {
			return
		}
		var decoded struct{ User json.RawMessage }
		if err := json.Unmarshal([]byte(out), &decoded); err != nil || !strings.HasSuffix(out, `"alice"}`) {
			t.Errorf("%s became %s: %v", given, out, err)
		}
	})
}

func BenchmarkArgumentsThatNeedNoRepair(b *testing.B) {
	rules := Compile(schema.Root(`{"required":["room"],"properties":{"room":{"type":"string"},"level":{"type":"integer","maximum":100},`+
		`"mode":{"enum":["on","off"]},"tags":{"items":{"type":"string"}},"free":{}}}`), Options{})
	for name, given := range map[string][]byte{
		"declared":  []byte(`{"room":"客厅","level":80,"mode":"on","tags":["a","b"]}`),
		"free-form": []byte(`{"room":"客厅","free":{"a":1,"b":"two"}}`),
	} {
		b.Run(name, func(b *testing.B) {
			out := make([]byte, 0, 2*len(given))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := rules.Append(out, given, Pins{}, nil, ""); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAModelCannotSupplyAWidePinThatTheToolDoesNotDeclare(t *testing.T) {
	root := schema.Root(`{"properties":{"story":{"type":"string"}}}`)
	pins := Layered(root, Layer{Pinned: map[string]string{"child_id": `"c17"`}, IfDeclared: true})
	out, err := Compile(root, Options{}).Append(nil, []byte(`{"story":"bears","childId":"c18"}`), pins, nil, "")
	if want := `{"story":"bears"}`; string(out) != want || err != nil {
		t.Errorf("got %s, %v; want %s", out, err, want)
	}
}
