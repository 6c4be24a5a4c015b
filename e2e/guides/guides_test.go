package guides

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// Each scenario starts a guide's far ends, and says what its prose promises after which command.
// The first guide's steps in the browser are in e2e/console.
var scenarios = map[string]func(*reader){
	"first-tool": firstTool, "home-assistant": homeAssistant, "memory-and-reminders": memoryAndReminders,
	"your-own-api": yourOwnAPI, "fleet": fleet, "hosting": hosting, "troubleshooting": troubleshooting,
}

func TestFollowEachGuide(t *testing.T) {
	for name, prepare := range scenarios {
		for language := range folders {
			t.Run(name+"/"+language, func(t *testing.T) {
				t.Parallel()
				r := newReader(t, language)
				prepare(r)
				r.follow(name)
				if len(r.after) > 0 {
					t.Errorf("no command starts with %q", slices.Sorted(maps.Keys(r.after)))
				}
			})
		}
	}
}

// afterFirstGuide leaves Queqiao as the other guides expect it: with the endpoint kitchen and the built-in server.
func (r *reader) afterFirstGuide() {
	r.useTestDatabase()
	r.follow("first-tool")
}

// serveMCP stands in for a server whose tools answer with their name and arguments.
func (r *reader) serveMCP(address, name string, annotations *mcp.ToolAnnotations, schema string, tools ...string) {
	server := mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, nil)
	for _, tool := range tools {
		definition := &mcp.Tool{Name: tool, Description: "Stands in for a real tool.", InputSchema: json.RawMessage(schema), Annotations: annotations}
		server.AddTool(definition, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: tool + " " + string(request.Params.Arguments)}}}, nil
		})
	}
	r.standIns = append(r.standIns, address, harness.ServeHTTP(r.t, harness.MCPHandler(server)))
}

func firstTool(r *reader) {
	r.useTestDatabase()
	r.after["queqiao serve"] = func() { r.serve.WaitOutput(r.t, `Create admin.* http://\S+/welcome`) }
	r.after["queqiao call now"] = func() {
		r.printed("(Etc/GMT")
		harness.ExpectCall(r.t, r.agent(), "remember", `{"text":"备用钥匙在鞋柜里"}`, "Remembered")
		harness.ExpectCall(r.t, r.agent(), "recall", `{"query":"备用钥匙"}`, "鞋柜")
	}
}

func homeAssistant(r *reader) {
	r.afterFirstGuide()
	r.serveMCP("http://192.168.1.10:8123", "home-assistant", &mcp.ToolAnnotations{DestructiveHint: new(true)},
		`{"type":"object","properties":{"name":{"type":"string"},"domain":{"type":"array"}}}`, "intent__HassTurnOn", "intent__HassTurnOff")
	r.save("token.txt", "a long-lived token\n")
	const lamp, asked = `{"name":"lamp"}`, "queqiao_confirm"
	r.expect("queqiao endpoint tools", "intent__HassTurnOn")
	r.after["queqiao call intent__HassTurnOn"] = func() {
		r.printed(`intent__HassTurnOn {"name":"` + r.words())
		harness.ExpectCall(r.t, r.agent(), "intent__HassTurnOff", lamp, "intent__HassTurnOff "+lamp)
		harness.ExpectCall(r.t, r.agent(), "intent__HassTurnOff", `{"domain":["lock"]}`, asked)
	}
	r.after["queqiao binding shape"] = func() { r.eventually(r.agent(), "intent__HassTurnOff", lamp, asked) }
	r.after["queqiao rule add"] = func() { r.eventually(r.agent(), "intent__HassTurnOn", lamp, r.words()) }
}

func memoryAndReminders(r *reader) {
	r.afterFirstGuide()
	messages := make(chan string, 8)
	phone := harness.ServeHTTP(r.t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		messages <- string(body)
		fmt.Fprint(w, `{"errcode":0,"errmsg":"ok"}`)
	}))
	r.standIns = []string{"https://qyapi.weixin.qq.com", phone, "key=…", "key=1"}
	receive := func(want string) {
		select {
		case message := <-messages:
			if !strings.Contains(message, want) {
				r.t.Errorf("the phone got %s, want %q", message, want)
			}
		case <-harness.Context(r.t).Done():
			r.t.Fatalf("the phone did not get %q", want)
		}
	}
	var note, reminder string
	r.after["queqiao call remember"] = func() { note = r.words() }
	r.after["queqiao call recall"] = func() { r.printed("best match first:\n- " + note) }
	r.after["queqiao channel test"] = func() { receive("Queqiao") }
	r.after["queqiao endpoint update"] = func() { harness.ExpectCall(r.t, r.agent(), "now", "{}", "+08:00") }
	r.after["queqiao schedule add"] = func() { reminder = r.words() }
	r.after["queqiao schedule list"] = func() {
		r.printed("weekly")
		receive(reminder)
	}
}

