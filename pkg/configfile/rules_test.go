package configfile

import (
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestRulesAddToThoseOfTheServersEntry(t *testing.T) {
	config, err := Read([]byte(`{
		"mcpServers": {"lamps": {"url": "https://lamps.test", "allow": "now.hour < 21", "refusal": "Bedtime.",
			"tools": {"dim": {"allow": {"when": "args.level <= 60", "refusal": "Too bright."}}}}},
		"groups": {"kids": {"servers": ["lamps"], "allow": ["now.weekday < 6", "endpoint.name != '${HOME}'"], "refusal": "No."}},
		"endpoints": {"a": {"outletOnly": true, "servers": {"lamps": {"allow": [], "tools": {"dim": {"allow": "args.level <= 90"}}}}}}
	}`), Options{})
	if err != nil || len(config.GetSkipped()) > 0 {
		t.Fatal(config.GetSkipped(), err)
	}
	own, group := config.GetServers()[0].GetEndpointBindings()["a"], config.GetGroups()[0]
	for _, c := range []struct {
		rules []*v1.Rule
		want  string
	}{
		{own.GetAllow(), "now.hour < 21|Bedtime.;"},
		{own.GetShapes()["dim"].GetAllow(), "args.level <= 60|Too bright.;args.level <= 90|;"},
		{group.GetBindings()["lamps"].GetShapes()["dim"].GetAllow(), "args.level <= 60|Too bright.;"},
		{group.GetAllow(), "now.weekday < 6|No.;endpoint.name != '${HOME}'|No.;"},
	} {
		var got string
		for _, rule := range c.rules {
			got += rule.GetWhen() + "|" + rule.GetRefusal() + ";"
		}
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAnEntryWithAFaultyRuleIsSkipped(t *testing.T) {
	for setting, want := range map[string]string{
		`"allow": "level <= 60"`:                      "unknown name",
		`"allow": [""]`:                               "cannot be read",
		`"allow": {"if": "true"}`:                     `"if" is not a setting`,
		`"allow": {"refusal": "No."}`:                 `"when" is missing`,
		`"allow": {"when": "true"}, "refusal": "No."`: "needs an expression",
		`"alow": "false"`:                             `Did you mean "allow"`,
		`"rules": [{"when": "false"}]`:                `Did you mean "allow"`,
	} {
		config, err := Read([]byte(`{"mcpServers": {"lamps": {"url": "https://lamps.test", `+setting+`}}}`), Options{})
		if err != nil || len(config.GetServers()) > 0 || !strings.Contains(config.GetSkipped()[0].GetCause().GetMessage(), want) {
			t.Errorf("%s gave %v, %v", setting, config, err)
		}
	}
}
