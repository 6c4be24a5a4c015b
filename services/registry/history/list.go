package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// A position gives each call its own place in the list, even among calls of one microsecond.
type position struct {
	micros  int64
	chunkID string
	index   int
}

// compare sorts newer calls first.
func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(other.micros, p.micros), cmp.Compare(other.chunkID, p.chunkID), cmp.Compare(other.index, p.index))
}

type entry struct {
	position
	chunk  *db.CallChunksRow
	record *clusterv1.CallRecord
}

func (e entry) keys() []string {
	return []string{strconv.FormatInt(e.micros, 10), e.chunkID, strconv.Itoa(e.index)}
}

// resume returns the position after which a page starts.
func resume(token string, f filter) (position, error) {
	keys, err := resource.PageKeys(token, 3)
	if keys == nil {
		return position{micros: f.end.UnixMicro()}, err
	}
	micros, microsErr := strconv.ParseInt(keys[0], 10, 64)
	index, indexErr := strconv.Atoi(keys[2])
	if errors.Join(microsErr, indexErr) != nil {
		return position{}, resource.BadPageToken.New().On("page_token")
	}
	return position{micros, keys[1], index}, nil
}

// ListCalls implements HistoryService.
func (s *Service) ListCalls(ctx context.Context, req *v1.ListCallsRequest) (*v1.ListCallsResponse, error) {
	size, err := resource.PageSize(req.GetPageSize())
	if err != nil {
		return nil, err
	}
	f, err := s.newFilter(ctx, req.GetFilter(), s.retention)
	if err != nil {
		return nil, err
	}
	after, err := resume(req.GetPageToken(), f)
	if err != nil {
		return nil, err
	}
	resp := &v1.ListCallsResponse{}
	return resp, s.store.TxPlanned(ctx, func(tx *store.Store) error {
		if err := f.findTools(ctx, tx); err != nil {
			return err
		}
		chunks, err := findChunks(ctx, tx, f, after.micros, size+1)
		if err != nil {
			return fmt.Errorf("find calls: %w", err)
		}
		entries, err := newest(chunks, after, f.start.UnixMicro(), int(size+1))
		if err != nil {
			return err
		}
		if resp.Calls, err = show(ctx, tx, f.tenantID, entries[:min(len(entries), int(size))]); err != nil {
			return err
		}
		_, resp.NextPageToken = resource.CutPage(entries, int32(len(resp.GetCalls())), entry.keys)
		return nil
	})
}

// findChunks returns, newest first, chunks that are sure to hold the n newest calls up to a time:
// all that reach across it, and the n that end last before it.
func findChunks(ctx context.Context, tx *store.Store, f filter, until int64, n int32) ([]db.CallChunksRow, error) {
	query := db.CallChunksParams{
		TenantID: f.tenantID, EndpointID: f.endpointID, GroupName: f.group, ServerID: f.serverID, Tool: f.tool, Outcomes: f.outcomes,
		Tools: f.tools, ServerTools: f.serverTools,
		LastFrom: until, LastBefore: (until/chunkMicros + 1) * chunkMicros, FirstUntil: until,
	}
	across, err := tx.CallChunks(ctx, query)
	if err != nil {
		return nil, err
	}
	query.LastFrom, query.LastBefore, query.MaxRows = f.start.UnixMicro(), until, &n
	before, err := tx.CallChunks(ctx, query)
	return append(across, before...), err
}

// newest returns the first n calls after a position that began at from or later.
func newest(chunks []db.CallChunksRow, after position, from int64, n int) ([]entry, error) {
	var entries []entry
	keepNewest := func() {
		slices.SortFunc(entries, func(a, b entry) int { return a.compare(b.position) })
		if len(entries) >= n {
			entries, from = entries[:n], entries[n-1].micros
		}
	}
	for i := range chunks {
		c := &chunks[i]
		if c.LastMicros < from {
			break
		}
		var decoded clusterv1.CallRecords
		if err := proto.Unmarshal(c.Records, &decoded); err != nil {
			return nil, fmt.Errorf("decode the calls of %s: %w", c.ID, err)
		}
		for index, record := range decoded.GetRecords() {
			if at := (position{record.GetStartUnixMicros(), c.ID, index}); at.micros >= from && at.compare(after) > 0 {
				entries = append(entries, entry{at, c, record})
			}
		}
		if len(entries) >= 2*n {
			keepNewest()
		}
	}
	keepNewest()
	return entries, nil
}
