package outlet

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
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

// call answers a tools/call whose params have a string as their name.
func (h *Handler) call(r *request, params schema.Object) (*rawResult, *jsonrpc.Error) {
	if !r.mayCall {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: readOnlyKey.New().Error()}
	}
	var got outcome
	if meta := params.Get("_meta"); !isStateless(meta) {
		got = h.callInSession(r, params)
	} else if state := jsonwalk.Text(params.Get("requestState")); len(state) == 0 {
		got = h.callStateless(r, params)
	} else {
		var refusal *jsonrpc.Error
		if got, refusal = h.rejoin(r, toolName(params), string(state), params.Get("inputResponses"), r.teller(meta)); refusal != nil {
			return nil, refusal
		}
	}
	if got.Cause.GetCode() == invoke.UnknownTool.Code {
		return nil, invalidParams(cause.Wrap(got.Cause))
	}
	members := schema.Parse(invoke.ResultOf(h.invoker.Hold(r.open, r.route, got.Reply)))
	if content := members.Get("content"); !got.asks && (content == nil || string(content) == "null") {
		members = members.With("content", []byte("[]"))
	}
	return &rawResult{members: members, asks: got.asks}, nil
}

// callInSession serves the revisions before 2026-07-28, on which only a notification cancels a call.
func (h *Handler) callInSession(r *request, params schema.Object) outcome {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.open))
	defer cancel()
	if name := r.cancelName(r.message.Get("id")); name != "" {
		defer h.board.expect(name, func(*nats.Msg) { cancel() })()
	}
	meta := params.Get("_meta")
	if offer, ok := h.offer(r, meta); ok {
		return outcome{Reply: h.converse(r, h.startDialog(ctx, r.view, forServer(params), offer), r.teller(meta))}
	}
	return outcome{Reply: h.invoker.Call(ctx, r.route, r.set, forServer(params), nil)}
}

// callStateless cancels the call if the client hangs up before the request has its outcome.
func (h *Handler) callStateless(r *request, params schema.Object) outcome {
	meta := params.Get("_meta")
	offer, ok := h.offer(r, meta)
	if !ok {
		return outcome{Reply: h.invoker.Call(r.open, r.route, r.set, forServer(params), nil)}
	}
	d := h.startDialog(context.WithoutCancel(r.open), r.view, forServer(params), offer)
	defer context.AfterFunc(r.open, d.cancel)()
	return h.advance(heldCall{d, r.owner, toolName(params)}, nil, params.Get("inputResponses"), r.teller(meta))
}

func toolName(params schema.Object) string { return string(jsonwalk.Text(params.Get("name"))) }

func invalidParams(err error) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: cause.Of(err).GetMessage()}
}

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
