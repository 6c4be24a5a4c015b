package outlet

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

// requestKey passes a *request through the SDK, in the context.
type requestKey struct{}

// newSDK returns the handler that negotiates revisions, and refuses what breaks their rules.
func (h *Handler) newSDK() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "queqiao", Version: bus.Version()}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}, Logging: &mcp.LoggingCapabilities{}},
	})
	server.AddReceivingMiddleware(h.serveMethods)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		DisableLocalhostProtection: true, // the api's own host check knows the public URL too
	})
}

func (h *Handler) serveSDK(httpRequest *http.Request, r *request, body []byte) {
	if header, ok := r.wrongMirror(httpRequest.Header); ok {
		refusal := mcpconn.Message{ID: r.message.Get("id")}.Fail(mcp.CodeHeaderMismatch, headerMismatch.New(header).Error())
		r.stream.finish(http.StatusBadRequest, jsonHeader, refusal)
		return
	}
	httpRequest = httpRequest.WithContext(context.WithValue(httpRequest.Context(), requestKey{}, r))
	httpRequest.Body = io.NopCloser(bytes.NewReader(body))
	said := &draft{header: http.Header{}, status: http.StatusOK}
	h.sdk.ServeHTTP(said, httpRequest)
	if string(r.message.Get("method")) == `"initialize"` && said.status == http.StatusOK {
		said.header.Set(sessionHeader, newSession(r.message.Get("params")))
	}
	r.stream.finish(said.status, said.header, said.Bytes())
}

var headerMismatch = &cause.Kind{
	Code: "outlet_header_mismatch",
	EN:   "The header %s must repeat the argument whose schema names it.",
	ZH:   "请求头 %s 必须与在 schema 中指定它的参数一致。",
}

// wrongMirror returns a header of a stateless call that differs from the argument that it should repeat.
// The SDK checks only the tools that it was given.
func (r *request) wrongMirror(header http.Header) (string, bool) {
	encoded := r.message.Get("params")
	params := schema.Parse(encoded)
	if tool := r.set.Lookup(toolName(params)); tool != nil && r.message.Get("id") != nil && isStateless(params.Get("_meta")) {
		mirrors, valid := mcpconn.FindMirrors(tool.Source.GetInputSchema())
		for _, mirror := range mirrors {
			if valid && !mirror.Matches(header, jsonwalk.WithoutRepeats(encoded)) {
				return mirror.Header, true
			}
		}
	}
	return "", false
}

// serveMethods answers what the SDK cannot. Its own types would round a server's large
// numbers and drop the fields that they do not know, and its sessions end with their request.
func (h *Handler) serveMethods(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		r := ctx.Value(requestKey{}).(*request)
		switch params := req.GetParams().(type) {
		case *mcp.ListToolsParams:
			return &rawResult{members: schema.Parse(r.set.FullList()), cacheable: true}, nil
		case *mcp.CallToolParamsRaw:
			given := schema.Parse(r.message.Get("params")).With("name", rawjson.AppendString(nil, params.Name)).With("arguments", params.Arguments)
			result, refusal := h.call(r, given)
			if refusal != nil {
				return nil, refusal
			}
			return result, nil
		case *mcp.SetLoggingLevelParams:
			h.setLevel(r, mcpconn.ReadLevel(rawjson.AppendString(nil, params.Level)))
		case *mcp.SubscriptionsListenParams:
			if params.Notifications != nil && params.Notifications.ToolsListChanged {
				return h.serveListen(r)
			}
		}
		return next(ctx, method, req)
	}
}

func (h *Handler) serveListen(r *request) (mcp.Result, error) {
	id := r.message.Get("id")
	params := schema.Object{{Key: "_meta", Value: schema.Object{{Key: mcp.MetaKeySubscriptionID, Value: id}}.Encode()}}
	greeting := mcpconn.Encode(0, "notifications/subscriptions/acknowledged", params.With("notifications", []byte(`{"toolsListChanged":true}`)).Encode())
	if err := h.announceChanges(r, greeting, params.Encode()); err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
	}
	return &mcp.SubscriptionsListenResult{Meta: mcp.Meta{mcp.MetaKeySubscriptionID: json.RawMessage(id)}}, nil
}
