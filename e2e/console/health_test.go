package console

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

var chinese = look{"zh-CN", "light", 375}

// inBothLanguages runs a journey whose expectations are written as say(English, Chinese).
func inBothLanguages(t *testing.T, journey func(t *testing.T, w *world, b *browser, say func(en, zh string) string)) {
	t.Parallel()
	for _, l := range []look{desk, chinese} {
		t.Run(l.language, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, harness.Options{})
			b := w.ownerAt(t, l)
			journey(t, w, b, func(en, zh string) string {
				if l == chinese {
					return zh
				}
				return en
			})
		})
	}
}

func (b *browser) verdict(text string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		if shown := evaluate[string](b, `document.querySelector("#diagnosis h2").innerText`); shown != text {
			return fmt.Errorf("the verdict is %q, want %q", shown, text)
		}
		return nil
	})
}

func TestDiagnoseChecksNowAndExplainsTheLastCall(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, w *world, b *browser, say func(en, zh string) string) {
		var down, jammed atomic.Bool
		tools := homeServer()
		tools.AddTool(&mcp.Tool{Name: "open_gate", Description: "Opens the garden gate for a visitor who has rung the bell.", InputSchema: json.RawMessage(noArguments)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{IsError: jammed.Load(), Content: []mcp.Content{&mcp.TextContent{Text: "the hinge" + markup}}}, nil
			})
		handler := harness.MCPHandler(tools)
		server := w.addServer(&v1.Server{Name: "Home", Url: harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if down.Load() {
				http.Error(w, "", http.StatusBadGateway)
				return
			}
			handler.ServeHTTP(w, r)
		}))})
		harness.WaitForServer(t, w.Operator, "Home", "")
		agent, id := w.addAgent("Living room")
		w.bind(id, server)
		must(agent.WaitForTool(w.ctx, "open_gate")).in(t)
		allClear := say("Nothing is in the way", "没有发现问题")

		b.open("/why?tool=GARDEN+opens")
		b.see(say("The agent is offered it as “open_gate”", "已作为“open_gate”提供给智能体"), say("Checked: ", "检查于："))
		b.verdict(allClear)
		down.Store(true)
		b.click(say("Check", "检查"))
		b.verdict(say("The server “Home” is not working", "服务“Home”无法使用"))
		down.Store(false)
		b.click(say("Check", "检查"))
		b.verdict(allClear)

		b.withoutReload("/why", func() {
			jammed.Store(true)
			must(agent.Call(w.ctx, "open_gate", `{}`)).in(t)
			b.verdict(say("The last call, of “open_gate”: Tool error", "上次调用（open_gate）：工具报错"))
			b.see(say("turn on “Record arguments and results”", "开启“记录参数和结果”"))
			b.waitFor(`document.querySelector("#diagnosis .note a[href^='/try']").search.includes("tool=open_gate")`)

			must(v1.NewEndpointServiceClient(w.Operator).UpdateEndpoint(w.ctx, &v1.UpdateEndpointRequest{
				Endpoint: &v1.Endpoint{Id: id, Options: &v1.EndpointOptions{RecordPayloads: true}},
			})).in(t)
			must(v1.NewServerServiceClient(w.Operator).CallTool(w.ctx, &v1.CallToolRequest{EndpointId: id, Tool: "open_gate"})).in(t)
			b.see("the hinge" + markup)
		})
		b.click(say("See the call", "查看这次调用"))
		b.waitFor(`document.querySelector("#history details[open]").innerText.includes("the hinge")`)

		b.withoutReload("/why", func() {
			jammed.Store(false)
			harness.ExpectCall(t, agent, "open_gate", `{}`, "hinge")
			b.verdict(allClear)
		})
	})
}

