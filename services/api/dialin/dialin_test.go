package dialin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"queqiao/pkg/bus"
	"queqiao/pkg/dialrelay"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/mcpconn"
	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
)

const apiToken = "api-token-for-dial-in-tests-000000000"

func acceptAPI(cfg *registry.Config) { cfg.Credentials.API = []string{apiToken} }

// A fixture is a Handler with one dial-in server. Tests play both its peers and the toolrunner.
type fixture struct {
	t        *testing.T
	ctx      context.Context
	registry *registrytest.Registry
	operator *registrytest.Tenant
	runner   *bus.Bus
	starting atomic.Bool
	stop     func()

	url, serverID, token string
}

func start(t *testing.T) *fixture {
	t.Parallel()
	r := registrytest.Start(t, acceptAPI)
	ctx, cancel := context.WithTimeout(t.Context(), registrytest.Patience)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, registry: r, operator: r.Operator(t), runner: r.Bus(t)}
	h := New(Config{Log: slog.New(slog.DiscardHandler), Bus: r.Bus(t), Registry: r.Dial(t, ""), Credential: apiToken, Starting: f.starting.Load})
	f.stop = registrytest.Run(t, h.Run)
	site := httptest.NewServer(h)
	t.Cleanup(site.Close)
	f.url = "ws" + strings.TrimPrefix(site.URL, "http") + dialrelay.Path + "?token="
	f.serverID = f.addServer("attic")
	f.token = f.issue(f.serverID)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) addServer(name string) (id string) {
	server, err := f.operator.CreateServer(f.ctx, &v1.CreateServerRequest{Server: &v1.Server{Name: name, Kind: v1.ServerKind_SERVER_KIND_DIAL_IN}})
	f.must(err)
	return server.GetId()
}

func (f *fixture) issue(serverID string) (token string) {
	issued, err := v1.NewDialInServiceClient(f.operator.Conn).IssueDialInUrl(f.ctx, &v1.IssueDialInUrlRequest{ServerId: serverID})
	f.must(err)
	_, token, _ = strings.Cut(issued.GetUrl(), "token=")
	return token
}

// A peer is the far end of a socket.
type peer struct {
	*fixture
	conn *websocket.Conn
}

// dial returns no connection unless the status is 101.
func (f *fixture) dial(token string) (_ peer, status int) {
	f.t.Helper()
	conn, response, err := websocket.DefaultDialer.DialContext(f.ctx, f.url+token, nil)
	if response == nil {
		f.t.Fatal(err)
	}
	response.Body.Close()
	if err == nil {
		f.t.Cleanup(func() { conn.Close() })
		f.must(conn.SetReadDeadline(time.Now().Add(registrytest.Patience)))
	}
	return peer{f, conn}, response.StatusCode
}

func (f *fixture) wantStatus(token string, want int) peer {
	f.t.Helper()
	p, status := f.dial(token)
	if status != want {
		f.t.Fatalf("the token %.10q got status %d, want %d", token, status, want)
	}
	return p
}

// connect returns a peer that has shaken hands under a name, and a runner's way to it.
func (f *fixture) connect(serverID, token, name string) (peer, *dialrelay.Conn) {
	f.t.Helper()
	changed := make(chan bool, 8)
	stop, err := dialrelay.OnChange(f.runner.Conn(), serverID, func() { changed <- true })
	f.must(errors.Join(err, f.runner.Conn().Flush()))
	defer stop()
	p := f.wantStatus(token, http.StatusSwitchingProtocols)
	p.answer(p.expect("initialize"), `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"`+name+`"}}`)
	p.expect("notifications/initialized")
	await(f, changed)
	peers, err := dialrelay.Peers(f.ctx, f.runner.Conn(), serverID)
	if len(peers) != 1 || len(peers[0].Greeting.Name) != min(len(name), maxNameRunes) {
		f.t.Fatalf("the runners see %+v, %v", peers, err)
	}
	return p, dialrelay.Connect(f.runner, f.operator.ID, serverID, peers[0])
}

func (p peer) expect(method string) gjson.Result {
	p.t.Helper()
	_, frame, err := p.conn.ReadMessage()
	if gjson.GetBytes(frame, "method").Str != method || strings.ContainsAny(string(frame), "\r\n") {
		p.t.Fatalf("the peer read %q, %v; want %s on one line", frame, err, method)
	}
	return gjson.ParseBytes(frame)
}

