package mcpsource

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"queqiao/pkg/mcpconn"
	"queqiao/services/toolrunner/source"
)

// serveTasks serves a tool "slow" that runs only as a task, and counts its runs. It leaves tasks/* to answer.
func serveTasks(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, request gjson.Result)) (*fixture, *atomic.Int32) {
	runs := new(atomic.Int32)
	return serve(t, scriptedWith(`,"tasks":{"requests":{"tools":{"call":{}}}}`, func(w http.ResponseWriter, r *http.Request, request gjson.Result) {
		switch method := request.Get("method").Str; {
		case method == mcpconn.MethodListTools:
			respond(w, request, `{"tools":[{"name":"slow","execution":{"taskSupport":"required"}},{"name":"either","execution":{"taskSupport":"optional"}}]}`)
		case method != mcpconn.MethodCallTool:
			answer(w, r, request)
		case request.Get("params.task.ttl").Int() > 0:
			runs.Add(1)
			respond(w, request, `{"task":{"taskId":"t1","status":"working"}}`)
		default:
			respond(w, request, textResult("no task"))
		}
	}), false), runs
}

func TestATaskIsStartedOnceHoweverItEnds(t *testing.T) {
	t.Parallel()
	const done = `{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"t1"}},"content":[{"type":"text","text":"done"}]}`
	for name, test := range map[string]struct {
		// answers are those to tasks/result and tasks/get in turn: a result, an HTTP status, or an error.
		answers []any
		want    string // the result, or "" for an unknown outcome
	}{
		"at once":         {[]any{done}, `{"_meta":{},"content":[{"type":"text","text":"done"}]}`},
		"cut by a proxy":  {[]any{504, `{"status":"working"}`, 504, `{"status":"completed"}`, done}, `{"_meta":{},"content":[{"type":"text","text":"done"}]}`},
		"failed":          {[]any{errors.New("no result"), `{"status":"failed","statusMessage":"jam at planted-secret"}`}, `{"_meta":{},"content":[{"type":"text","text":"jam at ***"}],"isError":true}`},
		"cancelled":       {[]any{errors.New("no result"), `{"status":"cancelled"}`}, ""},
		"result withheld": {[]any{500, `{"status":"completed"}`, 500}, ""},
		"session lost":    {[]any{404, 404}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Int32
			f, runs := serveTasks(t, func(w http.ResponseWriter, _ *http.Request, request gjson.Result) {
				if request.Get("method").Str == "tasks/cancel" {
					return
				}
				switch answer := test.answers[asked.Add(1)-1].(type) {
				case int:
					w.WriteHeader(answer)
				case string:
					respond(w, request, answer)
				case error:
					fmt.Fprintf(w, `{"id":%s,"error":{"code":-32603,"message":%q}}`, request.Get("id").Raw, answer)
				}
			})
			got, err := f.Call(f.context(), source.Request{Params: []byte(`{"name":"slow","arguments":{}}`)})
			if string(got) != test.want || source.MayHaveRun(err) != (test.want == "") || runs.Load() != 1 || int(asked.Load()) != len(test.answers) {
				t.Errorf("got %s, %v, after %d runs and %d questions", got, err, runs.Load(), asked.Load())
			}
			f.expect("either", "{}", "no task")
		})
	}
}

func TestATaskIsCancelledWithItsCall(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cancelled := make(chan string, 1)
	f, _ := serveTasks(t, func(_ http.ResponseWriter, r *http.Request, request gjson.Result) {
		if request.Get("method").Str == "tasks/cancel" {
			cancelled <- request.Get("params.taskId").Str
			return
		}
		cancel()
		<-r.Context().Done()
	})
	if _, err := f.try(ctx, "slow", "{}"); !source.MayHaveRun(err) {
		t.Errorf("err = %v, want one that may have run", err)
	}
	if id := await(t, cancelled, "tasks/cancel"); id != "t1" {
		t.Errorf("the task %q was cancelled", id)
	}
}
