package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPortable(t *testing.T) {
	for _, c := range [][2]string{
		{`{"type":"string","description":"Plain.","default":"a","maxLength":3}`, `{"type":"string","description":"Plain.","default":"a","maxLength":3}`},
		{`{"type":"array"}`, `{"type":"array","items":{}}`},
		{`{"type":"int"}`, `{"type":"integer"}`},
		{`{"type":"List[str]","items":true}`, `{"type":"array","items":{}}`},
		{`{"type":"file","title":"F"}`, `{"title":"F"}`},
		{`{"type":["string","null"]}`, `{"type":"string","nullable":true}`},
		{`{"anyOf":[{"type":"string","title":"B"},{"type":"null"}],"title":"A"}`, `{"title":"A","type":"string","nullable":true}`},
		{`{"type":["string","array"],"items":{"type":"str"}}`, `{"anyOf":[{"type":"string"},{"type":"array","items":{"type":"string"}}]}`},
		{`{"oneOf":[{"const":"a"},{"const":"b"}]}`, `{"type":"string","enum":["a","b"]}`},
		{`{"type":"integer","exclusiveMinimum":0,"exclusiveMaximum":10}`, `{"type":"integer","minimum":1,"maximum":9}`},
		{`{"type":"number","exclusiveMinimum":0}`, `{"type":"number","minimum":0,"description":"(> 0)"}`},
		{`{"description":"Rate.","maximum":1.5,"exclusiveMaximum":true}`, `{"description":"Rate. (< 1.5)","maximum":1.5}`},
		{`{"minimum":5,"exclusiveMinimum":0}`, `{"minimum":5}`},
		{`{"prefixItems":[{"type":"number"},{"type":"number"}],"items":false}`, `{"type":"array","items":{"type":"number"}}`},
		{`{"properties":{"a":true,"b":false},"required":["a","a","b","ghost"]}`, `{"type":"object","properties":{"a":{}},"required":["a"]}`},
		{`{"type":"object","required":["ghost"],"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"type":"object"}`},
		{`{"type":"object","patternProperties":{"^a":{}},"additionalProperties":false}`, `{"type":"object"}`},
		{`{"examples":["x","y"],"minLength":"1","maxItems":-1,"maximum":1e999,"default":[1e999],"enum":"a","description":7,"Type":7}`, `{"example":"x"}`},
		{
			`{"properties":{"$top":{"description":"Rows."}},"required":["$top"]}`,
			`{"type":"object","properties":{"top":{"description":"Rows. ($top)"}},"required":["top"]}`,
		},
	} {
		root := Inline(Root(`{"properties":{"v":` + c[0] + `}}`))
		if got := string(Portable(root, NewAliases(root)).Properties().Get("v")); got != c[1] {
			t.Errorf("%s:\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func aliasesOf(names ...string) Aliases {
	var properties Object
	for _, name := range names {
		properties = append(properties, Member{name, []byte("{}")})
	}
	return NewAliases(Object{{"properties", properties.Encode()}})
}

func TestAliasesAreValidDistinctAndStable(t *testing.T) {
	plain := []string{"id", "a.b-c", aliasesOf("省份")["省份"]}
	odd := []string{"$filter", "page[size]", "Sent<", "Sent>", "$id", "@x", "#x", "城市", "省份", "", "$queqiao_confirm", strings.Repeat("x", 65)}
	aliases := aliasesOf(slices.Concat(plain, odd)...)
	all := slices.AppendSeq(slices.Clone(plain), maps.Values(aliases))
	slices.Sort(all)
	if len(slices.Compact(all)) != len(plain)+len(odd) {
		t.Errorf("names repeat, or have no alias: %q", aliases)
	}
	valid := regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	for name, alias := range aliases {
		if !valid.MatchString(alias) || alias == "queqiao_confirm" {
			t.Errorf("%q is offered as %q", name, alias)
		}
	}
	if got := []string{aliases["$filter"], aliases["page[size]"], aliases["Sent<"]}; !slices.Equal(got, []string{"filter", "page_size", "Sent_lt"}) {
		t.Errorf("got %q", got)
	}
	slices.Reverse(odd)
	if diff := cmp.Diff(aliases, aliasesOf(slices.Concat(odd, plain)...)); diff != "" {
		t.Errorf("the order of properties changes aliases: %s", diff)
	}
}
