package bus

import (
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

const (
	// These leave room for the envelope in NATS's default 1 MiB message.
	MaxParamsBytes = 1<<20 - 4<<10
	MaxAsideBytes  = 1<<20 - 4<<10

	// MaxResultBytes holds the 32 MiB that are read from a server, once they are in base64 or in a JSON string.
	MaxResultBytes = 64 << 20
	// SmallResultBytes is a result that no limit on memory needs to count, and that the history can keep whole.
	SmallResultBytes = 64 << 10
)

// A Call is one tools/call on its way to a server.
type Call struct {
	Pool, TenantID, ServerID string
	// EndpointID is empty for a test call straight to a server.
	EndpointID string
	// Trusted tenants may have more calls in flight.
	Trusted bool
	// Params is the JSON object of the request: name, arguments and _meta.
	Params []byte
	// WholeUpTo, unless it is zero, is the largest result that the caller wants as the server sent it.
	// Of a larger one it reads only the text, so the runner should send no more.
	WholeUpTo int
	// Deadline is when the tool is cancelled.
	Deadline time.Time
	// Client is nil unless whoever made the call listens while it runs. A voice agent does not.
	Client *Client
	// Gate, unless it is nil, has the last word on whether the call starts. It stays with the caller.
	Gate Gate
	// AgentTool and Patience stay with the caller too, for the list of running calls. They are the
	// name that the agent used, if not the server's, and the time after which the call is overdue.
	AgentTool string
	Patience  time.Duration
	// GroupIDs are the endpoint's groups, for that list too.
	GroupIDs []string
}

// A Gate is asked when a runner wants a call's start permit.
type Gate interface {
	// MayStart must not block. A call that may start later goes on waiting, and one that never may is answered.
	MayStart(begun time.Time) (now, later bool)
}

// A Client gets progress, logs and questions while its call runs.
type Client struct {
	// Features tells the runner what the client takes, in a few letters and digits. It is not empty.
	Features string
	// Hear gets the call's asides in order, before its reply, and must not block. It is nil in the runner.
	Hear func(Aside)
	// Line sends to the client. It is set only in the runner.
	Line *Line
}

// A Reply holds a result or a cause.
type Reply struct {
	// Result is the MCP result as valid JSON, which may itself say isError.
	Result []byte
	// Cause is set when there is no result.
	Cause *v1.Cause
	// MayHaveRun goes with Cause: the tool may have had its effect.
	MayHaveRun bool
	// Queued is the time until a runner started the call, and InServer the time after.
	// The caller measures both.
	Queued, InServer time.Duration
}

// Failures of the call path, worded for the model that made the call.
var (
	Busy = &cause.Kind{
		Code: "busy", Status: codes.ResourceExhausted,
		EN: "Too many calls are running, so the tool was not run. Try again in a moment.",
		ZH: "正在执行的调用过多，工具未执行，请稍后重试。",
	}
	NoRunner = &cause.Kind{
		Code: "no_runner", Status: codes.Unavailable,
		EN: "No toolrunner is running in the pool %q, so the server cannot be reached until one is started.",
		ZH: "执行池 %q 中没有正在运行的执行器，启动执行器后才能访问该服务。",
	}
	NotStarted = &cause.Kind{
		Code: "not_started", Status: codes.Unavailable,
		EN: "The bridge could not pass the call on, so the tool was not run. Try again in a moment.",
		ZH: "鹊桥未能转发该调用，工具未执行，请稍后重试。",
	}
	OutcomeUnknown = &cause.Kind{
		Code: "outcome_unknown",
		EN:   "The outcome is unknown: contact was lost after the tool may have started. Check whether it took effect before trying again.",
		ZH:   "结果未知：工具可能已开始执行，但随后失去联系。请先确认是否已生效，再决定是否重试。",
	}
	TimedOut = &cause.Kind{
		Code: "timed_out", Status: codes.DeadlineExceeded,
		EN: "The tool did not answer in time, so its outcome is unknown. Check whether it took effect before trying again.",
		ZH: "工具未及时响应，结果未知。请先确认是否已生效，再决定是否重试。",
	}
	Cancelled = &cause.Kind{
		Code: "cancelled", Status: codes.Canceled,
		EN: "The call was cancelled.",
		ZH: "调用已取消。",
	}
	ParamsTooLarge = &cause.Kind{
		Code: "arguments_too_large", Status: codes.InvalidArgument,
		EN: "The arguments are over 1 MB, so the tool was not run. Send less.",
		ZH: "参数超过 1 MB，工具未执行，请减少内容。",
	}
	ResultTooLarge = &cause.Kind{
		Code: "result_too_large",
		EN:   "The tool ran, but its result is over 32 MiB and was dropped. Ask for less.",
		ZH:   "工具已执行，但结果超过 32 MiB，已被丢弃，请缩小请求范围。",
	}
	TooManyResults = &cause.Kind{
		Code: "too_many_results",
		EN:   "The tool ran, but its result was dropped, because too many large results are waiting to be read. Ask for less, or make fewer calls at once.",
		ZH:   "工具已执行，但等待读取的大结果过多，此结果已被丢弃。请缩小请求范围，或减少同时进行的调用。",
	}
)

func failed(kind *cause.Kind, mayHaveRun bool, args ...any) Reply {
	return Reply{Cause: kind.New(args...).Cause, MayHaveRun: mayHaveRun}
}
