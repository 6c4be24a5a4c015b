package socket

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"queqiao/pkg/cause"
	"queqiao/pkg/netguard"
	"queqiao/pkg/xiaozhi"
)

func TestCloseCodesAreExplained(t *testing.T) {
	for _, tc := range []struct {
		code   int
		reason string
		want   *cause.Kind
	}{
		{1008, "", TokenRefused}, {4004, "", ClosedIdle}, {1000, xiaozhi.EvictionReason, Evicted}, {1000, "SECRET", ClosedByPeer},
	} {
		t.Run(tc.want.Code, func(t *testing.T) {
			p := connect(t)
			_ = p.peer.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(tc.code, tc.reason))
			if err := p.ending(); !tc.want.Is(err) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("ended with %v", err)
			}
		})
	}
}

func TestPongsAloneKeepASocketAlive(t *testing.T) {
	p := connect(t, func(d *Dialer, _ *host) { d.PingInterval, d.PongTimeout = time.Millisecond, 1500*time.Millisecond })
	pings := 0
	p.peer.SetPingHandler(func(string) error {
		if pings++; pings > 2 {
			return nil
		}
		return p.peer.WriteMessage(websocket.PongMessage, nil)
	})
	_, _, _ = p.peer.ReadMessage()
	if err := p.ending(); !Unresponsive.Is(err) || pings != 3 {
		t.Errorf("ended after %d pings with %v, want it to end at the first that is unanswered", pings, err)
	}
}

func TestOnlyASilentSocketIsPinged(t *testing.T) {
	p := connect(t)
	pings := 0
	p.peer.SetPingHandler(func(string) error {
		pings++
		return nil
	})
	exchange := func() {
		p.send(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
		if _, _, err := p.peer.ReadMessage(); err != nil {
			t.Fatal(err)
		}
	}
	exchange()
	p.socket.checkLiveness()
	if exchange(); pings != 0 {
		t.Errorf("%d pings, although it had just spoken", pings)
	}
	p.socket.liveness.pingAfter = 0
	p.socket.checkLiveness()
	if exchange(); pings != 1 {
		t.Errorf("%d pings after silence", pings)
	}
}

func TestPeerThatNeverReadsLosesItsSocket(t *testing.T) {
	p := connect(t, func(_ *Dialer, h *host) { h.list = bytes.Repeat([]byte(" "), 1<<20) })
	for range 200 {
		p.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	}
	if err := p.ending(); !Unresponsive.Is(err) {
		t.Errorf("ended with %v", err)
	}
}

func TestEndlessFrameEndsTheSocket(t *testing.T) {
	p := connect(t)
	frame, _ := p.peer.NextWriter(websocket.TextMessage)
	_, _ = frame.Write(make([]byte, 2*maxSkippedBytes))
	if err := p.ending(); !FrameTooLong.Is(err) {
		t.Errorf("ended with %v", err)
	}
}

func TestResultIsNotFragmented(t *testing.T) {
	p := connect(t, func(_ *Dialer, h *host) { h.list = bytes.Repeat([]byte(" "), 100<<10) })
	p.send(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	const finalText = 0x81
	first := make([]byte, 1)
	if _, err := io.ReadFull(p.peer.NetConn(), first); err != nil || first[0] != finalText {
		t.Errorf("the frame starts with %#x, %v", first, err)
	}
}

func hijack(w http.ResponseWriter) net.Conn {
	conn, _, _ := http.NewResponseController(w).Hijack()
	return conn
}

func TestFailedDialsAreExplainedWithoutTheURL(t *testing.T) {
	t.Parallel()
	status := func(code int) string {
		return serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
	}
	endless := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		conn := hijack(w)
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 OK\r\n"+strings.Repeat("X-Filler: x\r\n", maxHandshakeBytes))
	})
	for _, tc := range []struct {
		url     string
		trusted bool
		want    *cause.Kind
	}{
		{status(401), true, TokenRefused},
		{status(502), true, NotAnEndpoint},
		{"wss" + status(200)[2:], true, netguard.NotTLS},
		{endless, true, EndlessHandshake},
		{status(200), false, netguard.PrivateAddress},
	} {
		_, err := NewDialer(netguard.Guard{}).Dial(t.Context(), tc.url+"/mcp?token=SECRET", tc.trusted)
		if !tc.want.Is(err) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %s", err, tc.want.Code)
		}
	}
}

func TestProxyRefusalWithoutAReasonIsAnError(t *testing.T) {
	t.Parallel()
	proxy := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		conn := hijack(w)
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 403\r\n\r\n")
	})
	dialer := &websocket.Dialer{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(proxy, "ws://")})}
	if _, err := upgrade(t.Context(), dialer, proxy); !ProxyRefused.Is(err) {
		t.Errorf("got %v", err)
	}
}

func TestDialToAMuteHostEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	mute := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := NewDialer(netguard.Guard{}).Dial(ctx, mute, true); err == nil || netguard.TimedOut.Is(err) {
		t.Errorf("got %v, want it cut short", err)
	}
}
