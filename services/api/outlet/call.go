package outlet

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"queqiao/pkg/cause"
	"queqiao/pkg/invoke"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

var readOnlyKey = &cause.Kind{
	Code: "outlet_read_only",
	EN:   "This API key is read-only: it may list tools, but not call them.",
	ZH:   "此 API 密钥为只读：可以列出工具，但不能调用。",
}

// call answers a tools/call.
func (h *Handler) call(r *request, params schema.Object) (mcp.Result, error) {
	if !r.mayCall {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: readOnlyKey.New().Error()}
	}
	got, err := h.run(r, params)
	if err == nil && got.Cause.GetCode() == invoke.UnknownTool.Code {
		err = cause.Wrap(got.Cause)
	}
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: cause.Of(err).GetMessage()}
	}
	members := schema.Parse(invoke.ResultOf(h.invoker.Hold(r.open, r.route, got.Reply)))
	if content := members.Get("content"); !got.inputRequired && (content == nil || string(content) == "null") {
		members = members.With("content", []byte("[]"))
	}
	return &rawResult{members: members, inputRequired: got.inputRequired}, nil
}

// run makes the call, or continues the one that a retry names.
func (h *Handler) run(r *request, params schema.Object) (outcome, error) {
	meta, responses := params.Get("_meta"), params.Get("inputResponses")
	stateless, notify := isStateless(meta), r.notifier(meta)
	if state := jsonwalk.Text(params.Get("requestState")); stateless && len(state) > 0 {
		return h.forwardRetry(r, toolName(params), string(state), responses, notify)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.open))
	if stateless { // hanging up cancels a call, and before 2026-07-28 only a notification does
		defer context.AfterFunc(r.open, cancel)()
	} else if name := r.cancelName(r.id); name != "" {
		defer h.router.expect(name, func(*nats.Msg) { cancel() })()
	}
	features, listens := h.features(r, meta)
	if !listens {
		defer cancel()
		return outcome{Reply: h.invoker.Call(ctx, r.route, r.set, forServer(params), nil)}, nil
	}
	c := h.startRelay(ctx, cancel, r, params, features)
	if stateless {
		return h.resume(c, nil, responses, notify), nil
	}
	return outcome{Reply: h.askOnStream(r, c, notify)}, nil
}

func toolName(params schema.Object) string { return string(jsonwalk.Text(params.Get("name"))) }

// forServer returns the part of a call's params that crosses the bridge.
func forServer(params schema.Object) []byte {
	sent := schema.Object{{Key: "name", Value: params.Get("name")}}
	if arguments := params.Get("arguments"); len(arguments) > 0 {
		sent = sent.With("arguments", arguments)
	}
	if meta := endToEnd(params.Get("_meta")); len(meta) > 0 {
		sent = sent.With("_meta", meta.Encode())
	}
	return sent.Encode()
}

// endToEnd returns the members of a _meta that are not about the one hop that it came over.
func endToEnd(meta []byte) schema.Object {
	return schema.Parse(meta).Without(func(key string) bool {
		return key == "progressToken" || strings.HasPrefix(key, "io.modelcontextprotocol/")
	})
}
