package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/calendar"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/store"
)

// Zone returns the caller's time zone, or the service's for a call with no endpoint.
func (c Call) Zone(ctx context.Context, st *store.Store) (*time.Location, error) {
	name := st.DefaultZone
	if c.EndpointID != "" {
		var err error
		if name, err = endpoint.TimeZone(ctx, st, c.EndpointID); err != nil {
			return nil, err
		}
	}
	zone := calendar.Zone(name)
	if zone == nil {
		return nil, calendar.BadZone.New()
	}
	return zone, nil
}

// Now returns the tool that tells the time.
func Now(st *store.Store) Tool {
	tool := NewTool(&mcp.Tool{
		Name: "now", Description: "Gets the local date, weekday and time.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{}}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, func(ctx context.Context, call Call, _ struct{}) (string, error) {
		zone, err := call.Zone(ctx, st)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s (%s)", time.Now().In(zone).Format("2006-01-02 Monday 15:04:05 -07:00"), zone), nil
	})
	tool.WithoutEndpoint = true
	return tool
}
