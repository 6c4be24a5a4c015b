package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/calendar"
)

// Now returns the tool that tells the time. zoneOf names an endpoint's time zone, or the default one for "".
func Now(zoneOf func(ctx context.Context, endpointID string) (string, error)) Tool {
	tool := NewTool(&mcp.Tool{
		Name: "now", Description: "Gets the local date, weekday and time.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{}}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, func(ctx context.Context, call Call, _ struct{}) (string, error) {
		name, err := zoneOf(ctx, call.EndpointID)
		if err != nil {
			return "", err
		}
		zone := calendar.Zone(name)
		if zone == nil {
			return "", calendar.BadZone.New()
		}
		return fmt.Sprintf("%s (%s)", time.Now().In(zone).Format("2006-01-02 Monday 15:04:05 -07:00"), zone), nil
	})
	tool.WithoutEndpoint = true
	return tool
}
