package bus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/search"
)

const (
	// listedAfter leaves out the calls that would have ended before anyone read of them.
	listedAfter = time.Second
	// maxListed is as many running calls as anyone reads, and fits a message.
	maxListed = 100
	// rescanAfter bounds how often a Caller locks its calls to list them, however often it is asked.
	rescanAfter = 250 * time.Millisecond
)

var noCallers = &cause.Kind{
	Code: "running_calls_unknown", Status: codes.Unavailable,
	EN: "Queqiao cannot tell which calls are running, because nothing answered over NATS.",
	ZH: "NATS 上没有任何响应，鹊桥无法得知哪些调用正在执行。",
}

// RunningCalls asks every Caller for a tenant's calls that have not ended. They come without the names of their endpoints and servers.
func (b *Bus) RunningCalls(ctx context.Context, query *clusterv1.RunningCallsQuery) (*v1.ListRunningCallsResponse, error) {
	question, err := protojson.Marshal(query)
	if err != nil {
		return nil, fmt.Errorf("encode the question for running calls: %w", err)
	}
	if !b.conn.IsConnected() {
		return nil, noCallers.New()
	}
	answers, err := askAll[v1.ListRunningCallsResponse](ctx, b, runningSubject, question)
	if err != nil || len(answers) == 0 { // a registry is a caller itself
		return nil, cmp.Or[error](ctx.Err(), noCallers.New())
	}
	list := &v1.ListRunningCallsResponse{}
	for _, answer := range answers {
		list.Calls, list.TotalSize = append(list.Calls, answer.GetCalls()...), list.GetTotalSize()+answer.GetTotalSize()
	}
	slices.SortFunc(list.Calls, func(a, b *v1.RunningCall) int {
		return a.GetCall().GetTime().AsTime().Compare(b.GetCall().GetTime().AsTime())
	})
	list.Calls = list.Calls[:min(len(list.Calls), maxListed)]
	return list, ctx.Err()
}

// A waiting call is what a list needs of a Pending.
type waiting struct {
	endpointID, serverID, tool, agentTool string
	groupIDs                              []string
	begun, granted                        time.Time // granted is zero until it starts
	patience                              time.Duration
}

// AnswerRunning answers RunningCalls until ctx ends. Calls do no work for it.
func (c *Caller) AnswerRunning(ctx context.Context) error {
	var byTenant map[string][]waiting
	var scanned time.Time
	sub, err := c.bus.conn.Subscribe(runningSubject, func(msg *nats.Msg) {
		query := &clusterv1.RunningCallsQuery{}
		if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(msg.Data, query) != nil {
			return
		}
		if time.Since(scanned) > rescanAfter {
			byTenant, scanned = c.longWaiting(), time.Now()
		}
		if data, err := protojson.Marshal(listRunning(byTenant[query.GetTenantId()], query)); err == nil {
			c.bus.send(&nats.Msg{Subject: msg.Reply, Data: data})
		}
	})
	if err != nil {
		return fmt.Errorf("subscribe to questions for running calls: %w", err)
	}
	defer unsubscribe(sub)
	<-ctx.Done()
	return nil
}

// longWaiting returns, by tenant and oldest first, the calls that are old enough to be listed.
func (c *Caller) longWaiting() map[string][]waiting {
	granted, cutoff := map[*Pending]time.Time{}, time.Now().Add(-listedAfter)
	c.mu.Lock()
	for _, p := range c.pending {
		switch {
		case p.begun.After(cutoff):
		case p.started():
			granted[p] = p.granted
		default:
			granted[p] = time.Time{}
		}
	}
	c.mu.Unlock()

	byTenant := map[string][]waiting{}
	for p, at := range granted {
		byTenant[p.call.TenantID] = append(byTenant[p.call.TenantID], waiting{
			endpointID: p.call.EndpointID, serverID: p.call.ServerID, groupIDs: p.call.GroupIDs,
			tool: string(jsonwalk.Text(jsonwalk.Get(p.call.Params, "name"))), agentTool: p.call.AgentTool,
			begun: p.begun, granted: at, patience: p.call.Patience,
		})
	}
	for _, calls := range byTenant {
		slices.SortFunc(calls, func(a, b waiting) int { return a.begun.Compare(b.begun) })
	}
	return byTenant
}

func listRunning(calls []waiting, query *clusterv1.RunningCallsQuery) *v1.ListRunningCallsResponse {
	filter, groupID := query.GetFilter(), query.GetGroupId()
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	list, words := &v1.ListRunningCallsResponse{}, search.Split(filter.GetSearch())
	for _, w := range calls {
		if !is(filter.GetEndpointId(), w.endpointID) || !is(filter.GetServerId(), w.serverID) ||
			!is(filter.GetTool(), w.tool) || !words.In(w.tool, w.agentTool) || groupID != "" && !slices.Contains(w.groupIDs, groupID) {
			continue
		}
		if list.TotalSize++; list.TotalSize > maxListed {
			continue
		}
		age := time.Since(w.begun)
		call := &v1.Call{
			Time: timestamppb.New(w.begun), EndpointId: w.endpointID, ServerId: w.serverID,
			Tool: w.tool, AgentTool: w.agentTool, Queued: durationpb.New(age),
		}
		if !w.granted.IsZero() {
			call.Queued, call.InServer = durationpb.New(w.granted.Sub(w.begun)), durationpb.New(time.Since(w.granted))
		}
		list.Calls = append(list.Calls, &v1.RunningCall{Call: call, Overdue: age > w.patience})
	}
	return list
}
