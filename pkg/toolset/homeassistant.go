package toolset

import (
	"regexp"
	"slices"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

const (
	// homeAssistantName is what Home Assistant's MCP server calls itself, as do the add-ons that dial in for it.
	homeAssistantName = "home-assistant"
	// homeAssistantKey is the annotation by which its tools are known after discovery.
	homeAssistantKey = "queqiao/homeAssistant"
)

// intentName finds the intent in "HassTurnOn", and after the prefixes of newer versions, as in "intent__HassTurnOn".
var intentName = regexp.MustCompile(`(?:^|__|\.)(Hass[A-Z][A-Za-z]*)$`)

// homeAssistantRisks are the calls to intents that let someone into the house: turning a lock off unlocks it,
// and turning a door on opens it. A call that gives only a device's name cannot be told from one for a lamp.
var homeAssistantRisks = map[string]*riskyValues{
	"HassTurnOff":     {"domain", []string{"lock"}},
	"HassTurnOn":      {"device_class", []string{"door", "garage", "gate"}},
	"HassSetPosition": {"device_class", []string{"door", "garage", "gate"}},
}

// riskyValues are those of one argument, which holds a text or a list of texts.
type riskyValues struct {
	argument string
	values   []string
}

func (r *riskyValues) among(arguments []byte) bool {
	given := jsonwalk.Get(arguments, r.argument)
	return slices.ContainsFunc(append(slices.Collect(jsonwalk.Elements(given)), given), func(value []byte) bool {
		return slices.Contains(r.values, string(jsonwalk.Text(value)))
	})
}

// MarkHomeAssistant notes in tools' annotations that they are Home Assistant's, if their server's own name says so.
func MarkHomeAssistant(serverName string, tools []*v1.Tool) {
	if serverName != homeAssistantName {
		return
	}
	for _, tool := range tools {
		tool.Annotations = string(schema.Parse(objectOrNil(tool.GetAnnotations())).With(homeAssistantKey, []byte("true")).Encode())
	}
}

func isHomeAssistant(tool *v1.Tool) bool {
	annotations := tool.GetAnnotations()
	return strings.Contains(annotations, homeAssistantKey) && string(jsonwalk.Get(objectOrNil(annotations), homeAssistantKey)) == "true"
}

// homeAssistantIntent returns the intent that a tool stands for, or "". Intents are the everyday tools: they reach
// only what the owner has exposed to voice assistants. They are marked destructive because that is Home Assistant's
// default. Its scripts and its administration tools are not intents, and can do anything.
func homeAssistantIntent(tool *v1.Tool) string {
	if !isHomeAssistant(tool) {
		return ""
	}
	if match := intentName.FindStringSubmatch(tool.GetName()); match != nil {
		return match[1]
	}
	return ""
}
