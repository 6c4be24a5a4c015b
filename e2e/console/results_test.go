package console

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestTickingFieldsShortensAResult(t *testing.T) {
	t.Parallel()
	w, tools := newWorld(t, harness.Options{}), emptyServer()
	tools.AddTool(&mcp.Tool{Name: "forecast", Description: "Tells the weather of the next days.", InputSchema: json.RawMessage(noArguments)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			const text = `{"code": "200", "daily": [{"textDay": "\u6674", "max-temp": 9.0, "uv": 2}, {"textDay": "\u96e8", "max-temp": 7.5, "uv": 1}]}`
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
		})
	hall, server := w.addEndpoint(&v1.Endpoint{Name: "Hall"}), w.addMCP("Weather", tools)
	shape, b := "/bindings/"+w.bind(hall, server)+"/shape?tool=forecast", w.ownerAt(t, desk)
	save := func(label, value, want string) {
		t.Helper()
		b.open(shape)
		b.fill(label, value)
		b.click("Save")
		b.see(want)
	}
	try := func(want ...string) {
		t.Helper()
		b.open(shape)
		b.click("Try a call and tick the fields")
		b.click("Call the tool")
		b.see(want...)
	}

	save("Fields to keep (one a line)", "$.daily[", "is not a JSONPath")
	save("Fields to keep (one a line)", "$.dayly", "Shorter result")
	try("None of the fields to keep is in the result", `{"code":"200","daily":[{"textDay":"晴"`)
	harness.Eventually(t, func() error {
		preview := must(v1.NewEndpointServiceClient(w.Operator).PreviewEndpoint(w.ctx, &v1.PreviewEndpointRequest{Id: hall})).in(t)
		if advice := preview.GetAdvice(); len(advice) == 0 || !strings.HasPrefix(advice[0].GetCause().GetMessage(), "At its last call: None of the fields") {
			return fmt.Errorf("the endpoint's advice is %v", advice)
		}
		return nil
	})
	for _, path := range []string{"$.dayly", "$.daily[*].textDay", `$.daily[*]["max-temp"]`} {
		b.click(path)
	}
	b.click("Keep only these")
	b.see("Save to keep them")
	b.click("Save")
	b.see("Saved.")
	try(`{"daily":[{"textDay":"晴","max-temp":9.0},{"textDay":"雨","max-temp":7.5}]}`)

	save("Sentence to say", "{city}", "is none of these")
	save("Sentence to say", "今明两天{$.daily[*].textDay}", "Saved.")
	try("今明两天晴、雨")
}
