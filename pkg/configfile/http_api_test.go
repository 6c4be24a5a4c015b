package configfile_test

import (
	"strings"
	"testing"
)

func TestAFaultyHTTPToolIsPlacedAtItsSetting(t *testing.T) {
	const server = `{"type": "http-tools", "url": "http://h", "httpTools": {"sound": {}, "t": {` + "\n" + `"body": "a={a}"}}`
	config := read(t, `{"mcpServers": {"form": `+server+`, "headers": {"Content-Type": "multipart/form-data"}}, "json": `+server+`}}}`)
	skipped := config.GetSkipped()
	if len(config.GetServers()) != 1 || len(skipped) != 1 ||
		!strings.HasPrefix(skipped[0].GetCause().GetMessage(), `Line 3, column 9: Tool "t": Its body must be JSON`) {
		t.Errorf("read %v", config)
	}
}
