package schemas

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"queqiao/pkg/toolset/schema"
)

// A sample is a schema, a value that satisfies it, and that value as a careless model writes it, all as JSON.
// In sloppy, a key stands between angle quotes until its alias is known.
type sample struct {
	schema, value, sloppy string
	// blanks are what the schema refuses, of null and "".
	blanks []string
}

// A sampler makes the samples of one tool, and collects their definitions.
type sampler struct {
	*rand.Rand
	definitions []string
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func (s *sampler) scalar() sample {
	n, both := strconv.Itoa(1+s.IntN(99)), []string{`null`, `""`}
	return pick(s.Rand,
		sample{`{"type":"integer","exclusiveMinimum":0}`, n, quote(n), both},
		sample{`{"type":"number"}`, n + ".5", quote(" " + n + ".5"), both},
		sample{`{"type":"boolean"}`, `true`, `"True"`, both},
		sample{`{"type":"string"}`, quote(n), n, both[:1]},
		sample{`{"type":"string"}`, `"[1]"`, `"[1]"`, both[:1]},
		sample{`{"type":"string"}`, `""`, `""`, both[:1]},
		sample{`{"type":"string","minLength":1}`, quote(n), n, both},
		sample{`{"type":"string","pattern":"^[0-9]+$"}`, quote(n), n, both},
		sample{`{"type":"string","format":"date"}`, `"2026-01-02"`, `"2026-01-02"`, both},
		sample{`{"enum":["1","on"]}`, `"1"`, `1`, both},
		sample{`{"type":["integer","null"]}`, `null`, `null`, both[1:]},
		sample{`{"type":["integer","string"]}`, quote(n), quote(n), both[:1]},
		sample{`{}`, quote(n), quote(n), nil},
	)
}

func (s *sampler) value(depth int) sample {
	if depth == 0 {
		return s.scalar()
	}
	switch s.IntN(7) {
	case 0:
		return s.quoted(s.object(depth, ""))
	case 1:
		e := s.value(depth - 1)
		return s.quoted(sample{schema: `{"type":"array","items":` + e.schema + `}`, value: "[" + e.value + "]", sloppy: "[" + e.sloppy + "]"})
	case 2:
		a, b := s.value(depth-1), s.value(depth-1)
		return s.quoted(sample{
			schema: `{"type":"array","prefixItems":[` + a.schema + "," + b.schema + `]}`,
			value:  "[" + a.value + "," + b.value + "]", sloppy: "[" + a.sloppy + "," + b.sloppy + "]",
		})
	case 3:
		e := s.value(depth - 1)
		return sample{schema: `{"anyOf":[` + e.schema + `,{"type":"null"}]}`, value: e.value, sloppy: e.sloppy}
	case 4:
		e := s.value(depth - 1)
		name := "T" + strconv.Itoa(len(s.definitions))
		s.definitions = append(s.definitions, quote(name)+":"+e.schema)
		e.schema = `{"$ref":"#/$defs/` + name + `"}`
		return e
	case 5:
		return s.quoted(s.union(depth))
	}
	return s.scalar()
}

// quoted sometimes puts an array or an object into a string.
func (s *sampler) quoted(e sample) sample {
	e.blanks = []string{`null`, `""`}
	if s.IntN(3) == 0 {
		e.sloppy = quote(e.sloppy)
	}
	return e
}

// union is an object that is one of two, told apart by a tag.
func (s *sampler) union(depth int) sample {
	e := s.object(depth, "this")
	other := `{"type":"object","properties":{"tag":{"const":"that"},"own":{"type":"integer"}},"required":["tag","own"]}`
	e.schema = `{"` + pick(s.Rand, "anyOf", "oneOf") + `":[` + pick(s.Rand, e.schema+","+other, other+","+e.schema) + `]}`
	return e
}

func (s *sampler) object(depth int, tag string) sample {
	var properties, required, value, sloppy []string
	if tag != "" {
		properties, required = []string{`"tag":{"const":` + quote(tag) + `}`}, []string{`"tag"`}
		value, sloppy = []string{`"tag":` + quote(tag)}, []string{`"tag":` + quote(tag)}
	}
	for _, i := range s.Perm(len(names))[:1+s.IntN(4)] {
		e, name, key := s.value(depth-1), quote(names[i]), `"«`+strconv.Itoa(i)+`»":`
		properties = append(properties, name+":"+e.schema)
		if s.IntN(4) == 0 && e.blanks != nil {
			sloppy = append(sloppy, key+pick(s.Rand, e.blanks...))
			continue
		}
		if s.IntN(2) == 0 {
			required = append(required, name)
		}
		if s.IntN(6) == 0 {
			sloppy = append(sloppy, key+`"overridden"`)
		}
		value, sloppy = append(value, name+":"+e.value), append(sloppy, key+e.sloppy)
	}
	return sample{
		schema: fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
			strings.Join(properties, ","), strings.Join(required, ",")),
		value: "{" + strings.Join(value, ",") + "}", sloppy: "{" + strings.Join(sloppy, ",") + "}",
	}
}

// withOfferedNames gives a sloppy value the keys that the model was offered.
func withOfferedNames(sloppy, inputSchema string) string {
	aliases := schema.NewAliases(schema.Inline(schema.Root(inputSchema)))
	for i, name := range names {
		if alias, found := aliases[name]; found {
			name = alias
		}
		sloppy = strings.ReplaceAll(sloppy, "«"+strconv.Itoa(i)+"»", name)
	}
	return sloppy
}

func decode(t *testing.T, text string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestRepairedArgumentsSatisfyTheOriginalSchema(t *testing.T) {
	t.Parallel()
	const rounds = 600
	random, refusedBefore := rand.New(rand.NewPCG(3, 4)), 0
	for range rounds {
		s := &sampler{Rand: random}
		e := s.object(4, "")
		if random.IntN(4) == 0 {
			e = s.union(4)
		}
		original := `{"$defs":{` + strings.Join(s.definitions, ",") + "}," + e.schema[1:]
		judge, err := validator(original)
		if err != nil {
			t.Fatalf("%s: %v", original, err)
		}
		sloppy := withOfferedNames(e.sloppy, original)
		if judge.Validate(decode(t, sloppy)) != nil {
			refusedBefore++
		}
		tool, _ := offer(original, nil)
		for _, given := range []string{e.value, sloppy} {
			sent, err := tool.AppendArguments(nil, []byte(given), nil)
			if err == nil {
				err = judge.Validate(decode(t, string(sent)))
			}
			if err != nil {
				t.Fatalf("for %s\n%s\nbecame\n%s\n%v", original, given, sent, err)
			}
			if diff := cmp.Diff(decode(t, e.value), decode(t, string(sent))); diff != "" || strings.Contains(string(sent), "overridden") {
				t.Fatalf("for %s\n%s\nbecame\n%s\n%s", original, given, sent, diff)
			}
		}
	}
	if refusedBefore < rounds/2 {
		t.Errorf("only %d of %d calls needed repair", refusedBefore, rounds)
	}
}
