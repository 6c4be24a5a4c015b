package mcpsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
	"queqiao/services/toolrunner/source"
)

const (
	// callAsTask stands in for a method, and has Source.request run a tool as a task.
	callAsTask = "tools/call as a task"
	// taskMargin keeps a task at the server a little longer than its call can wait.
	taskMargin = time.Minute
	// relatedTaskKey in a result's _meta names a task that only we know.
	relatedTaskKey = "io.modelcontextprotocol/related-task"
)

var taskCancelled = &cause.Kind{
	Code: "task_cancelled",
	EN:   "The server cancelled the tool's task before it ended.",
	ZH:   "该服务在工具的任务结束前将其取消了。",
}

// needsTask reports whether a tool runs only as a task (MCP 2025-11-25). A plain call cannot find that out,
// since its error could be the tool's own, so a server that has tasks is listed before its first call.
func (s *Source) needsTask(ctx context.Context, caller source.Caller, tool string) (bool, error) {
	known := s.catalog.Load()
	if known == nil {
		o, err := s.shared.open(ctx)
		if err != nil || !o.session.Tasks {
			return false, err
		}
		if known, err = s.listed(ctx, caller); err != nil {
			return false, ctx.Err() // the tool may work though the list does not
		}
	}
	return known.tasks[tool], nil
}

// runTask calls a tool as a task, and returns the task's result. Once the task exists, every error is Unsure.
func (s *Source) runTask(ctx context.Context, session *Session, req mcpconn.Request) ([]byte, error) {
	wish := []byte("{}")
	if deadline, ok := ctx.Deadline(); ok {
		wish = fmt.Appendf(nil, `{"ttl":%d}`, (time.Until(deadline) + taskMargin).Milliseconds())
	}
	created, err := session.Request(ctx, req.With(mcpconn.MethodCallTool, schema.Parse(req.Params).With("task", wish).Encode()))
	id := jsonwalk.At(created, "task", "taskId")
	if err != nil || jsonwalk.Text(id) == nil { // a server may answer at once, as it does to bad arguments
		return created, err
	}
	task := []byte(`{"taskId":` + string(id) + `}`)
	result, err := s.awaitTask(ctx, session, req.With("tasks/result", task))
	if err != nil {
		go func() {
			ctx, cancel := context.WithTimeout(s.shared.life, asideTimeout)
			defer cancel()
			_, _ = session.Request(ctx, mcpconn.Request{Method: "tasks/cancel", Params: task}) // the task may have ended, and else its ttl ends it
		}()
		return nil, source.Unsure(err)
	}
	if !mcpconn.IsObject(result) {
		return result, nil
	}
	return mcpconn.EditMeta(result, "", func(key string) bool { return key == relatedTaskKey }), nil
}

// awaitTask asks for a task's result, which a server holds back until the task ends. A proxy may cut
// so long a request, so it is repeated for as long as the server says that the task is under way.
func (s *Source) awaitTask(ctx context.Context, session *Session, req mcpconn.Request) ([]byte, error) {
	completed := false
	for round := 0; ; round++ {
		result, err := session.Request(ctx, req)
		if err == nil || completed || ctx.Err() != nil || source.TooLarge.Is(err) {
			return result, err
		}
		state, getErr := session.Request(ctx, req.With("tasks/get", req.Params))
		if getErr != nil {
			return nil, err
		}
		switch jsonwalk.String(state, "status") {
		case "completed":
			completed = true
		case "working", "input_required":
			asked := time.Duration(jsonwalk.Int(state, "pollInterval")) * time.Millisecond
			if !backoff.Sleep(ctx, max(asked, roundDelay.Delay(round))) {
				return nil, ctx.Err()
			}
		case "failed":
			why := text(state, "statusMessage")
			if said, ok := errors.AsType[*mcpconn.Error](err); ok {
				why = cmp.Or(why, said.Message)
			}
			if why == "" {
				return nil, err
			}
			return source.TextResult(s.masker.Error(why), true), nil
		case "cancelled":
			return nil, taskCancelled.New()
		default:
			return nil, err
		}
	}
}
