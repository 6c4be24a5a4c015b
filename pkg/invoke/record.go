package invoke

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/callrecord"
)

// refuse answers and records a call that never reached the bus.
func (v *Invoker) refuse(c *call, err error) bus.Reply {
	return v.finish(c, bus.Reply{Cause: cause.Of(err)})
}

// finish records how a call ended, and returns its reply as the tool's shape has it.
func (v *Invoker) finish(c *call, reply bus.Reply) bus.Reply {
	shaped := reply
	shaped.Result, c.advice = c.shape().Apply(reply.Result, c.params)
	c.unshaped = reply.Result
	v.record(c, callrecord.Outcome(reply), reply)
	return shaped
}

func (v *Invoker) record(c *call, outcome v1.Outcome, reply bus.Reply) {
	record := &clusterv1.CallRecord{
		StartUnixMicros: c.start.UnixMicro(),
		TenantId:        c.route.GetTenantId(), EndpointId: c.route.GetEndpointId(),
		Outcome: outcome, Cause: cmp.Or(reply.Cause, c.advice), NotSent: c.params == nil,
		QueuedMicros: reply.Queued.Microseconds(), InServerMicros: reply.InServer.Microseconds(),
	}
	if c.tool != nil {
		record.ServerId, record.Tool, record.AgentTool = c.tool.Catalog.GetServerId(), c.tool.Source.GetName(), c.agentTool()
		record.GroupId, record.GroupRevision = c.tool.GroupID, c.tool.GroupRevision
	} else { // a name that the peer made up, so of any length, and PostgreSQL refuses NUL
		record.Tool = strings.ReplaceAll(fmt.Sprintf("%.64s", c.name), "\x00", "")
	}
	if c.later != nil {
		record.ScheduleId, record.ServerId, record.Tool = c.later.ScheduleID, c.later.ServerID, c.later.ServerTool
	}
	if c.route.GetOptions().GetRecordPayloads() {
		record.Arguments, record.Result = callrecord.Payload(c.arguments), callrecord.Payload(reply.Result)
	}
	v.ended.count(outcome, reply.Cause)
	v.records.Add(record)
}

// agentTool returns the name that the agent used, unless that is the server's own.
func (c *call) agentTool() string {
	if c.tool.Name == c.tool.Source.GetName() {
		return ""
	}
	return c.tool.Name
}

// An outcomeCounter counts what the history records.
type outcomeCounter struct {
	all *prometheus.CounterVec
	ok  prometheus.Counter // spares most calls a look-up
}

var outcomeLabels = map[v1.Outcome]string{
	v1.Outcome_OUTCOME_OK: "ok", v1.Outcome_OUTCOME_TOOL_ERROR: "tool-error", v1.Outcome_OUTCOME_FAILED: "failed",
	v1.Outcome_OUTCOME_UNKNOWN: "unknown", v1.Outcome_OUTCOME_CANCELLED: "cancelled", v1.Outcome_OUTCOME_ASKED: "asked",
}

func newOutcomeCounter(metrics promauto.Factory) outcomeCounter {
	all := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "queqiao_calls_total", Help: "Calls that have ended, by their outcome in the history and the code of their cause, if any.",
	}, []string{"outcome", "cause"})
	for _, outcome := range outcomeLabels {
		all.WithLabelValues(outcome, "") // a rate misses the calls that a series starts with
	}
	return outcomeCounter{all: all, ok: all.WithLabelValues(outcomeLabels[v1.Outcome_OUTCOME_OK], "")}
}

func (c outcomeCounter) count(outcome v1.Outcome, why *v1.Cause) {
	if outcome == v1.Outcome_OUTCOME_OK {
		c.ok.Inc()
		return
	}
	c.all.WithLabelValues(outcomeLabels[outcome], why.GetCode()).Inc()
}
