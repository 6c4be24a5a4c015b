package toolset

import (
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func toolOf(source *v1.Tool, shape *v1.ToolShape) *Tool {
	return newTool(source.GetName(), catalogOf("s"), source, plainForm(source), nil, shape)
}

func TestAToolThatOnlyReadsDoesNotAsk(t *testing.T) {
	for annotations, want := range map[string]bool{
		`{"readOnlyHint":true,"destructiveHint":true}`:  false,
		`{"readOnlyHint":false,"destructiveHint":true}`: true,
	} {
		if got := toolOf(&v1.Tool{Annotations: annotations}, nil).Confirm; got != want {
			t.Errorf("%s: asks is %v", annotations, got)
		}
	}
}

func TestOnlyAVoiceAgentGetsThePortableSchema(t *testing.T) {
	const original = `{"type":"object","properties":{"$n":{"type":"int","exclusiveMinimum":0}},"oneOf":[{"required":["$n"]}]}`
	tool := toolOf(&v1.Tool{Name: "t", InputSchema: original}, nil)
	want := `{"type":"object","properties":{"n":{"type":"integer","minimum":1,"description":"($n)"}},"required":["n"]}`
	if got := string(tool.AppendEntry(nil)); !strings.Contains(got, want) {
		t.Errorf("a voice agent gets %s", got)
	}
	if got := string(tool.appendFullEntry(nil)); !strings.Contains(got, original) {
		t.Errorf("an outlet's client gets %s", got)
	}
	pinned := toolOf(tool.Source, &v1.ToolShape{Pinned: map[string]string{"$n": "1"}})
	if got := string(pinned.appendFullEntry(pinned.AppendEntry(nil))); strings.Contains(got, `$n`) || strings.Contains(got, `"n"`) {
		t.Errorf("a pinned argument shows: %s", got)
	}
}

func TestHomeAssistant(t *testing.T) {
	const input = `{"properties":{"name":{"type":"string"},"floor":{"type":"string"},"domain":{"type":"array"},"device_class":{"type":"array"}}}`
	for _, c := range []struct {
		server, tool, given string
		confirm             *bool
		sent                string
		asks                bool
	}{
		{server: "home-assistant", tool: "HassTurnOn", given: `{"name":"lamp","floor":" "}`, sent: `{"name":"lamp"}`},
		{server: "home-assistant", tool: "intent__HassTurnOff", given: `{"name":"","domain":["light"],"queqiao_confirm":""}`, sent: `{"domain":["light"]}`},
		{server: "home-assistant", tool: "assist__light__HassLightSet", given: `{}`, sent: `{}`},
		{server: "home-assistant", tool: "HassTurnOn", given: `{"domain":["lock"]}`, sent: `{"domain":["lock"]}`},
		{server: "home-assistant", tool: "HassTurnOff", given: `{"domain":["light"],"domain":"[\"lock\"]"}`, sent: `{"domain":["lock"]}`, asks: true},
		{server: "home-assistant", tool: "HassTurnOff", given: `{"domain":"lock"}`, sent: `{"domain":"lock"}`, asks: true},
		{server: "home-assistant", tool: "HassTurnOff", given: `{"domain":"lock"}`, confirm: new(false), sent: `{"domain":"lock"}`},
		{server: "home-assistant", tool: "HassTurnOff", given: `{}`, confirm: new(true), sent: `{}`, asks: true},
		{server: "home-assistant", tool: "HassTurnOn", given: `{"device_class":["garage"]}`, sent: `{"device_class":["garage"]}`, asks: true},
		{server: "home-assistant", tool: "homeassistant__call_action", given: `{}`, sent: `{}`, asks: true},
		{server: "home-assistant", tool: "script__wipe", given: `{}`, sent: `{}`, asks: true},
		{server: "other", tool: "HassTurnOn", given: `{"floor":""}`, sent: `{"floor":""}`, asks: true},
	} {
		source := &v1.Tool{Name: c.tool, InputSchema: input, Annotations: `{"readOnlyHint":false,"destructiveHint":true}`}
		MarkHomeAssistant(c.server, []*v1.Tool{source})
		tool := toolOf(source, &v1.ToolShape{Confirm: c.confirm})
		sent, err := tool.AppendArguments(nil, []byte(c.given), nil)
		if asks := tool.AsksFirst(sent); err != nil || string(sent) != c.sent || asks != c.asks {
			t.Errorf("%s of %s with %s: sent %s, %v; asks is %v", c.tool, c.server, c.given, sent, err, asks)
		}
		if c.asks && !strings.Contains(string(tool.AppendEntry(nil)), ConfirmArgument) {
			t.Errorf("%s asks, and takes no code", c.tool)
		}
	}
}
