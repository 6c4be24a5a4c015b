package dialsource

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	"queqiao/pkg/dialrelay"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/services/toolrunner/mcpsource"
	"queqiao/services/toolrunner/source"
)

var largeText = strings.Repeat("0123456", 300_000)

// A farEnd is the server behind a socket. Its tool "t" answers with the socket's id.
type farEnd struct {
	socket, tools string
	mute          atomic.Bool
	report        atomic.Pointer[func([]byte)]
}

func (f *farEnd) Request(ctx context.Context, req mcpconn.Request) ([]byte, error) {
	method, params := req.Method, req.Params
	switch name := source.ToolName(params); {
	case f.mute.Load():
		<-ctx.Done()
		return nil, mcpconn.Unanswered(ctx.Err())
	case method == "tools/list":
		return []byte(`{"tools":[` + f.tools + `]}`), nil
	case name == "slow":
		(*f.report.Load())([]byte(`{"progress":1,"progressToken":` + gjson.GetBytes(params, "_meta.progressToken").Raw + `}`))
		<-ctx.Done()
		return nil, mcpconn.Unanswered(ctx.Err())
	case name == "large":
		return source.TextResult(largeText, false), nil
	case name == "photo":
		return []byte(`{"content":[{"type":"image","data":"` + largeText + `"}]}`), nil
	case name == "huge":
		return nil, mcpconn.Unanswered(dialrelay.ErrTooLarge)
	case name == "refuse":
		return nil, &mcpconn.Error{Code: -32602, Message: "not like that"}
	case name == "meta":
		return source.TextResult(gjson.GetBytes(params, "_meta").Raw, false), nil
	}
	return source.TextResult(f.socket, false), nil
}

type fixture struct {
	*Source
	t      *testing.T
	ctx    context.Context
	conn   *nats.Conn
	caller source.Caller
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	conn := natstest.NewServer(t).Connect(t)
	b, err := bus.New(bus.Config{Conn: conn})
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(b, "tenant", &v1.Server{Id: "home"}, func() {})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(func() { cancel(); s.Close() })
	return &fixture{Source: s, t: t, ctx: ctx, conn: conn}
}

// dial opens a socket, unannounced, to a server of that name with the given tools.
func (f *fixture) dial(socket, name, tools string) (*farEnd, *dialrelay.Relay) {
	far := &farEnd{socket: socket, tools: tools}
	relay, err := dialrelay.Serve(f.bus, "home", dialrelay.Peer{Socket: socket, Since: time.Now(), Greeting: mcpconn.Greeting{Name: name}}, far)
	if err != nil {
		f.t.Fatal(err)
	}
	return far, relay
}

func (f *fixture) try(tool string) (string, error) {
	result, err := f.Call(f.ctx, source.Request{Caller: f.caller, Params: fmt.Appendf(nil, `{"name":%q,"_meta":{"kept":1,"queqiao/via":["far"]}}`, tool)})
	return gjson.GetBytes(result, "content.0.text").Str, err
}

func (f *fixture) expect(tool, want string) {
	f.t.Helper()
	if got, err := f.try(tool); got != want {
		f.t.Errorf("%s = %q, %v; want %q", tool, got, err, want)
	}
}

func (f *fixture) listed() string {
	tools, err := f.ListTools(f.ctx, source.Caller{})
	var names []string
	for _, tool := range tools {
		names = append(names, tool.GetName())
	}
	return fmt.Sprint(names, err)
}

func TestACallFindsTheSocketThatReplacedAClosedOne(t *testing.T) {
	f := newFixture(t)
	if _, err := f.try("t"); !offline.Is(err) || source.MayHaveRun(err) {
		t.Errorf("with no socket: %v", err)
	}
	_, first := f.dial("first", "s", `{"name":"t"},{"name":"other"}`)
	f.expect("t", "first")
	first.Drain()
	f.dial("second", "s", `{"name":"t"}`)
	f.expect("t", "second")
	if _, err := f.try("other"); !source.UnknownTool.Is(err) {
		t.Errorf("a tool that only the old socket had: %v", err)
	}
}

