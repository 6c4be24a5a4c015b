package outlet

import (
	"context"
	"encoding/json"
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

var headerMismatch = &cause.Kind{
	Code: "outlet_header_mismatch",
	EN:   "The header %s must repeat the argument whose schema names it.",
	ZH:   "请求头 %s 必须与在 schema 中指定它的参数一致。",
}

// requestKey finds a *request in the context, which is the only way through the SDK's handler.
type requestKey struct{}

// newSDK returns the handler that reads, checks and answers every JSON-RPC request.
func (h *Handler) newSDK() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "queqiao", Version: bus.Version()}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}, Logging: &mcp.LoggingCapabilities{}},
	})
	server.AddReceivingMiddleware(h.serveMethods)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, StreamKeepAlive: keepAliveInterval,
		DisableLocalhostProtection: true, // the api's own host check knows the public URL too
	})
}

// serveMethods supplies what depends on the endpoint.
func (h *Handler) serveMethods(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		r := ctx.Value(requestKey{}).(*request)
		switch req := req.(type) {
		case *mcp.ListToolsRequest:
			return &rawResult{members: schema.Parse(r.set.FullList()), cacheable: true}, nil
		case *mcp.CallToolRequest:
			return h.call(r, r.params.With("name", rawjson.AppendString(nil, req.Params.Name)).With("arguments", req.Params.Arguments))
		case *mcp.ServerRequest[*mcp.SetLoggingLevelParams]:
			h.setLevel(r, mcpconn.ReadLevel(rawjson.AppendString(nil, req.Params.Level)))
		case *mcp.SubscriptionsListenRequest:
			listening, stop, err := h.watchTools(ctx, r, func() { _ = req.Session.NotifyToolListChanged(ctx, nil) }) // it fails once the client has left
			if err != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
			}
			defer stop()
			return next(listening, method, req)
		}
		return next(ctx, method, req)
	}
}

// checkMirrors refuses a stateless call whose header differs from the argument that it should repeat.
// The SDK checks only the tools that it was given.
func (r *request) checkMirrors(header http.Header) error {
	if !isStateless(r.params.Get("_meta")) || r.id == nil {
		return nil
	}
	if tool := r.set.Lookup(toolName(r.params)); tool != nil {
		mirrors, valid := mcpconn.FindMirrors(tool.Source.GetInputSchema())
		for _, mirror := range mirrors {
			if valid && !mirror.Matches(header, jsonwalk.WithoutRepeats(r.params.Encode())) {
				return headerMismatch.New(mirror.Header)
			}
		}
	}
	return nil
}

// A rawResult is a result whose members stay encoded. The SDK's own types would reorder keys,
// round large numbers, and drop or refuse what they do not know.
type rawResult struct {
	// The SDK fills in Meta for a client on revision 2026-07-28 or later, and only for such a one.
	mcp.ResultBase
	members       schema.Object
	cacheable     bool
	inputRequired bool
}

// MarshalJSON speaks the client's revision, whichever one the server spoke.
func (r *rawResult) MarshalJSON() ([]byte, error) {
	meta := endToEnd(r.members.Get("_meta"))
	members := r.members.Without(func(key string) bool { return key == "resultType" || key == "_meta" && len(meta) == 0 })
	if r.Meta != nil {
		own, err := json.Marshal(r.Meta)
		if err != nil {
			return nil, err
		}
		meta = append(meta, schema.Parse(own)...)
		resultType := `"complete"`
		if r.inputRequired {
			resultType = `"input_required"`
		}
		members = members.With("resultType", []byte(resultType))
		if r.cacheable {
			members = members.With("ttlMs", []byte("0")).With("cacheScope", []byte(`"private"`))
		}
	}
	if len(meta) > 0 {
		members = members.With("_meta", meta.Encode())
	}
	return members.Encode(), nil
}
