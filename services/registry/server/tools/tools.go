// Package tools stores the tools that discovery finds, and how they drift.
package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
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
	// goneBytes remembers about 10,000 tools that a server has dropped, each counted as goneRowBytes
	// and its name. A server that makes up names without end must not fill the database.
	goneBytes, goneRowBytes = 1 << 20, 80
)

// OfServers returns tools by server id, each list in its server's order.
func OfServers(ctx context.Context, st *store.Store, serverIDs []string) (map[string][]*v1.Tool, error) {
	rows, err := st.Tools(ctx, serverIDs)
	if err != nil {
		return nil, fmt.Errorf("load tools: %w", err)
	}
	byServer := map[string][]*v1.Tool{}
	for _, row := range rows {
		byServer[row.ServerID] = append(byServer[row.ServerID], fromRow(row))
	}
	return byServer, nil
}

func fromRow(row db.Tool) *v1.Tool {
	return &v1.Tool{
		Name: row.Name, Title: row.Title, Description: row.Description,
		InputSchema: row.InputSchema, OutputSchema: row.OutputSchema, Annotations: row.Annotations,
		Resource: row.Resource, OptIn: row.OptIn, AddedLater: row.AddedLater, Number: row.Number, Contested: row.Contested,
	}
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

// Gained says which tools of a new list may need a name.
type Gained struct {
	// New counts those that were not known. They have the highest numbers.
	New int
	// Returned is set when one that was gone is back.
	Returned bool
}

// Replace stores what a discovery found, unless only the order differs: some servers list
// in random order, and each new list makes agents reconnect. A first list counts as no change.
// If the server may have bindings, bindings.NameNewTools must follow. After store.OverBudget, it has written nothing.
func Replace(ctx context.Context, tx *store.Store, tenantID, serverID string, list List, first bool) (Gained, error) {
	stored, err := Of(ctx, tx, serverID)
	if err != nil {
		return Gained{}, err
	}
	known := slices.Clone(stored)
	goneRows, err := tx.GoneTools(ctx, serverID)
	if err != nil {
		return Gained{}, err
	}
	for _, row := range goneRows {
		known = append(known, fromRow(row))
	}
	found := list.tools
	gained := Gained{New: number(known, found)}
	changes := Diff(stored, found)
	if len(changes) == 0 && !first {
		return Gained{}, nil
	}
	listed := byName(found)
	gained.Returned = slices.ContainsFunc(goneRows, func(row db.Tool) bool { return listed[row.Name] != nil })
	if err := tx.WithinBudget(ctx, tenantID, func(tx *store.Store) error { return tx.SetToolsWeight(ctx, list.weight, serverID) }); err != nil {
		return Gained{}, err
	}
	var rows []db.AddToolsParams
	for i, tool := range slices.Concat(found, gone(known, listed)) {
		rows = append(rows, db.AddToolsParams{
			ServerID: serverID, Position: int32(i), Name: tool.Name, Title: tool.Title, Description: tool.Description,
			InputSchema: tool.InputSchema, OutputSchema: tool.OutputSchema, Annotations: tool.Annotations,
			Resource: tool.Resource, OptIn: tool.OptIn, AddedLater: tool.AddedLater,
			Number: tool.Number, PlainName: toolset.PlainName(tool.Name), Contested: tool.Contested, Gone: i >= len(found),
		})
	}
	if err := tx.DeleteTools(ctx, serverID); err != nil {
		return Gained{}, err
	}
	if _, err := tx.AddTools(ctx, rows); err != nil {
		return Gained{}, err
	}
	if len(stored) > 0 {
		if err := record(ctx, tx, serverID, changes); err != nil {
			return Gained{}, err
		}
	}
	drifted := slices.ContainsFunc(changes, func(c *v1.ToolChange) bool { return c.GetBefore() != nil })
	return gained, tx.NoteNewTools(ctx, int32(len(found)), drifted, serverID)
}

func nextNumber(known []*v1.Tool) (next int64) {
	for _, tool := range known {
		next = max(next, tool.GetNumber()+1)
	}
	return next
}

// number gives the tools that were found what is known of them, or else the next numbers, and counts the latter.
func number(known, found []*v1.Tool) (added int) {
	next, before := nextNumber(known), byName(known)
	for _, tool := range found {
		was := before[tool.GetName()]
		if was == nil {
			was = &v1.Tool{Number: next + int64(added), AddedLater: len(known) > 0}
			added++
		}
		tool.Number, tool.AddedLater, tool.Contested = was.GetNumber(), was.GetAddedLater(), was.GetContested()
	}
	return added
}

// gone returns what to remember of the known tools that are not listed, which come latest to leave first.
// The one with the highest number is never forgotten, so that no number is used twice.
func gone(known []*v1.Tool, listed map[string]*v1.Tool) (kept []*v1.Tool) {
	room, highest := goneBytes, nextNumber(known)-1
	for _, tool := range known {
		if listed[tool.GetName()] != nil {
			continue
		}
		if room -= goneRowBytes + len(tool.GetName()); room >= 0 || tool.GetNumber() == highest {
			kept = append(kept, &v1.Tool{Name: tool.Name, Number: tool.Number, AddedLater: tool.AddedLater, Contested: tool.Contested})
		}
	}
	return kept
}

// Known returns, by id, servers with all the tools that they list or once did.
func Known(ctx context.Context, st *store.Store, serverIDs ...string) (map[string]*toolset.Server, error) {
	if len(serverIDs) == 0 {
		return nil, nil
	}
	named, err := st.ServerNames(ctx, serverIDs)
	if err != nil {
		return nil, fmt.Errorf("load servers' names: %w", err)
	}
	servers := make(map[string]*toolset.Server, len(named))
	for _, row := range named {
		servers[row.ID] = &toolset.Server{ID: row.ID, Name: row.Name}
	}
	rows, err := st.KnownTools(ctx, slices.Collect(maps.Keys(servers)))
	if err != nil {
		return nil, fmt.Errorf("load tools' names: %w", err)
	}
	for _, row := range rows {
		servers[row.ServerID].Tools = append(servers[row.ServerID].Tools, toolset.KnownTool{
			Name: row.Name, PlainName: row.PlainName, Number: row.Number, Contested: row.Contested, Gone: row.Gone,
		})
	}
	return servers, nil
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
