package mcpconn

import (
	"fmt"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson/jsonwalk"
)

// What a server may send to a client during a call.
const (
	MethodSample    = "sampling/createMessage"
	MethodElicit    = "elicitation/create"
	MethodListRoots = "roots/list"
	MethodProgress  = "notifications/progress"
	MethodLog       = "notifications/message"
	MethodCancelled = "notifications/cancelled"
)

// CannotAsk refuses a server's question. Servers quote it in the tool's error, so it is worded for the model.
var CannotAsk = &cause.Kind{
	Code: "input_required",
	EN:   "The tool stopped to ask for more input, which cannot be given here. Give every argument in the call.",
	ZH:   "工具中途要求补充信息，但此处无法交互，请在调用时一次给全参数。",
}

// Capabilities are the kinds of question that a client answers.
type Capabilities uint8

// The capabilities that cross the bridge.
const (
	Sampling Capabilities = 1 << iota
	SamplingWithTools
	FormElicitation
	URLElicitation
	Roots
)

// ReadCapabilities reads what a client declares, as valid JSON or nothing.
func ReadCapabilities(declared []byte) (c Capabilities) {
	sampling, elicitation := jsonwalk.Get(declared, "sampling"), jsonwalk.Get(declared, "elicitation")
	url := jsonwalk.Get(elicitation, "url")
	for capability, value := range map[Capabilities][]byte{
		Sampling: sampling, SamplingWithTools: jsonwalk.Get(sampling, "tools"), Roots: jsonwalk.Get(declared, "roots"),
		FormElicitation: jsonwalk.Get(elicitation, "form"), URLElicitation: url,
	} {
		if IsObject(value) {
			c |= capability
		}
	}
	if IsObject(elicitation) && !IsObject(url) { // with no mode named, it takes forms
		c |= FormElicitation
	}
	return c
}

// IsObject reports whether a JSON value, with no space before it, is an object.
func IsObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }

// declaration is the inverse of ReadCapabilities.
func (c Capabilities) declaration() string {
	object := func(members ...string) string {
		return "{" + strings.Join(slices.DeleteFunc(members, func(m string) bool { return m == "" }), ",") + "}"
	}
	member := func(of Capabilities, key string, members ...string) string {
		if c&of == 0 {
			return ""
		}
		return `"` + key + `":` + object(members...)
	}
	return object(
		member(Sampling, "sampling", member(SamplingWithTools, "tools")),
		member(FormElicitation|URLElicitation, "elicitation", member(FormElicitation, "form"), member(URLElicitation, "url")),
		member(Roots, "roots"),
	)
}

// Answer reports whether a client with c can answer a question.
func (c Capabilities) Answer(method string, params []byte) bool {
	switch {
	case method == MethodSample && jsonwalk.Get(params, "tools") != nil:
		return c&SamplingWithTools != 0
	case method == MethodSample:
		return c&Sampling != 0
	case method == MethodElicit && string(jsonwalk.Text(jsonwalk.Get(params, "mode"))) == "url":
		return c&URLElicitation != 0
	case method == MethodElicit:
		return c&FormElicitation != 0
	}
	return method == MethodListRoots && c&Roots != 0
}

// A Level is a log message's severity. Higher is worse, and zero is none.
type Level uint8

var levelNames = []string{"", "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// ReadLevel returns zero for a JSON value that names no level.
func ReadLevel(value []byte) Level {
	return Level(max(slices.Index(levelNames, string(jsonwalk.Text(value))), 0))
}

// ClientFeatures are what the client behind a call takes while the call runs.
type ClientFeatures struct {
	Capabilities Capabilities
	Progress     bool
	// Logs is the lowest level that it wants, or zero for no log messages.
	Logs Level
	// Client tells it from every other client, in letters and digits.
	Client string
}

const featuresFormat = "%d %t %d %s"

// String encodes o for ParseFeatures.
func (o ClientFeatures) String() string {
	return fmt.Sprintf(featuresFormat, o.Capabilities, o.Progress, o.Logs, o.Client)
}

// ParseFeatures returns no features for text that String did not make.
func ParseFeatures(text string) (o ClientFeatures) {
	if _, err := fmt.Sscanf(text, featuresFormat, &o.Capabilities, &o.Progress, &o.Logs, &o.Client); err != nil || int(o.Logs) >= len(levelNames) {
		return ClientFeatures{}
	}
	return o
}