func yourOwnAPI(r *reader) {
	harness.Program(r.t, "python3")
	r.afterFirstGuide()
	plant := harness.FreeAddress(r.t)
	_, port, _ := net.SplitHostPort(plant)
	shop := harness.ServeHTTP(r.t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/openapi.json" {
			fmt.Fprint(w, `{"openapi":"3.0.3","info":{"title":"Shop","version":"1"},"paths":{"/orders":{"get":{"operationId":"list_orders"},"post":{"operationId":"add_order"}}}}`)
		} else {
			fmt.Fprint(w, "no orders")
		}
	}))
	r.standIns = []string{"127.0.0.1:8000", plant, ", 8000)", ", " + port + ")", "http://192.168.1.30:5000", shop}
	r.after["python3"] = func() { harness.WaitListening(r.t, plant) }
	r.after["queqiao rule add"] = func() { r.eventually(r.agent(), "water_plant", `{"seconds":50}`, r.words()) }
	r.expect("queqiao server tools", "list_orders", "add_order")
	r.after["queqiao binding add shop"] = func() {
		harness.ExpectCall(r.t, r.agent(), "list_orders", "{}", "no orders")
		r.lacks(r.agent(), "list_orders", "add_order")
	}
}

// lacks waits until an agent has one tool, and checks that it does not have another.
func (r *reader) lacks(agent *simulator.Agent, has, lacks string) {
	r.t.Helper()
	if tools, err := agent.WaitForTool(harness.Context(r.t), has); err != nil || slices.Contains(simulator.Names(tools), lacks) {
		r.t.Errorf("the agent has %q, want %s and not %s: %v", simulator.Names(tools), has, lacks, err)
	}
}

func fleet(r *reader) {
	r.afterFirstGuide()
	r.serveMCP("http://192.168.1.30:8100", "stories", nil,
		`{"type":"object","properties":{"topic":{"type":"string"},"child_id":{"type":"string"}}}`, "tell", "sing")
	bear17, bear18 := func() *simulator.Agent { return r.agents[1] }, r.agent
	r.after["queqiao endpoint list"] = func() {
		r.printed("bear-17", "bear-18")
		harness.ExpectCall(r.t, bear18(), "tell", `{"child_id":"c17"}`, `{"child_id":"c18"}`)
		harness.ExpectCall(r.t, bear18(), "remember", `{"text":"I like the moon."}`, "Remembered")
		harness.ExpectCall(r.t, bear17(), "recall", `{"query":"moon"}`, "No note matches")
	}
	r.expect("queqiao call tell", `"c17"`, `"moon"`)
	r.after["queqiao group get"] = func() {
		r.printed("sing")
		harness.ExpectCall(r.t, bear17(), "sing", "{}", `"c17"`)
		r.lacks(bear18(), "tell", "sing")
	}
	r.after["queqiao group promote"] = func() { harness.ExpectCall(r.t, bear18(), "sing", "{}", `"c18"`) }
	r.after["queqiao rule add"] = func() { r.eventually(bear18(), "tell", "{}", r.words()) }
	r.expect("queqiao usage", "bear-17", "bear-18")
}

func hosting(r *reader) {
	r.serveMCP("http://192.168.1.30:8100", "weather", nil, `{"type":"object"}`, "forecast")
	var ada string
	r.after["queqiao user invite"] = func() {
		link := regexp.MustCompile(publicURL + `/welcome\?token=([\w-]+)`).FindStringSubmatch(r.output)
		if link == nil {
			r.t.Fatalf("no link in %s", r.output)
		}
		session, err := v1.NewAccountServiceClient(harness.Dial(r.t, r.grpc, "")).RedeemLink(harness.Context(r.t),
			&v1.RedeemLinkRequest{Token: link[1], Email: "ada@example.com", Password: harness.Password})
		if quota := session.GetUser().GetQuota(); err != nil || quota.GetMaxEndpoints() != 5 || quota.GetCallsPerMinute() != 300 {
			r.t.Fatalf("Ada's quota is %v: %v", quota, err)
		}
		ada = " --registry " + r.grpc + " --token " + session.GetToken()
	}
	r.after["queqiao market list"] = func() {
		r.run("queqiao market subscribe weather" + ada)
		r.run("queqiao call forecast --server weather" + ada)
		r.printed("forecast {}")
	}
	r.expect("queqiao user recover", publicURL+"/welcome")
	r.expect("queqiao user audit", "ada@example.com")
	r.after["queqiao restore"] = func() { r.printed("restored") }
}

func troubleshooting(r *reader) {
	r.afterFirstGuide()
	r.standIns = []string{"0.0.0.0:8080", r.listen, "192.168.1.20:8080", r.listen}
	r.agent().RefuseToken(true)
	r.run("queqiao endpoint reconnect kitchen")
	r.serve.WaitOutput(r.t, "token refused|令牌被拒")
	r.expect("queqiao status", "kitchen", "token refused")
	r.after["queqiao endpoint update"] = func() { harness.ExpectCall(r.t, r.agent(), "now", "{}", "(Etc/GMT") }
	r.expect("queqiao endpoint tools", "now")
	r.after["queqiao history list"] = func() {
		harness.Eventually(r.t, func() error { // calls are stored in batches
			if r.run(r.line); !strings.Contains(r.output, "now") {
				return fmt.Errorf("the history is:\n%s", r.output)
			}
			return nil
		})
	}
	r.expect("queqiao user recover", "http://"+r.listen+"/welcome")
}
