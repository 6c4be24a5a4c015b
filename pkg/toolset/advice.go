package toolset

import (
	"slices"
	"strings"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
	"queqiao/pkg/toolset/search"
)

const (
	// comfortableTools is where voice models begin to pick the wrong tool.
	comfortableTools = 20
	// comfortableDepth allows a list of flat objects; models fill in deeper ones badly.
	comfortableDepth = 2
	// tellingTerms is how many words a description must add to the tool's name.
	tellingTerms = 2
	// judgedBytes of a description are read for advice, which searches them for each parameter.
	judgedBytes = 4 << 10
)

// xiaozhiTools are functions that Xiaozhi servers give every agent.
var xiaozhiTools = []string{"get_weather", "play_music", "handle_exit_intent"}

var (
	overBudget = &cause.Kind{
		Code: "list_over_budget",
		EN:   "The tool list is %d bytes, over its budget of %d. Bind fewer tools, shorten descriptions, or turn on tool search.",
		ZH:   "工具列表有 %d 字节，超出了 %d 字节的预算。请减少绑定的工具、缩短描述，或开启工具搜索。",
	}
	tooManyTools = &cause.Kind{
		Code: "too_many_tools",
		EN:   "%d tools are listed, and voice models choose badly among more than %d. Bind fewer, or turn on tool search.",
		ZH:   "列出了 %d 个工具，而超过 %d 个时语音模型容易选错。请减少绑定的工具，或开启工具搜索。",
	}
	noDescription = &cause.Kind{
		Code: "description_missing",
		EN:   "It has no description, so the model must guess from its name. Write one that says when to use it.",
		ZH:   "此工具没有描述，模型只能凭名字猜测。请写明什么时候该用它。",
	}
	vagueDescription = &cause.Kind{
		Code: "description_vague",
		EN:   "Its description adds little to its name. Say what it does and when to use it.",
		ZH:   "此工具的描述几乎只是重复名字。请写明它做什么、什么时候该用它。",
	}
	undocumented = &cause.Kind{
		Code: "parameters_undocumented",
		EN:   "These parameters have no description: %s. Explain them in the tool's description, or pin them.",
		ZH:   "这些参数没有说明：%s。请在工具描述中解释，或将它们设为固定参数。",
	}
	deeplyNested = &cause.Kind{
		Code: "parameters_nested",
		EN:   "These parameters are deeply nested, which voice models fill in badly: %s. Pin them if you can.",
		ZH:   "这些参数嵌套太深，语音模型很难填对：%s。如果可以，请将它们设为固定参数。",
	}
	shadowsXiaozhi = &cause.Kind{
		Code: "name_shadows_xiaozhi",
		EN:   "Xiaozhi has its own %s, and only one of the two will be used. Rename this one.",
		ZH:   "小智自带同名工具 %s，两者只有一个会生效。请重命名此工具。",
	}
)

// Advise returns hints for a server's tools, as they would be if all were bound unshaped.
func Advise(tools []*v1.Tool) []*v1.Advice {
	s := ForServer(&clusterv1.Catalog{Tools: tools})
	for _, tool := range s.tools {
		tool.listed, tool.Description = true, tool.Source.GetDescription()
	}
	return s.advise()
}

func (s *Set) advise() (all []*v1.Advice) {
	listed := 0
	for _, tool := range s.tools {
		if tool.listed {
			listed++
		}
		for _, hint := range tool.hints() {
			all = append(all, advice(tool.Name, hint))
		}
	}
	if listed > comfortableTools {
		all = slices.Insert(all, 0, advice("", tooManyTools.New(listed, comfortableTools)))
	}
	return all
}

func advice(tool string, hint *cause.Error) *v1.Advice {
	return &v1.Advice{Tool: tool, Cause: hint.Cause}
}

func (t *Tool) hints() (hints []*cause.Error) {
	if t.mistyped != nil {
		hints = append(hints, t.mistyped)
	}
	if t.listed && slices.Contains(xiaozhiTools, t.Name) {
		hints = append(hints, shadowsXiaozhi.New(t.Name))
	}
	description := t.Description[:min(len(t.Description), judgedBytes)]
	inName := search.Terms(t.Name[:min(len(t.Name), maxNameLength)])
	added := slices.DeleteFunc(search.Terms(description), func(term string) bool { return slices.Contains(inName, term) })
	if strings.TrimSpace(t.Description) == "" || t.Description == t.Name {
		hints = append(hints, noDescription.New())
	} else if len(added) < tellingTerms {
		hints = append(hints, vagueDescription.New())
	}
	var bare, deep []string
	for _, m := range schema.Parse(t.form.inlined).Properties() {
		property := schema.Parse(m.Value)
		// Python servers explain their parameters in the tool's description, as "name: meaning".
		if len(jsonwalk.Text(property.Get("description"))) == 0 && property.Get("enum") == nil && !explains(description, m.Key) {
			bare = append(bare, m.Key)
		}
		if nesting(property) > comfortableDepth {
			deep = append(deep, m.Key)
		}
	}
	if bare != nil {
		hints = append(hints, undocumented.New(strings.Join(bare, ", ")))
	}
	if deep != nil {
		hints = append(hints, deeplyNested.New(strings.Join(deep, ", ")))
	}
	return hints
}

func explains(description, parameter string) bool {
	return slices.ContainsFunc([]string{":", "：", " ("}, func(mark string) bool { return strings.Contains(description, parameter+mark) })
}

// nesting counts the objects and arrays that a value of this schema may be wrapped in.
func nesting(s schema.Object) (deepest int) {
	for _, m := range s.Properties() {
		deepest = max(deepest, 1+nesting(schema.Parse(m.Value)))
	}
	if items := s.Get("items"); items != nil {
		deepest = max(deepest, 1+nesting(schema.Parse(items)))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		for alternative := range jsonwalk.Elements(s.Get(keyword)) {
			deepest = max(deepest, nesting(schema.Parse(alternative)))
		}
	}
	return deepest
}
