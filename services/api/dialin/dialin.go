// Package dialin takes the WebSockets of dial-in servers. On each it plays Xiaozhi's part, as the
// MCP client, and offers the socket to the toolrunners through package dialrelay.
package dialin

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"google.golang.org/grpc"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/limit"
)

const (
	// maxSockets is for one URL on one replica. mcp_pipe.py opens one for each server in its config.
	maxSockets = 64
	// maxTokenBytes is the longest token that the registry accepts from a config file.
	maxTokenBytes = 256
	// checkTimeout is shorter than peers wait for an upgrade.
	checkTimeout = 8 * time.Second
)

var (
	badToken = &cause.Kind{
		Code: "dial_in_token_refused",
		EN:   "This dial-in URL is wrong or has been revoked. Issue a new one on the server's page.",
		ZH:   "拨入地址有误或已被撤销，请在该服务的页面重新生成。",
	}
	notServing = &cause.Kind{
		Code: "dial_in_not_serving",
		EN:   "This replica is starting or stopping. Dial again.",
		ZH:   "此节点正在启动或停止，请重新连接。",
	}
	tooManySockets = &cause.Kind{
		Code: "dial_in_too_many_sockets",
		EN:   "This dial-in URL has %d sockets open already.",
		ZH:   "该拨入地址的连接数已达到 %d 个的上限。",
	}
)

// Config is what a Handler needs.
type Config struct {
	Log *slog.Logger
	Bus *bus.Bus
	// Registry has no credential of its own; Credential is the api role's.
	Registry   grpc.ClientConnInterface
	Credential string
	// Starting reports that a config file, which may hold tokens, is yet to be applied.
	Starting func() bool
}

// A Handler serves dialrelay.Path. Its sockets last for as long as Run does.
type Handler struct {
	log        *slog.Logger
	bus        *bus.Bus
	doorway    clusterv1.DoorwayServiceClient
	credential string
	starting   func() bool
	stale      *bus.Outbox[string]
	upgrader   websocket.Upgrader
	serving    sync.WaitGroup
	held       limit.Counter // large frames, from their first byte until a runner has them

	mu       sync.Mutex // guards the fields below; never held across I/O
	byServer map[string]map[*socket]bool
	stopping bool
}

// New starts nothing.
func New(cfg Config) *Handler {
	return &Handler{
		log: cfg.Log, bus: cfg.Bus, credential: cfg.Credential, starting: cfg.Starting,
		doorway: clusterv1.NewDoorwayServiceClient(cfg.Registry),
		stale:   cfg.Bus.StaleServerOutbox(),
		upgrader: websocket.Upgrader{
			ReadBufferSize: 4 << 10, WriteBufferSize: 16 << 10, WriteBufferPool: new(sync.Pool),
			// The token in the URL is the only credential, so another site's page gains nothing by dialling.
			CheckOrigin: func(*http.Request) bool { return true },
		},
		byServer: map[string]map[*socket]bool{},
	}
}

// Run closes sockets whose URL is revoked, until ctx ends. It then lets running calls finish,
// closes every socket and returns nil.
func (h *Handler) Run(ctx context.Context) error {
	reporting, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	var outbox sync.WaitGroup
	outbox.Go(func() { _ = h.stale.Run(reporting) }) // it returns nil

	h.followRevocations(ctx)

	h.mu.Lock()
	h.stopping = true
	h.mu.Unlock()
	for _, s := range h.sockets(nil) {
		s.leave()
	}
	h.serving.Wait()
	stopReporting()
	outbox.Wait()
	return nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s := newSocket(r.URL.Query().Get("token"))
	defer s.leave()
	if status, err := h.admit(r.Context(), s); err != nil {
		http.Error(w, cause.Of(err).GetMessage(), status)
		return
	}
	defer h.forget(s)
	// A revocation between the first check and the socket's entry in the table would go unseen.
	if err := h.recheck(r.Context(), []*socket{s}); err != nil {
		http.Error(w, cause.Of(err).GetMessage(), http.StatusServiceUnavailable)
		return
	}
	conn, err := h.upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered
	}
	h.serve(s, conn)
}

// admit enters s in the table, or returns why not.
func (h *Handler) admit(ctx context.Context, s *socket) (status int, err error) {
	if !plausible(s.token) {
		return http.StatusUnauthorized, badToken.New()
	}
	if h.starting() { // a peer that is told 401 retries slowly
		return http.StatusServiceUnavailable, notServing.New()
	}
	opened, err := h.check(ctx, []*socket{s})
	if err != nil {
		return http.StatusServiceUnavailable, err
	}
	if s.serverID = opened.GetServerIds()[0]; s.serverID == "" {
		return http.StatusUnauthorized, badToken.New()
	}
	s.tenantID, s.held = opened.GetTenantIds()[s.serverID], &h.held
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.stopping:
		return http.StatusServiceUnavailable, notServing.New()
	case len(h.byServer[s.serverID]) >= maxSockets:
		return http.StatusTooManyRequests, tooManySockets.New(maxSockets)
	case h.byServer[s.serverID] == nil:
		h.byServer[s.serverID] = map[*socket]bool{}
	}
	h.byServer[s.serverID][s] = true
	h.serving.Add(1)
	return 0, nil
}

func (h *Handler) forget(s *socket) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.byServer[s.serverID], s); len(h.byServer[s.serverID]) == 0 {
		delete(h.byServer, s.serverID)
	}
	h.serving.Done()
}
