package history

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset/search"
	"queqiao/services/registry/access"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

var badSpan = &cause.Kind{
	Code: "bad_time_span", Status: codes.InvalidArgument,
	EN: "The start time must be valid and before the end time.",
	ZH: "开始时间必须有效且早于结束时间。",
}

// A filter is a CallFilter as the queries take it. Nil fields match anything.
type filter struct {
	tenantID                   string
	endpointID, serverID, tool *string
	group                      *string
	outcomes                   []int32
	words                      search.Words
	// The tools that have words, by name and by server id and name. findTools sets them.
	tools, serverTools []string
	start, end         time.Time // the end is not included
}

// newFilter fills in a missing end with now, and a missing start with defaultSpan before the end.
func (s *Service) newFilter(ctx context.Context, given *v1.CallFilter, defaultSpan time.Duration) (filter, error) {
	f := filter{
		tenantID:   access.From(ctx).TenantID,
		endpointID: optional(given.GetEndpointId()), serverID: optional(given.GetServerId()), tool: optional(storedTool(given.GetTool())),
		group: optional(given.GetGroup()), words: search.Split(given.GetSearch()), end: time.Now(),
	}
	if f.group != nil {
		if err := group.Exists(ctx, s.store, f.tenantID, *f.group); err != nil {
			return f, err
		}
	}
	if len(given.GetOutcomes()) > 0 {
		f.outcomes = resource.Numbers(given.GetOutcomes())
	}
	start, end := given.GetStartTime(), given.GetEndTime()
	if end != nil {
		f.end = end.AsTime()
	}
	if f.start = f.end.Add(-defaultSpan); start != nil {
		f.start = start.AsTime()
	}
	if start != nil && !start.IsValid() || end != nil && (!end.IsValid() || !f.start.Before(f.end)) {
		return f, badSpan.New().On("filter.start_time")
	}
	return f, nil
}

// findTools turns the filter's words into the tools that were called by such a name within its span.
func (f *filter) findTools(ctx context.Context, tx *store.Store) error {
	if len(f.words) == 0 {
		return nil
	}
	called, err := tx.CallNames(ctx, f.tenantID, f.start.Truncate(day).UnixMicro(), f.end.UnixMicro())
	if err != nil {
		return fmt.Errorf("search the names of tools: %w", err)
	}
	f.tools = []string{} // nil would match every tool
	for _, name := range called {
		// Leaving out other servers' tools spares a walk through all of this server's calls when none is left.
		if (f.serverID == nil || *f.serverID == name.ServerID) && f.words.In(name.Tool, name.AgentTool) {
			f.tools, f.serverTools = append(f.tools, name.Tool), append(f.serverTools, name.ServerID+name.Tool)
		}
	}
	return nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
