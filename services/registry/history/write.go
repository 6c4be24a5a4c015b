package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// chunkMicros is the span of a chunk: the finest roll-up's, so that a chunk falls in one of each.
	chunkMicros = int64(time.Minute / time.Microsecond)
	// maxChunkRecords bounds what a list decodes to show one call.
	maxChunkRecords = 256
	// maxToolRunes fits a name in an index entry. A model can call a tool by any name.
	maxToolRunes = 200
)

// errorWithheld takes the place of the toolrunner's cause with the same code. That one quotes
// the server's error, which often repeats the arguments, so it is kept as a payload only.
var errorWithheld = &cause.Kind{
	Code: "server_rejected",
	EN:   "The server answered with an error. Its words are kept only where the endpoint records payloads.",
	ZH:   "服务返回了错误。只有开启了记录参数和结果的接入点才会保存错误内容。",
}

type chunkKey struct {
	tenantID, endpointID, serverID, tool string
	outcome                              v1.Outcome
	minute                               int64
}

type chunk struct {
	chunkKey
	records []*clusterv1.CallRecord
}

// Store writes the batches that are not stored already.
func (s *Service) Store(ctx context.Context, batches ...*clusterv1.CallRecords) error {
	return s.store.Tx(ctx, func(tx *store.Store) error {
		var records []*clusterv1.CallRecord
		for _, batch := range batches {
			added, err := tx.AddCallBatch(ctx, batch.GetBatchId())
			if err != nil {
				return err
			}
			if added > 0 {
				records = append(records, batch.GetRecords()...)
			}
		}
		chunks, err := ofLivingTenants(ctx, tx, split(records))
		if err != nil {
			return fmt.Errorf("find the tenants of calls: %w", err)
		}
		if err := addGroupCalls(ctx, tx, records); err != nil {
			return fmt.Errorf("count the calls of groups: %w", err)
		}
		if err := s.insert(ctx, tx, chunks); err != nil {
			return err
		}
		return addUsage(ctx, tx, chunks)
	})
}

// ofLivingTenants drops the chunks of deleted tenants, and keeps the others from being deleted until tx ends.
func ofLivingTenants(ctx context.Context, tx *store.Store, chunks []*chunk) ([]*chunk, error) {
	lives := map[string]bool{}
	for _, c := range chunks {
		lives[c.tenantID] = false
	}
	living, err := tx.HoldTenants(ctx, slices.Collect(maps.Keys(lives)))
	for _, id := range living {
		lives[id] = true
	}
	return slices.DeleteFunc(chunks, func(c *chunk) bool { return !lives[c.tenantID] }), err
}

// split leaves out records with malformed ids, which would otherwise fail their batch for ever.
func split(records []*clusterv1.CallRecord) []*chunk {
	var chunks []*chunk
	filling := map[chunkKey]*chunk{}
	for _, r := range records {
		key := chunkKey{
			tenantID: r.GetTenantId(), endpointID: cmp.Or(r.GetEndpointId(), noID), serverID: cmp.Or(r.GetServerId(), noID),
			tool: r.GetTool(), outcome: r.GetOutcome(), minute: r.GetStartUnixMicros() / chunkMicros,
		}
		c := filling[key]
		if c == nil || len(c.records) == maxChunkRecords {
			if !store.IsID(key.tenantID) || !store.IsID(key.endpointID) || !store.IsID(key.serverID) {
				continue
			}
			c = &chunk{chunkKey: key}
			filling[key], chunks = c, append(chunks, c)
		}
		c.records = append(c.records, r)
	}
	return chunks
}

