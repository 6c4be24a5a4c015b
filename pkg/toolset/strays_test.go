package toolset

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestMistypedNamesInABindingGetAdvice(t *testing.T) {
	c := catalogOf("s", "get_user", "free")
	c.Tools[0].InputSchema = `{"properties":{"user_id":{}}}`
	route, lookup := bindAll(c)
	route.Bindings[0].ExcludedTools = []string{"get_userz", "free"}
	route.Bindings[0].Shapes = map[string]*v1.ToolShape{
		"get_user": {Pinned: map[string]string{"userId": "1", "user_idd": "1"}},
		"free":     {Pinned: map[string]string{"anything": "1"}},
		"gone":     {Name: "renamed"},
	}
	var got []string
	for _, a := range Build(route, lookup).Preview(nil).GetAdvice() {
		got = append(got, a.GetTool()+":"+a.GetCause().GetCode())
	}
	want := []string{"get_user:pin_names_no_parameter", "get_userz:binding_names_no_tool", "gone:binding_names_no_tool", "get_user:setting_mistyped", "get_user:description_missing"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMisfitPins(t *testing.T) {
	tool := &v1.Tool{Name: "t", InputSchema: `{"$defs":{"N":{"type":"integer","maximum":10}},"properties":{
		"page_size":{"$ref":"#/$defs/N"},"user":{"type":"string"},"room":{"enum":["hall"]},"loop":{"type":"string","not":{"$dynamicRef":"#"}},"tags":{"type":"array","items":{"type":"string"}}}}`}
	for pin, misfit := range map[[2]string]bool{
		{"page_size", `10`}: false, {"page_size", `11`}: true, {"pageSize", `"5"`}: true, {"page_size", `1.5`}: true, {"page_size", ``}: false,
		{"user", `"ann"`}: false, {"user", `7`}: true, {"user", `null`}: false,
		{"loop", `"a"`}: false, {"loop", `1`}: true,
		{"room", `"hall"`}: false, {"room", `"Hall"`}: true, {"tags", `["a"]`}: false, {"tags", `"a"`}: true, {"undeclared", `1`}: false,
	} {
		if got := MisfitPins(tool, map[string]string{pin[0]: pin[1]}); (len(got) > 0) != misfit {
			t.Errorf("%s gives %v", pin, got)
		}
	}
}