func (p peer) say(frame string) { p.must(p.conn.WriteMessage(websocket.TextMessage, []byte(frame))) }

func (p peer) answer(request gjson.Result, result string) {
	p.say(`{"jsonrpc":"2.0","id":` + request.Get("id").Raw + `,"result":` + result + `}`)
}

func (p peer) wantClosed(code int) {
	p.t.Helper()
	if _, frame, err := p.conn.ReadMessage(); !websocket.IsCloseError(err, code) {
		p.t.Errorf("the peer read %s, %v; want the close code %d", frame, err, code)
	}
}

type outcome struct {
	result string
	err    error
}

func call(ctx context.Context, conn *dialrelay.Conn, params string) <-chan outcome {
	ended := make(chan outcome, 1)
	go func() {
		result, err := conn.Request(ctx, mcpconn.Request{Method: "tools/call", Params: []byte(params)})
		ended <- outcome{string(result), err}
	}()
	return ended
}

// wantServing makes one call.
func (p peer) wantServing(conn *dialrelay.Conn) {
	p.t.Helper()
	const result = `{"z":9007199254740993,"content":[]}`
	ended := call(p.ctx, conn, "{\n\"name\":\r\n\"t\"}")
	p.answer(p.expect("tools/call"), result)
	if got := await(p.fixture, ended); got != (outcome{result: result}) {
		p.t.Errorf("the runner got %+v", got)
	}
}

func await[T any](f *fixture, event <-chan T) (value T) {
	f.t.Helper()
	select {
	case value = <-event:
	case <-f.ctx.Done():
		f.t.Fatal("nothing came")
	}
	return value
}

func TestATokenIsCalledBadOnlyWhenThatIsCertain(t *testing.T) {
	f := start(t)
	for _, token := range []string{"", "%ff", "%00", f.token + "x", strings.Repeat("x", 5000)} {
		f.wantStatus(token, http.StatusUnauthorized)
	}
	f.starting.Store(true) // the config file may yet bring the token
	f.wantStatus(f.token+"x", http.StatusServiceUnavailable)
	f.starting.Store(false)

	p, conn := f.connect(f.serverID, f.token, strings.Repeat("n", 1000))
	f.registry.Stop()
	f.wantStatus(f.token, http.StatusServiceUnavailable)
	p.wantServing(conn)
}

func TestAnswersInAnyOrderReachTheirOwnCalls(t *testing.T) {
	f := start(t)
	p, conn := f.connect(f.serverID, f.token, "pipe")
	first := call(f.ctx, conn, `{"name":"first"}`)
	asked := p.expect("tools/call")
	p.say("a banner that is not JSON")
	p.say(`{"jsonrpc":"2.0","id":999,"result":{}}`)
	p.wantServing(conn)
	p.answer(asked, `{"first":true}`)
	if got := await(f, first); got.result != `{"first":true}` {
		t.Errorf("the first call got %+v", got)
	}
}

func TestAnOversizedResultSparesItsSocket(t *testing.T) {
	f := start(t)
	p, conn := f.connect(f.serverID, f.token, "pipe")
	ended := call(f.ctx, conn, `{"name":"huge"}`)
	id := p.expect("tools/call").Get("id").Raw
	// It is streamed, since under the race detector one copy of it can stall the process for seconds.
	text := slices.Repeat(net.Buffers{bytes.Repeat([]byte("x"), 64<<10)}, mcpconn.MaxMessageBytes>>16+2)
	frame, err := p.conn.NextWriter(websocket.TextMessage)
	f.must(err)
	_, err = io.Copy(frame, io.MultiReader(strings.NewReader(`{"result":"`), &text, strings.NewReader(`","id":`+id+`}`)))
	f.must(errors.Join(err, frame.Close()))
	if got := await(f, ended); !errors.Is(got.err, dialrelay.ErrTooLarge) {
		t.Errorf("the runner got %.80q, %v", got.result, got.err)
	}
	p.wantServing(conn)
}