// appendChunk adds a row to the columns of rows.
func (s *Service) appendChunk(rows *db.AddCallChunksParams, c *chunk) error {
	payloads, err := encodePayloads(c.records)
	if err != nil {
		return err
	}
	first, last := c.records[0].GetStartUnixMicros(), c.records[0].GetStartUnixMicros()
	var total, longest int64
	brief := make([]clusterv1.CallRecord, len(c.records))
	stored := &clusterv1.CallRecords{Records: make([]*clusterv1.CallRecord, len(c.records))}
	for i, r := range c.records {
		latency := r.GetQueuedMicros() + r.GetInServerMicros()
		total, longest = total+latency, max(longest, latency)
		first, last = min(first, r.GetStartUnixMicros()), max(last, r.GetStartUnixMicros())
		brief[i] = clusterv1.CallRecord{
			StartUnixMicros: r.GetStartUnixMicros(), QueuedMicros: r.GetQueuedMicros(), InServerMicros: r.GetInServerMicros(), Cause: r.GetCause(),
			GroupId: r.GetGroupId(), GroupRevision: r.GetGroupRevision(),
			AgentTool: r.GetAgentTool(), ScheduleId: r.GetScheduleId(),
		}
		if r.GetCause().GetCode() == errorWithheld.Code {
			brief[i].Cause = errorWithheld.New().Cause
		}
		stored.Records[i] = &brief[i]
	}
	records, err := proto.Marshal(stored)
	id := store.NewID()
	rows.Ids, rows.TenantIds = append(rows.Ids, id), append(rows.TenantIds, c.tenantID)
	rows.EndpointIds, rows.ServerIds = append(rows.EndpointIds, c.endpointID), append(rows.ServerIds, c.serverID)
	rows.Tools, rows.Outcomes = append(rows.Tools, storedTool(c.tool)), append(rows.Outcomes, int32(c.outcome))
	rows.FirstMicros, rows.LastMicros = append(rows.FirstMicros, first), append(rows.LastMicros, last)
	rows.Records, rows.SealedPayloads = append(rows.Records, records), append(rows.SealedPayloads, s.store.Box.Seal(id, payloads))
	rows.HourMicros = append(rows.HourMicros, hourPart(time.UnixMicro(last)).UnixMicro())
	rows.Calls = append(rows.Calls, int64(len(c.records)))
	rows.TotalMicros, rows.MaxMicros = append(rows.TotalMicros, total), append(rows.MaxMicros, longest)
	return err
}

// encodePayloads returns nil unless a record has payloads.
func encodePayloads(records []*clusterv1.CallRecord) ([]byte, error) {
	hasPayloads := func(r *clusterv1.CallRecord) bool { return len(r.GetArguments())+len(r.GetResult()) > 0 }
	if !slices.ContainsFunc(records, hasPayloads) {
		return nil, nil
	}
	payloads := &clusterv1.CallRecords{}
	for _, r := range records {
		private := &clusterv1.CallRecord{}
		if hasPayloads(r) {
			private.Arguments, private.Result, private.Cause = r.GetArguments(), r.GetResult(), r.GetCause()
		}
		payloads.Records = append(payloads.Records, private)
	}
	return proto.Marshal(payloads)
}

func storedTool(name string) string { return store.Text(fmt.Sprintf("%.*s", maxToolRunes, name)) }

func (s *Service) insert(ctx context.Context, tx *store.Store, chunks []*chunk) error {
	var rows db.AddCallChunksParams
	for _, c := range chunks {
		if err := s.appendChunk(&rows, c); err != nil {
			return fmt.Errorf("encode call records: %w", err)
		}
	}
	for _, r := range s.resolutions {
		rows.StepSeconds = append(rows.StepSeconds, int32(r.step.Seconds()))
		rows.KeptFromMicros = append(rows.KeptFromMicros, s.keptFrom(r))
	}
	if err := tx.AddCallChunks(ctx, rows); err != nil {
		return fmt.Errorf("store calls: %w", err)
	}
	if err := tx.AddCallNames(ctx, calledNames(chunks)); err != nil {
		return fmt.Errorf("store the names of called tools: %w", err)
	}
	return nil
}

// calledNames returns each name that a tool was called by, once for each day.
func calledNames(chunks []*chunk) (rows db.AddCallNamesParams) {
	type name struct {
		tenantID, serverID, tool, agentTool string
		day                                 int64
	}
	seen := map[name]bool{}
	for _, c := range chunks {
		for i, r := range c.records {
			if i > 0 && r.GetAgentTool() == c.records[i-1].GetAgentTool() {
				continue
			}
			seen[name{c.tenantID, c.serverID, c.tool, r.GetAgentTool(), r.GetStartUnixMicros() / dayMicros}] = true
		}
	}
	for n := range seen {
		rows.TenantIds, rows.ServerIds = append(rows.TenantIds, n.tenantID), append(rows.ServerIds, n.serverID)
		rows.Tools, rows.AgentTools = append(rows.Tools, storedTool(n.tool)), append(rows.AgentTools, storedTool(n.agentTool))
		rows.DayMicros = append(rows.DayMicros, n.day*dayMicros)
	}
	return rows
}
