package voice

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/internal/channeltest"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestTheBuiltinServerFromAConfigFile(t *testing.T) {
	t.Parallel()
	type object = harness.Object
	ctx, agent := harness.Context(t), harness.Xiaozhi(t).NewAgent(simulator.Cloud)
	app := harness.Serve(t, harness.Options{Config: object{
		"mcpEndpoint": agent.URL(),
		"mcpServers":  object{"own": object{"type": "builtin", "notifyChannel": "phone"}},
	}})
	harness.ExpectCall(t, agent, "remember", `{"text":"the key is under the mat"}`, "Remembered.")
	harness.ExpectCall(t, agent, "remember", `{}`, "text")

	t.Log("each device has its own notes")
	socket, err := agent.Socket(ctx)
	if err != nil {
		t.Fatal(err)
	}
	as := func(serial, tool, arguments string) string {
		frame, err := socket.Request(ctx, "tools/call", `{"name":"`+tool+`","serialNumber":`+serial+`,"arguments":`+arguments+`}`)
		if err != nil {
			t.Fatal(err)
		}
		return string(frame)
	}
	as(`"SN1"`, "remember", `{"text":"the key is in my bag"}`)
	if got := as(`"SN1"`, "recall", `{"query":"key"}`); !strings.Contains(got, "my bag") || strings.Contains(got, "the mat") {
		t.Errorf("the device recalls %s", got)
	}
	if got := as("7", "recall", `{"query":"key","serialNumber":"SN1"}`); !strings.Contains(got, "No note matches.") || strings.Contains(got, "the key") {
		t.Errorf("another device recalls %s", got)
	}

	t.Log("notify comes and goes with its channel")
	awaitNotify := func(want bool) {
		if _, err := agent.WaitForTools(ctx, func(tools []simulator.Tool) bool {
			return slices.Contains(simulator.Names(tools), "notify") == want
		}); err != nil {
			t.Fatalf("wait for notify to be offered (%t): %v", want, err)
		}
	}
	awaitNotify(false)
	channels, slack := v1.NewAlertServiceClient(app.Operator), channeltest.Start(t, v1.ChannelKind_CHANNEL_KIND_SLACK)
	phone, err := channels.CreateChannel(ctx, &v1.CreateChannelRequest{Channel: &v1.Channel{Name: "phone", Url: slack.URL, Kind: v1.ChannelKind_CHANNEL_KIND_SLACK}})
	if err != nil {
		t.Fatal(err)
	}
	harness.ExpectCall(t, agent, "notify", `{"text":"<!channel> buy milk"}`, "Sent.")
	if shown := <-slack.Messages; !strings.Contains(shown.Text, "buy milk") || shown.Live != "" {
		t.Errorf("the phone shows %+v", shown)
	}
	slack.Revoke(true)
	harness.ExpectCall(t, agent, "notify", `{"text":"buy eggs"}`, "The message was not sent. Slack refused")

	var posts atomic.Int32
	phone.Kind, phone.Url = v1.ChannelKind_CHANNEL_KIND_WEBHOOK, harness.ServeHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if posts.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
	}))
	if _, err := channels.UpdateChannel(ctx, &v1.UpdateChannelRequest{Channel: phone}); err != nil {
		t.Fatal(err)
	}
	harness.ExpectCall(t, agent, "notify", `{"text":"buy rice"}`, "may not have arrived")
	for range 7 {
		harness.ExpectCall(t, agent, "notify", `{"text":"buy tea"}`, "Sent.")
	}
	harness.ExpectCall(t, agent, "notify", `{"text":"the eleventh"}`, "not sent: this agent has sent too many")
	if got := posts.Load(); got != 8 {
		t.Errorf("the webhook got %d requests, want 8", got)
	}
	if _, err := channels.DeleteChannel(ctx, &v1.DeleteChannelRequest{Id: phone.GetId()}); err != nil {
		t.Fatal(err)
	}
	awaitNotify(false)
}