func TestAFrameThatEndsWithAPartIsWhole(t *testing.T) {
	f := start(t)
	p, conn := f.connect(f.serverID, f.token, "pipe")
	ended := call(f.ctx, conn, `{"name":"long"}`)
	head := `{"id":` + p.expect("tools/call").Get("id").Raw + `,"result":`
	result := `"` + strings.Repeat("x", 2*limit.Large.Free-len(head)-len(`""}`)) + `"`
	p.say(head + result + "}")
	if got := await(f, ended); got != (outcome{result: result}) {
		t.Errorf("the runner got %d of %d bytes, %v", len(got.result), len(result), got.err)
	}
}

func TestCancellationsAndChangesCrossTheSocket(t *testing.T) {
	f := start(t)
	p, conn := f.connect(f.serverID, f.token, "pipe")
	ctx, cancel := context.WithCancel(f.ctx)
	call(ctx, conn, `{"name":"slow"}`)
	asked := p.expect("tools/call")
	cancel()
	if got := p.expect(mcpconn.MethodCancelled); got.Get("params.requestId").Raw != asked.Get("id").Raw {
		t.Errorf("after %s came %s", asked, got)
	}

	changed := make(chan bool, 8)
	stop, err := dialrelay.OnChange(f.runner.Conn(), f.serverID, func() { changed <- true })
	f.must(errors.Join(err, f.runner.Conn().Flush()))
	defer stop()
	p.say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	await(f, changed)
}

func TestACallWhoseSocketBreaksMayHaveRun(t *testing.T) {
	f := start(t)
	p, conn := f.connect(f.serverID, f.token, "pipe")
	ended := call(f.ctx, conn, `{"name":"slow"}`)
	p.expect("tools/call")
	p.conn.Close()
	if got := await(f, ended); !errors.Is(got.err, mcpconn.ErrUnanswered) {
		t.Errorf("the runner got %+v", got)
	}
}

func TestRevocationClosesThatServersSocketsOnly(t *testing.T) {
	f := start(t)
	other, conn := f.connect(f.serverID, f.token, "bystander")
	for name, revoke := range map[string]func(id string) error{
		"replaced": func(id string) error { f.issue(id); return nil }, //nolint:unparam // the table fixes the signature
		"revoked": func(id string) error {
			_, err := v1.NewDialInServiceClient(f.operator.Conn).RevokeDialInUrl(f.ctx, &v1.RevokeDialInUrlRequest{ServerId: id})
			return err
		},
		"deleted": func(id string) error {
			_, err := f.operator.DeleteServer(f.ctx, &v1.DeleteServerRequest{Id: id})
			return err
		},
	} {
		id := f.addServer(name)
		token := f.issue(id)
		p, _ := f.connect(id, token, name)
		f.must(revoke(id))
		p.wantClosed(websocket.ClosePolicyViolation)
		f.wantStatus(token, http.StatusUnauthorized)
	}
	other.wantServing(conn)
}

func TestAPeerThatRefusesTheHandshakeIsDropped(t *testing.T) {
	f := start(t)
	p := f.wantStatus(f.token, http.StatusSwitchingProtocols)
	p.answer(p.expect("initialize"), `{"protocolVersion":"1999-01-01"}`)
	p.wantClosed(closeNoHandshake)
}

func TestSocketsAreCappedForEachServer(t *testing.T) {
	f := start(t)
	var last peer
	for range maxSockets {
		last = f.wantStatus(f.token, http.StatusSwitchingProtocols)
	}
	f.wantStatus(f.token, http.StatusTooManyRequests)
	f.wantStatus(f.issue(f.addServer("other")), http.StatusSwitchingProtocols)
	last.conn.Close()
	registrytest.Eventually(t, func() error {
		if _, status := f.dial(f.token); status != http.StatusSwitchingProtocols {
			return fmt.Errorf("after a socket closed, a new one got status %d", status)
		}
		return nil
	})
}

func TestStoppingLetsARunningCallFinish(t *testing.T) {
	f := start(t)
	p, conn := f.connect(f.serverID, f.token, "pipe")
	ended := call(f.ctx, conn, `{"name":"slow"}`)
	asked := p.expect("tools/call")
	go f.stop()
	registrytest.Eventually(t, func() error {
		if _, status := f.dial(f.token); status != http.StatusServiceUnavailable {
			return fmt.Errorf("while stopping, a new socket got status %d", status)
		}
		return nil
	})
	p.answer(asked, `{"content":[]}`)
	if got := await(f, ended); got.err != nil {
		t.Errorf("the runner got %+v", got)
	}
	p.wantClosed(websocket.CloseGoingAway)
}
