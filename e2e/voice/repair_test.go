package voice

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

// newHomeAssistant returns a server with Home Assistant's name and annotations, whose tool repeats its arguments.
func newHomeAssistant() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "home-assistant", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{
		Name: "intent__HassTurnOff", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)},
		InputSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},"floor":{"type":"string"},"domain":{"type":"array"}}}`),
	}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "got " + string(request.Params.Arguments)}}}, nil
	})
	return server
}

const ordersDocument = `{"openapi":"3.0.3","info":{"title":"Orders","version":"1"},"paths":{"/orders":{"post":{"operationId":"order",
"parameters":[{"name":"$top","in":"query","schema":{"type":"array","items":{"type":"integer"}}}],
"requestBody":{"content":{"application/json":{"schema":{"properties":{"to":{"properties":{"@zip":{"type":"string"},"floor":{"type":"integer"}}}}}}}}}}}}`

func TestCarelessArgumentsReachEachKindOfServerRepaired(t *testing.T) {
	t.Parallel()
	type object = harness.Object
	api := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/openapi.json") {
			fmt.Fprint(w, ordersDocument)
			return
		}
		body, _ := io.ReadAll(r.Body) // a short read fails the comparison
		fmt.Fprintf(w, "got %v %s", r.URL.Query(), body)
	}))
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	harness.Serve(t, harness.Options{Config: object{
		"mcpEndpoint": agent.URL(),
		"mcpServers": object{
			"home":   object{"url": harness.ServeHTTP(t, harness.MCPHandler(newHomeAssistant()))},
			"orders": object{"type": "openapi", "url": api + "/openapi.json", "baseUrl": api, "tools": []string{"order"}},
			"lamps": object{"type": "http-tools", "url": api, "httpTools": object{"dim": object{
				"inputSchema": json.RawMessage(`{"properties":{"levels[]":{"type":"list","items":{"type":"int"}},"day":{"format":"date"}}}`),
				"path":        "/dim?day={day}&level={levels[]}",
			}}},
		},
	}})
	for _, tool := range []string{"intent__HassTurnOff", "order", "dim"} {
		_, err := agent.WaitForTool(harness.Context(t), tool)
		must(t, err)
	}

	harness.ExpectCall(t, agent, "order", `{"top":"[1,2]","to":"{\"zip\":100000,\"floor\":null}"}`, `got map[$top:[1 2]] {"to":{"@zip":"100000"}}`)
	harness.ExpectCall(t, agent, "dim", `{"levels":"[\"7\"]","day":""}`, `got map[level:[7]]`)
	harness.ExpectCall(t, agent, "intent__HassTurnOff", `{"name":"lamp","floor":""}`, `got {"name":"lamp"}`)

	_, code, _ := strings.Cut(harness.ExpectCall(t, agent, "intent__HassTurnOff", `{"name":"shed","domain":["lock"]}`, "Nothing was run").Text, "queqiao_confirm=")
	// A server that reads the first of two keys must not open what was not confirmed.
	harness.ExpectCall(t, agent, "intent__HassTurnOff", `{"name":"safe","name":"shed","domain":["lock"],"queqiao_confirm":"`+code+`"}`,
		`got {"name":"shed","domain":["lock"]}`)
}
