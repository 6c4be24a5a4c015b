// Package tools stores the tools that discovery finds, and how they drift.
package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// keptChanges is a few releases' worth of changes to a large server.
	keptChanges = 200
	// keptTextBytes of each text in a change are as much as anyone compares. All changes are read at once.
	keptTextBytes = 16 << 10
)

// OfServers returns tools by server id, each list in its server's order.
func OfServers(ctx context.Context, st *store.Store, serverIDs []string) (map[string][]*v1.Tool, error) {
	rows, err := st.Tools(ctx, serverIDs)
	if err != nil {
		return nil, fmt.Errorf("load tools: %w", err)
	}
	byServer := map[string][]*v1.Tool{}
	for _, row := range rows {
		byServer[row.ServerID] = append(byServer[row.ServerID], &v1.Tool{
			Name: row.Name, Title: row.Title, Description: row.Description,
			InputSchema: row.InputSchema, OutputSchema: row.OutputSchema, Annotations: row.Annotations,
			Resource: row.Resource, OptIn: row.OptIn, AddedLater: row.AddedLater,
		})
	}
	return byServer, nil
}

// Of returns one server's tools.
func Of(ctx context.Context, st *store.Store, serverID string) ([]*v1.Tool, error) {
	byServer, err := OfServers(ctx, st, []string{serverID})
	return byServer[serverID], err
}

// Defaults returns servers' tool defaults by id, without pinned values.
func Defaults(ctx context.Context, st *store.Store, serverIDs ...string) (map[string]*v1.ToolDefaults, error) {
	rows, err := st.ShownSourceSettings(ctx, serverIDs)
	if err != nil {
		return nil, fmt.Errorf("load tool defaults: %w", err)
	}
	byServer := make(map[string]*v1.ToolDefaults, len(rows))
	for _, row := range rows {
		settings, err := store.Decode[v1.Server](row.ShownSettings)
		if err != nil {
			return nil, err
		}
		byServer[row.ID] = settings.GetToolDefaults()
	}
	return byServer, nil
}

// Bindable returns tools by server id as bindings see them: those that are switched off must be chosen by name.
func Bindable(ctx context.Context, st *store.Store, serverIDs ...string) (map[string][]*v1.Tool, error) {
	byServer, err := OfServers(ctx, st, serverIDs)
	if err != nil {
		return nil, err
	}
	defaults, err := Defaults(ctx, st, serverIDs...)
	for id, found := range byServer {
		toolset.SwitchOff(defaults[id], found)
	}
	return byServer, err
}

// A List is what a discovery found, ready to be stored.
type List struct {
	tools  []*v1.Tool
	weight int64
}

// NewList takes found over. It reads every schema, which is better done before a transaction.
func NewList(found []*v1.Tool) List {
	found = storable(found)
	return List{found, toolset.Weight(found)}
}

// Tools returns what the list holds.
func (l List) Tools() []*v1.Tool { return l.tools }

// Replace stores what a discovery found, unless only the order differs: some servers list
// in random order, and each new list makes agents reconnect. A first list counts as no change.
// After store.OverBudget, it has written nothing.
func Replace(ctx context.Context, tx *store.Store, tenantID, serverID string, list List, first bool) (count int32, err error) {
	stored, err := Of(ctx, tx, serverID)
	if err != nil {
		return 0, err
	}
	found := list.tools
	count = int32(len(found))
	markAddedLater(stored, found)
	changes := Diff(stored, found)
	if len(changes) == 0 && !first {
		return count, nil
	}
	if err := tx.WithinBudget(ctx, tenantID, func(tx *store.Store) error { return tx.SetToolsWeight(ctx, list.weight, serverID) }); err != nil {
		return 0, err
	}
	rows := make([]db.AddToolsParams, len(found))
	for i, tool := range found {
		rows[i] = db.AddToolsParams{
			ServerID: serverID, Position: int32(i), Name: tool.Name, Title: tool.Title, Description: tool.Description,
			InputSchema: tool.InputSchema, OutputSchema: tool.OutputSchema, Annotations: tool.Annotations,
			Resource: tool.Resource, OptIn: tool.OptIn, AddedLater: tool.AddedLater,
		}
	}
	if err := tx.DeleteTools(ctx, serverID); err != nil {
		return 0, err
	}
	if _, err := tx.AddTools(ctx, rows); err != nil {
		return 0, err
	}
	if len(stored) > 0 {
		if err := record(ctx, tx, serverID, changes); err != nil {
			return 0, err
		}
	}
	drifted := slices.ContainsFunc(changes, func(c *v1.ToolChange) bool { return c.GetBefore() != nil })
	return count, tx.NoteNewTools(ctx, count, drifted, serverID)
}