func TestASlowCallIsShownWhileItRunsAndWhenItEnds(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, w *world, b *browser, say func(en, zh string) string) {
		tools, release := homeServer(), make(chan struct{})
		tools.AddTool(&mcp.Tool{Name: "brew_tea", Description: "Brews a pot of green tea.", InputSchema: json.RawMessage(noArguments)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				select {
				case <-release:
				case <-t.Context().Done():
				}
				return &mcp.CallToolResult{IsError: true}, nil
			})
		agent := w.xiaozhi.NewAgent(simulator.Cloud)
		id := w.addEndpoint(&v1.Endpoint{Name: "Kitchen", Url: agent.URL(), Options: &v1.EndpointOptions{Deadline: durationpb.New(time.Second)}})
		w.bind(id, w.addMCP("Home", tools))
		must(agent.WaitForTool(w.ctx, "brew_tea")).in(t)

		b.withoutReload("/why", func() {
			harness.ExpectCall(t, agent, "brew_tea", `{}`, "still running")
			b.verdict(say("A call of “brew_tea” is overdue", "“brew_tea”的一次调用已逾时"))
		})
		stranger := v1.NewHistoryServiceClient(w.AddUser(t, "stranger@example.com").Conn)
		if seen := must(stranger.ListRunningCalls(w.ctx, &v1.ListRunningCallsRequest{EndpointId: id})).in(t); seen.GetTotalSize() > 0 {
			t.Errorf("another tenant sees %v", seen)
		}
		for range 6 {
			must(agent.Call(w.ctx, "unlock_door", `{}`)).in(t)
		}
		b.withoutReload("/calls", func() {
			b.see(say("Overdue", "已逾时"), "brew_tea", "Kitchen · Home", say("6 calls", "6 次"))
			close(release)
			b.waitFor(`!document.querySelector("#running") && document.querySelector("#history .rows > li:last-child").innerText.includes("brew_tea")`)
		})
	})
}

func TestDayBarsAreTheViewersDays(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	must(v1.NewServerServiceClient(w.Operator).CallTool(w.ctx, &v1.CallToolRequest{ServerId: w.addMCP("Home", homeServer()), Tool: "unlock_door"})).in(t)
	b := newBrowser(t, w.URL, desk)
	must(chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "America/Los_Angeles"})).in(t)
	b.signIn(ownerEmail)
	b.open("/calls?span=week&tool=DOOR")
	b.waitFor(`new Date(document.querySelector(".axis time:last-child").dateTime).getHours() === 0`)
}

func TestToolsThatXiaozhiHasNotFetchedAreAWarning(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, w *world, b *browser, say func(en, zh string) string) {
		agent := w.xiaozhi.NewAgent(simulator.Relay) // which lists only when a conversation starts
		id, other := w.addEndpoint(&v1.Endpoint{Name: "Study", Url: agent.URL()}), emptyServer()
		addEcho(other, "play_music", "Plays a song by its title.", noArguments)
		w.bind(id, w.addMCP("Home", homeServer()))
		must(agent.WaitForTool(w.ctx, "set_light")).in(t)
		b.withoutReload("/why", func() {
			b.see(say("Xiaozhi has fetched the tool list", "小智已获取工具列表"))
			w.bind(id, w.addMCP("Music", other))
			b.verdict(say("The tools have changed since Xiaozhi fetched them", "小智获取之后，工具列表又有了变化"))
			must(agent.WaitForTool(w.ctx, "play_music")).in(t)
			b.verdict(say("Nothing is in the way", "没有发现问题"))
		})
	})
}

func TestGetStartedAndTheOverviewHideNoTrouble(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, w *world, b *browser, say func(en, zh string) string) {
		endpoints := v1.NewEndpointServiceClient(w.Operator)
		agent, id := w.addAgent("Living room")
		socket := must(agent.Socket(w.ctx)).in(t)
		b.withoutReload("/servers/new/mcp?for="+id, func() {
			agent.RefuseToken(true)
			socket.Drop()
			b.see(say("Xiaozhi refused the token", "小智拒绝了此令牌"))
		})

		agent.RefuseToken(false)
		must(endpoints.ReconnectEndpoint(w.ctx, &v1.ReconnectEndpointRequest{Id: id})).in(t)
		server := w.addMCP("Home", homeServer())
		b.open("/bindings/new?server=" + server + "&endpoint=" + id + "&for=" + id)
		b.click(say("Select none", "全不选"))
		b.click(say("Bind", "绑定"))
		b.see(say("No tool of “Home” is ticked", "“Home”的工具一个都没有勾选"))

		must(endpoints.UpdateEndpoint(w.ctx, &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: id, Enabled: new(false)}})).in(t)
		b.open("/")
		b.see(say("No agent is connected", "没有已连接的智能体"))

		host, _, _ := strings.Cut(agent.URL(), "token=")
		claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"agentId":7,"exp":%d}`, time.Now().Unix()-6))
		expired := w.addEndpoint(&v1.Endpoint{Name: "Nursery", Url: host + "token=e30." + claims + ".c2ln"})
		for _, address := range []string{"/bindings/choose?for=" + expired, "/", "/why?endpoint=" + expired, "/endpoints/" + expired} {
			b.open(address)
			if shown := b.see(say("The token has expired", "令牌已过期")); strings.Contains(shown, say("expires", "到期")) {
				t.Errorf("%s speaks of the expiry as still to come:\n%s", address, shown)
			}
		}
	})
}
