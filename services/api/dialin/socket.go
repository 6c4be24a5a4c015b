package dialin

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/dialrelay"
	"queqiao/pkg/limit"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/netguard"
)

const (
	// pingInterval also keeps a home router's mapping alive.
	pingInterval = 15 * time.Second
	// silenceLimit allows for two lost pongs.
	silenceLimit = 3*pingInterval + 5*time.Second
	// writeTimeout lets the largest call cross a slow home line.
	writeTimeout = 20 * time.Second
	// maxNameRunes bounds what a peer calls itself, which goes to every runner.
	maxNameRunes = 100

	// closeNoHandshake is the code with which Xiaozhi's cloud drops a peer that does not answer initialize.
	closeNoHandshake = 4004
)

// A socket is one peer's connection.
type socket struct {
	token, serverID, tenantID string
	held                      *limit.Counter

	// leaving ends when the socket should finish its calls and close, and revoked when it should close at once.
	leaving, revoked context.Context
	leave, revoke    context.CancelFunc

	writing sync.Mutex // held for each frame: gorilla allows one writer
	conn    *websocket.Conn
}

func newSocket(token string) *socket {
	s := &socket{token: token}
	s.revoked, s.revoke = context.WithCancel(context.Background())
	s.leaving, s.leave = context.WithCancel(s.revoked)
	return s
}

// serve returns when the socket has closed and its requests have been answered.
func (h *Handler) serve(s *socket, conn *websocket.Conn) {
	s.conn = conn
	changed := func() {
		dialrelay.AnnounceChange(h.bus.Conn(), s.serverID)
		h.stale.Add(s.serverID)
	}
	// A peer may announce changes as fast as it likes; we pass one on at a time.
	announced := make(chan struct{}, 1)
	report := dialrelay.ProgressReporter(h.bus.Conn(), s.serverID)
	mux := mcpconn.NewMux(s.send, func(msg mcpconn.Message) {
		if msg.Method == mcpconn.MethodProgress {
			report(msg.Params)
		} else if msg.ChangesTools() {
			select {
			case announced <- struct{}{}:
			default:
			}
		}
	})
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() {
		mux.End(netguard.Explain(s.read(mux)))
		conn.Close()
		s.leave()
	})
	helpers.Go(s.ping)
	defer context.AfterFunc(s.revoked, func() { s.close(websocket.ClosePolicyViolation) })()

	relay, err := h.open(s, mux)
	if err != nil {
		h.log.Debug("dial-in socket not opened", "server", s.serverID, "err", err)
		s.close(closeNoHandshake)
		return
	}
	for changed(); backoff.Sleep(s.leaving, time.Second); {
		select {
		case <-announced:
			changed()
		case <-s.leaving.Done():
		}
	}

	timeUp := time.AfterFunc(bus.DrainTimeout, func() { conn.Close() })
	defer timeUp.Stop()
	relay.Drain()
	s.close(websocket.CloseGoingAway)
	changed()
}

// open does the handshake, and then offers the socket to the runners.
func (h *Handler) open(s *socket, mux *mcpconn.Mux) (*dialrelay.Relay, error) {
	// A peer may start its server only now, as mcp_pipe.py does.
	ctx, cancel := context.WithTimeout(s.leaving, mcpconn.StartTimeout)
	defer cancel()
	greeting, err := mcpconn.Handshake(ctx, mux, 0)
	if err != nil {
		return nil, err
	}
	greeting.Name = fmt.Sprintf("%.*s", maxNameRunes, greeting.Name)
	go mcpconn.Listen(s.leaving, mux, greeting)
	return dialrelay.Serve(h.bus, s.serverID, dialrelay.Peer{Socket: rand.Text(), Since: time.Now(), Greeting: greeting}, holder{s, mux})
}

func (s *socket) read(mux *mcpconn.Mux) error {
	heard := func(string) error { return s.conn.SetReadDeadline(time.Now().Add(silenceLimit)) }
	s.conn.SetPongHandler(heard)
	for {
		if err := heard(""); err != nil {
			return err
		}
		_, frame, err := s.conn.NextReader()
		if err == nil {
			err = s.receive(mux, frame)
		}
		if err != nil {
			return err
		}
	}
}

// receive reads one frame. One that is too large, or that its tenant has no room for, fails its request alone.
func (s *socket) receive(mux *mcpconn.Mux, frame io.Reader) error {
	parts, refusal, err := s.readFrame(frame)
	if err != nil {
		return err
	}
	if refusal == nil {
		mux.Receive(slices.Concat(parts...))
		return nil
	}
	var edges mcpconn.Edges
	if _, err := io.Copy(&edges, io.MultiReader(&parts, frame)); err != nil {
		return err
	}
	mux.Fail(edges.Answers(), refusal)
	return nil
}

// readFrame counts a frame while it arrives. With a refusal, it returns the frame's beginning.
// One growing buffer would take four times what is counted.
func (s *socket) readFrame(frame io.Reader) (parts net.Buffers, refusal, err error) {
	hold := s.held.Hold(s.tenantID, limit.Large)
	defer hold.Close()
	for size := 0; ; {
		part, err := io.ReadAll(io.LimitReader(frame, int64(limit.Large.Free)))
		parts, size = append(parts, part), size+len(part)
		switch {
		case err != nil:
			return nil, nil, err
		case size > mcpconn.MaxMessageBytes:
			return parts, dialrelay.ErrTooLarge, nil
		case !hold.Add(len(part)):
			return parts, dialrelay.ErrNoRoom, nil
		case len(part) < limit.Large.Free:
			return parts, nil, nil
		}
	}
}

// A holder makes a socket's requests, and counts each result until it has left for its runner.
type holder struct {
	socket *socket
	mux    *mcpconn.Mux
}

func (h holder) Request(ctx context.Context, req mcpconn.Request) ([]byte, error) {
	result, err := h.mux.Request(ctx, req)
	if !h.socket.held.TakeUntil(ctx, h.socket.tenantID, len(result), limit.Large) {
		return nil, dialrelay.ErrNoRoom
	}
	return result, err
}

func (s *socket) ping() {
	for backoff.Sleep(s.leaving, pingInterval) {
		_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout)) // the reader notices the silence
	}
}

// send writes one line, because mcp_pipe.py passes each frame to a child's input as it is.
// A frame that failed is incomplete, so the peer has not acted on it.
func (s *socket) send(ctx context.Context, _ mcpconn.Caller, message []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // it only stores the time
	if err := s.conn.WriteMessage(websocket.TextMessage, mcpconn.OneLine(message)); err != nil {
		s.conn.Close()
		return netguard.Explain(err)
	}
	return nil
}

// close gives the peer code, unless the socket was revoked: then it must hear that its token is bad.
func (s *socket) close(code int) {
	reason := ""
	if s.revoked.Err() != nil {
		code, reason = websocket.ClosePolicyViolation, "the URL was revoked"
	}
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason), time.Now().Add(time.Second)) // a courtesy
	s.conn.Close()
}
