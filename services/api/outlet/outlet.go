// Package outlet serves each endpoint's tools to standard MCP clients, by Streamable HTTP.
// Any replica answers any request: a session id holds all that there is to a session, and what a
// client says about a running call is passed to the replica that made the call.
package outlet

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/invoke"
	"queqiao/pkg/limit"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
	"queqiao/pkg/upload"
)

// Pattern is where to mount the handler. It takes mistyped addresses too: some clients hang on a web page.
const Pattern = "/mcp/{endpoint...}"

// Config is what the outlet needs.
type Config struct {
	Log     *slog.Logger
	Bus     *bus.Bus
	Metrics prometheus.Registerer
	// Registry carries no credential: it is asked with each client's key.
	Registry grpc.ClientConnInterface
	// Origins are the web pages that may use the outlet, as "https://example.com".
	Origins []string
	// Draining ends when the replica begins to stop, and with it what a drain would wait for in vain:
	// streams for list changes, and calls that wait for a client's answer.
	Draining context.Context
}

// A Handler serves the outlets of all endpoints. Its Run must be running.
type Handler struct {
	bus     *bus.Bus
	origins origins
	views   *views
	invoker *invoke.Invoker
	sdk     http.Handler
	router  *router
	levels  *lru.Cache[string, mcpconn.Level]

	listeners limit.Counter // streams that wait for changes, by key
	queued    limit.Counter // bytes that wait for clients, by tenant
	draining  context.Context
	paused    sync.WaitGroup // calls that run with no request open here
}

// New checks cfg, and starts nothing.
func New(cfg Config) (h *Handler, err error) {
	h = &Handler{bus: cfg.Bus, router: newRouter(cfg.Bus.Conn()), draining: cfg.Draining}
	if h.origins, err = parseOrigins(cfg.Origins); err != nil {
		return nil, err
	}
	if h.views, err = newViews(cfg.Registry); err != nil {
		return nil, err
	}
	if h.invoker, err = invoke.New(invoke.Config{Bus: cfg.Bus, Metrics: cfg.Metrics, Log: cfg.Log}); err != nil {
		return nil, err
	}
	if h.levels, err = lru.New[string, mcpconn.Level](maxLevels); err != nil {
		return nil, err
	}
	h.sdk = h.newSDK()
	return h, nil
}

// Run serves calls until ctx ends, and then those whose request is at another replica,
// for what is left of the drain. End ctx only after requests have drained.
func (h *Handler) Run(ctx context.Context) error {
	stopListening, err := h.router.listen(h.unexpected)
	if err != nil {
		return err
	}
	defer stopListening()
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	defer context.AfterFunc(ctx, func() { h.paused.Wait(); stop() })()
	watching.Go(func() {
		select {
		case <-h.draining.Done():
			backoff.Sleep(working, bus.DrainTimeout)
			stop()
		case <-working.Done():
		}
	})
	watching.Go(func() { h.views.run(working) })
	return h.invoker.Run(working)
}

// unexpected takes a message from a replica that no call here waits for.
func (h *Handler) unexpected(msg *nats.Msg) {
	if msg.Header.Get(headerKind) == kindLevel {
		h.learnLevel(msg)
	} else if msg.Reply != "" {
		h.replyToRetry(msg, kindUnknown, nil)
	}
}

// InFlight returns the number of calls that await a server.
func (h *Handler) InFlight() int { return h.invoker.InFlight() }

// canonicalID gives an id one spelling, since each spelling would get its own watch on the registry.
// Text that is no id becomes one that names nothing.
func canonicalID(text string) string {
	id, err := uuid.Parse(text)
	if err != nil {
		return uuid.Nil.String()
	}
	return id.String()
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !h.origins.admit(w, r) {
		return
	}
	endpointID := canonicalID(strings.TrimSuffix(r.PathValue("endpoint"), "/"))
	token := bearerToken(r)
	seen, err := h.views.get(token, endpointID)
	if err != nil {
		refuse(w, statusOf(err), err)
		return
	}
	upload.BodyOf(r).Vouch(func() (string, error) { return seen.route.GetTenantId(), nil })
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	message := schema.Parse(body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	h.dispatch(w, r, message, &request{
		view: seen, owner: owner{token, endpointID}, session: r.Header.Get(sessionHeader),
		id: message.Get("id"), params: schema.Parse(message.Get("params")), stream: &stream{ResponseWriter: w}, open: r.Context(),
	})
}

// dispatch gives every JSON-RPC request to the SDK. It keeps only what refers to an earlier
// HTTP request, which the SDK has forgotten and which another replica may have served.
func (h *Handler) dispatch(w http.ResponseWriter, httpRequest *http.Request, message schema.Object, r *request) {
	switch method := string(jsonwalk.Text(message.Get("method"))); {
	case httpRequest.Method == http.MethodGet && r.session != "":
		h.serveChanges(r)
	case httpRequest.Method == http.MethodDelete && r.session != "":
		h.endSession(r)
		w.WriteHeader(http.StatusNoContent)
	case method == "" && r.id != nil:
		h.serveAnswer(w, r, message)
	case method == mcpconn.MethodCancelled:
		if name := r.cancelName(r.params.Get("requestId")); name != "" {
			h.router.send(newMessage(allReplicas, name, nil))
		}
		w.WriteHeader(http.StatusAccepted)
	default:
		if err := r.checkMirrors(httpRequest.Header); err != nil {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = r.stream.Write(mcpconn.Message{ID: r.id}.Fail(mcp.CodeHeaderMismatch, err.Error())) // it fails once the client has left
			return
		}
		if method == "initialize" {
			w.Header().Set(sessionHeader, newSession(r.params.Get("capabilities")))
		}
		h.sdk.ServeHTTP(r.stream, httpRequest.WithContext(context.WithValue(r.open, requestKey{}, r)))
	}
}

// bearerToken is empty unless the token could be one of ours: gRPC refuses to send any other text.
func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return ""
	}
	return strings.TrimSpace(token)
}

func statusOf(err error) int { return runtime.HTTPStatusFromCode(status.Code(err)) }

// refuse answers in plain text, which MCP clients show as it is.
func refuse(w http.ResponseWriter, httpStatus int, err error) {
	if httpStatus == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	reason := cause.Of(err)
	http.Error(w, reason.GetMessage()+"\n"+reason.GetMessageZh(), httpStatus)
}