func TestASocketThatDiedSilentlyHoldsUpNoOther(t *testing.T) {
	f := newFixture(t)
	old, _ := f.dial("old", "s", `{"name":"t"}`)
	f.expect("t", "old")
	old.mute.Store(true)
	f.dial("new", "s", `{"name":"t"}`)
	if got := f.listed(); got != "[t] <nil>" {
		t.Errorf("listed %s", got)
	}
	f.expect("t", "new")
}

func TestToolsOutlastAShortAbsence(t *testing.T) {
	f := newFixture(t)
	_, lamps := f.dial("1", "lamps", `{"name":"switch"}`)
	f.dial("2", "music", `{"name":"play"}`)
	f.listed()
	lamps.Drain()
	if got := f.listed(); got != "[play switch] <nil>" {
		t.Errorf("just after a socket closed: %s", got)
	}
	if _, err := f.try("switch"); !offline.Is(err) || source.MayHaveRun(err) {
		t.Errorf("its tool: %v", err)
	}
	f.current.Load().peers[0].closedAt = time.Now().Add(-returnWait)
	if got := f.listed(); got != "[play] <nil>" {
		t.Errorf("later: %s", got)
	}
}

func TestALargeResultCrossesTheRelayWholeOrReduced(t *testing.T) {
	f := newFixture(t)
	f.dial("1", "s", `{"name":"large"},{"name":"photo"}`)
	if got, err := f.try("large"); got != largeText {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	f.caller.WholeUpTo = bus.SmallResultBytes
	f.expect("photo", "[image, not shown: 1576 kB]")
}

func TestFailuresCrossTheRelay(t *testing.T) {
	f := newFixture(t)
	f.dial("1", "s", `{"name":"huge"},{"name":"refuse"}`)
	if _, err := f.try("huge"); !source.TooLarge.Is(err) || !source.MayHaveRun(err) {
		t.Errorf("a huge result: %v", err)
	}
	if _, err := f.try("refuse"); !mcpsource.Rejected.Is(err) || !strings.Contains(err.Error(), "not like that") {
		t.Errorf("a refusal: %v", err)
	}
}

func TestToolsAndCallsCarryTheirHops(t *testing.T) {
	f := newFixture(t)
	f.dial("1", "s", `{"name":"meta","annotations":{"readOnlyHint":true,"queqiao/via":["far"]}},
		{"name":"own","annotations":{"queqiao/via":["home","far"]}},
		{"name":"distant","annotations":{"queqiao/via":["1","2","3","4","5","6","7","8"]}}`)
	tools, err := f.ListTools(f.ctx, source.Caller{})
	if len(tools) != 1 || tools[0].GetAnnotations() != `{"readOnlyHint":true,"queqiao/via":["far","home"]}` {
		t.Errorf("tools = %v, %v", tools, err)
	}
	f.expect("meta", `{"queqiao/via":["far","home"],"kept":1}`)
}

func TestSocketsShareTheLimitsOfOneList(t *testing.T) {
	f := newFixture(t)
	for n := range 17 {
		f.dial(fmt.Sprint("socket", n), "s", fmt.Sprintf(`{"name":"t%d","description":"%s"}`, n, strings.Repeat("x", 1_000_000)))
	}
	for f.ctx.Err() == nil { // a slow socket may miss a survey
		if strings.Contains(f.listed(), "does not end within") {
			return
		}
	}
	t.Error("17 MB of tools were taken")
}

// A watcher is a client that takes progress.
type watcher struct {
	source.Line
	tell func([]byte)
}

func (w watcher) Tell(notification []byte) { w.tell(notification) }

func TestProgressReachesTheCallsClient(t *testing.T) {
	f := newFixture(t)
	far, _ := f.dial("only", "s", `{"name":"slow"}`)
	far.report.Store(new(dialrelay.ProgressReporter(f.conn, "home")))
	ctx, heard := context.WithCancelCause(f.ctx)
	client := watcher{tell: func(notification []byte) { heard(errors.New(string(notification))) }}
	_, _ = f.Call(ctx, source.Request{Params: []byte(`{"name":"slow"}`), Line: client, Features: mcpconn.ClientFeatures{Progress: true}})
	if got := fmt.Sprint(context.Cause(ctx)); !strings.Contains(got, `"progress":1`) {
		t.Errorf("the client heard %s", got)
	}
}
