package outlet

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
)

func TestTheTypeScriptSDKUsesTheOutlet(t *testing.T) {
	t.Parallel()
	node := harness.Node(t)
	o := newOutlet(t)
	client := exec.CommandContext(harness.Context(t), node, "testdata/client.mjs")
	client.Env, client.Stderr = append(os.Environ(), "OUTLET_URL="+o.url, "OUTLET_KEY="+o.key.GetSecret()), t.Output()
	output, err := client.Output()
	must(t, err)

	type result struct{ Content []struct{ Type, Text string } }
	var got struct {
		Tools       []*mcp.Tool
		Echo, Mixed result
		Count       struct{ StructuredContent map[string]any }
	}
	must(t, json.Unmarshal(output, &got))
	count := slices.IndexFunc(got.Tools, func(tool *mcp.Tool) bool { return tool.Name == "count" })
	if count < 0 || got.Tools[count].OutputSchema == nil || got.Count.StructuredContent["n"] == nil ||
		got.Echo.Content[0].Text != `{"text":"你好"}` || len(got.Mixed.Content) != 3 || got.Mixed.Content[1].Type != "image" {
		t.Errorf("the client got %s", output)
	}
}
