package configfile_test

import (
	"testing"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestAlertChannels(t *testing.T) {
	config := read(t, `{"alertChannels": {
		"team": "https://h/robot?key=${KEY}",
		"phone": {"url": "https://h/topic", "kind": "NTFY", "secret": "${KEY}", "language": "zh", "enabled": false},
		"off and broken": {"enabled": false},
		"typo": {"url": "https://h", "kind": "wechat"},
		"stray": {"url": "https://h", "token": "t"}}}`, "KEY", "k")
	same(t, "channels", &v1.Config{Channels: config.GetChannels()}, `
		channels {name: "team" url: "https://h/robot?key=k"}
		channels {name: "phone" url: "https://h/topic" kind: CHANNEL_KIND_NTFY secret: "k" language: "zh-CN" enabled: false}`)
	if skipped := config.GetSkipped(); len(skipped) != 2 || skipped[0].GetName() != "typo" || skipped[1].GetCause().GetCode() != "config_unknown_key" {
		t.Errorf("skipped = %v", skipped)
	}
	if _, err := configfile.Read([]byte(`{"mcpServers": {}, "alertChannel": {"a": "https://h"}}`), configfile.Options{}); err == nil {
		t.Error("a mistyped section was passed over, which would remove every channel")
	}
}
