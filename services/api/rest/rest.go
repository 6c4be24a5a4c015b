// Package rest serves the registry's API as JSON over HTTP, by the routes in proto/http.yaml.
// It takes bearer tokens only, never cookies, so another site cannot act for a signed-in browser.
package rest

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/url"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/pkg/upload"
)

const (
	// Pattern is where to mount the handler.
	Pattern = "/api/v1/"
	// StreamPattern is the one route whose replies last until the request's context ends.
	StreamPattern = "GET /api/v1/state:watch"
)

//go:embed gen/queqiao.swagger.json
var openAPI []byte

type handler struct {
	routes   *runtime.ServeMux
	accounts v1.AccountServiceClient
}

// New returns the REST API, to be served behind upload.Meter. registry carries no credential: each
// call is made with the request's Authorization and X-Queqiao-Tenant headers, and with the outgoing metadata that the request's context holds.
func New(registry grpc.ClientConnInterface) (http.Handler, error) {
	h := &handler{accounts: v1.NewAccountServiceClient(registry)}
	noHeaders := func(string) (string, bool) { return "", false }
	h.routes = runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &marshaler{}),
		runtime.WithIncomingHeaderMatcher(noHeaders), // Authorization is passed on regardless
		runtime.WithOutgoingHeaderMatcher(noHeaders),
		runtime.WithMetadata(func(_ context.Context, r *http.Request) metadata.MD {
			md, _ := metadata.FromOutgoingContext(r.Context())
			return metadata.Join(md, metadata.MD{rpc.TenantKey: r.Header.Values(rpc.TenantKey)})
		}),
		// Otherwise a POST with curl's default content type could be taken for a GET.
		runtime.WithDisablePathLengthFallback(),
		runtime.WithErrorHandler(h.fail),
		runtime.WithRoutingErrorHandler(failRouting),
		runtime.WithStreamErrorHandler(failStream),
	)
	if err := register(h.routes, registry); err != nil {
		return nil, fmt.Errorf("register REST routes: %w", err)
	}
	if err := h.routes.HandlePath(http.MethodGet, Pattern+"usage.csv", h.usageCSV(v1.NewUsageServiceClient(registry))); err != nil {
		return nil, fmt.Errorf("register the route of usage as CSV: %w", err)
	}
	return h, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Method == http.MethodGet && r.URL.Path == Pattern+"openapi.json" {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(openAPI) // fails only if the reader has left
		return
	}
	// gRPC could not encode such text, and would blame itself.
	if query, _ := url.QueryUnescape(r.URL.RawQuery); !utf8.ValidString(r.URL.Path) || !utf8.ValidString(query) {
		writeError(w, http.StatusBadRequest, notUTF8.New())
		return
	}
	if r.ContentLength > maxBodyBytes {
		writeError(w, http.StatusRequestEntityTooLarge, bodyTooLarge.New(maxBodyBytes>>20))
		return
	}
	body := upload.BodyOf(r)
	body.Vouch(func() (string, error) { return h.identify(r) })
	r.Body = &jsonBody{Body: body}
	h.routes.ServeHTTP(w, r)
}

// A marshaler leaves out unset fields, so that a resource that is read, edited and sent back
// does not clear its write-only ones. An empty list is still written as a list.
type marshaler struct{ runtime.JSONPb }

func (m *marshaler) Marshal(v any) ([]byte, error) {
	encoded, err := m.JSONPb.Marshal(v)
	if string(encoded) == "{}" {
		return (&runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{EmitDefaultValues: true}}).Marshal(v)
	}
	return encoded, err
}
