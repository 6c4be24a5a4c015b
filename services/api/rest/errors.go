package rest

import (
	"context"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/pkg/upload"
)

var (
	noRoute = &cause.Kind{
		Code: "no_route", Status: codes.NotFound,
		EN: "The API has no route %s %s. The routes are listed at /api/v1/openapi.json.",
		ZH: "API 中没有 %s %s 这个接口，全部接口见 /api/v1/openapi.json。",
	}
	unreadable = &cause.Kind{
		Code: "unreadable_request", Status: codes.InvalidArgument,
		EN: "The request cannot be read: %s",
		ZH: "无法解析请求：%s",
	}
	notUTF8 = &cause.Kind{
		Code: "address_not_utf8", Status: codes.InvalidArgument,
		EN: "The request's path and query must be UTF-8 text.",
		ZH: "请求的路径和查询参数必须是 UTF-8 文本。",
	}
	bodyTooLarge = &cause.Kind{
		Code: "body_too_large", Status: codes.InvalidArgument,
		EN: "The request's body is over %d MiB.",
		ZH: "请求体超过了 %d MiB。",
	}
)

// fail answers an error from the registry, or from reading the request.
func (h *handler) fail(ctx context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	if body, ok := r.Body.(*jsonBody); ok && body.refusal() != nil {
		err = body.refusal()
	} else if local := status.Convert(err); local.Code() == codes.InvalidArgument && len(local.Details()) == 0 {
		err = unreadable.New(withoutValue(local.Message()))
		if !isPublic(ctx) { // a stranger hears only that a token is needed, whatever else is wrong
			if _, refusal := h.identify(r); status.Code(refusal) == codes.Unauthenticated {
				err = refusal
			}
		}
	}
	if bodyTooLarge.Is(err) || upload.TooLarge.Is(err) {
		writeError(w, http.StatusRequestEntityTooLarge, err)
		return
	}
	writeError(w, runtime.HTTPStatusFromCode(status.Code(err)), err)
}

// withoutValue cuts from a decoder's message the value that it quotes, which may be a secret in the wrong field.
func withoutValue(message string) string {
	for _, phrase := range []string{"unexpected token", "invalid value"} {
		if start := strings.Index(message, phrase); start >= 0 {
			end := start + len(phrase)
			if strings.HasPrefix(message[end:], " for ") {
				end += max(0, strings.Index(message[end:], ":"))
			}
			return message[:end]
		}
	}
	return message
}

func isPublic(ctx context.Context) bool {
	path, _ := runtime.RPCMethod(ctx)
	return rpc.Rule(path) == v1.Access_ACCESS_PUBLIC
}

func failRouting(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	writeError(w, httpStatus, noRoute.New(r.Method, r.URL.Path))
}

func failStream(_ context.Context, err error) *status.Status { return explain(err) }

// explain gives every error a cause, in place of text that might name the registry's address.
func explain(err error) *status.Status {
	explained := cause.Wrap(cause.Of(err)).GRPCStatus().Proto()
	explained.Code = int32(status.Code(err))
	return status.FromProto(explained)
}

func writeError(w http.ResponseWriter, httpStatus int, err error) {
	if httpStatus == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	body, _ := protojson.Marshal(explain(err).Proto()) // a cause is always valid
	_, _ = w.Write(body)                               // fails only if the reader has left
}