// markAddedLater marks the tools that were not in the server's first list.
func markAddedLater(stored, found []*v1.Tool) {
	known := byName(stored)
	for _, tool := range found {
		was := known[tool.GetName()]
		tool.AddedLater = was.GetAddedLater() || was == nil && len(stored) > 0
	}
}

// storable keeps the first tool of each name, and makes its text fit for PostgreSQL.
func storable(found []*v1.Tool) []*v1.Tool {
	kept := make([]*v1.Tool, 0, len(found))
	seen := make(map[string]bool, len(found))
	for _, tool := range found {
		for _, text := range texts(tool) {
			*text = store.Text(*text)
		}
		if tool.Name != "" && !seen[tool.Name] {
			seen[tool.Name] = true
			kept = append(kept, tool)
		}
	}
	return kept
}

func texts(tool *v1.Tool) []*string {
	return []*string{&tool.Name, &tool.Title, &tool.Description, &tool.InputSchema, &tool.OutputSchema, &tool.Annotations}
}

// shortened returns a copy of tool whose long texts are cut, and end in a digest that shows a change past the cut.
func shortened(tool *v1.Tool) *v1.Tool {
	if tool == nil {
		return nil
	}
	tool = proto.CloneOf(tool)
	for _, text := range texts(tool) {
		if len(*text) > keptTextBytes {
			*text = fmt.Sprintf("%s\n… %x", store.Text((*text)[:keptTextBytes]), sha256.Sum256([]byte(*text)))
		}
	}
	return tool
}

// Diff returns the tools that were added, then those that were changed or removed.
func Diff(before, after []*v1.Tool) []*v1.ToolChange {
	was, now := byName(before), byName(after)
	var changes []*v1.ToolChange
	for _, tool := range after {
		if was[tool.GetName()] == nil {
			changes = append(changes, &v1.ToolChange{After: tool})
		}
	}
	for _, tool := range before {
		if !proto.Equal(tool, now[tool.GetName()]) {
			changes = append(changes, &v1.ToolChange{Before: tool, After: now[tool.GetName()]})
		}
	}
	return changes
}

func byName(list []*v1.Tool) map[string]*v1.Tool {
	named := make(map[string]*v1.Tool, len(list))
	for _, tool := range list {
		named[tool.GetName()] = tool
	}
	return named
}

func record(ctx context.Context, tx *store.Store, serverID string, changes []*v1.ToolChange) error {
	var encoded [][]byte
	now := timestamppb.Now()
	for _, change := range changes[max(0, len(changes)-keptChanges):] {
		change.ServerId, change.ChangeTime = serverID, now
		change.Before, change.After = shortened(change.GetBefore()), shortened(change.GetAfter())
		data, err := store.Encode(change)
		if err != nil {
			return err
		}
		encoded = append(encoded, data)
	}
	if err := tx.AddToolChanges(ctx, serverID, encoded); err != nil {
		return err
	}
	return tx.TrimToolChanges(ctx, serverID, keptChanges)
}

// Changes returns what a server lately added, changed or removed, newest first.
func Changes(ctx context.Context, st *store.Store, serverID string) ([]*v1.ToolChange, error) {
	rows, err := st.ToolChanges(ctx, serverID)
	if err != nil {
		return nil, fmt.Errorf("load tool changes: %w", err)
	}
	changes := make([]*v1.ToolChange, len(rows))
	for i, row := range rows {
		if changes[i], err = store.Decode[v1.ToolChange](row); err != nil {
			return nil, err
		}
	}
	return changes, nil
}
