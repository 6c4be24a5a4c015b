package accounts

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	"queqiao/internal/channeltest"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestAnAgentsCallIsRecordedAndItsOutageAlerted(t *testing.T) {
	t.Parallel()
	const secret = "the secret of this webhook"
	alerts := make(chan string, 16)
	webhook := harness.ServeHTTP(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if got, want := r.Header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)); got != want {
			t.Errorf("signature = %q, want %q", got, want)
		}
		alerts <- gjson.GetBytes(body, "type").String()
	}))
	expect := func(want string) {
		t.Helper()
		select {
		case got := <-alerts:
			if got != want {
				t.Errorf("alert = %s, want %s", got, want)
			}
		case <-harness.Context(t).Done():
			t.Fatalf("no alert came, want %s", want)
		}
	}
	agent := harness.Xiaozhi(t).NewAgent(v1.Profile_PROFILE_CLOUD)
	app := harness.Serve(t, harness.Options{Args: []string{"--alert-after", "200ms"}, Config: harness.Object{
		"mcpEndpoint": agent.URL(),
		"mcpServers":  harness.Object{"sample": harness.Object{"url": harness.ServeHTTP(t, harness.MCPHandler(harness.NewMCPServer()))}},
		"webhook":     harness.Object{"url": webhook, "secret": secret},
	}})

	ctx := harness.Context(t)
	try(agent.WaitForTool(ctx, "echo")).ok(t)
	try(agent.Call(ctx, "echo", `{"said":"private"}`)).ok(t)
	call := awaitCalls(t, app.Operator, 1)[0]
	if call.GetServerName() != "sample" || call.GetTool() != "echo" || call.GetOutcome() != v1.Outcome_OUTCOME_OK || call.GetArgumentsJson()+call.GetResultJson() != "" {
		t.Errorf("recorded call = %v, want sample's echo, with no payloads", call)
	}

	agent.RefuseToken(true)
	try(agent.Socket(ctx)).ok(t).Drop()
	expect("endpoint.down")
	agent.RefuseToken(false)
	try(v1.NewEndpointServiceClient(app.Operator).ReconnectEndpoint(ctx, &v1.ReconnectEndpointRequest{Id: call.GetEndpointId()})).ok(t)
	expect("endpoint.recovered")
}

func TestAPeerThatDropsEachSocketRaisesOneAlertUntilItIsStable(t *testing.T) {
	t.Parallel()
	agent, chat := harness.Xiaozhi(t).NewAgent(v1.Profile_PROFILE_CLOUD), channeltest.Start(t, v1.ChannelKind_CHANNEL_KIND_SLACK)
	harness.Serve(t, harness.Options{Args: []string{"--alert-after", "1500ms"}, Config: harness.Object{
		"mcpEndpoint":   agent.URL(),
		"alertChannels": harness.Object{"chat": harness.Object{"url": chat.URL, "kind": "slack"}},
	}})
	ctx := harness.Context(t)
	expect := func(title string) {
		t.Helper()
		select {
		case got := <-chat.Messages:
			if !strings.HasPrefix(got.Text, title) {
				t.Fatalf("message = %s, want %s", got.Text, title)
			}
		case <-ctx.Done():
			t.Fatalf("no message came, want %s", title)
		}
	}
	var socket *simulator.Socket
	for range 5 { // the last comes after about 5 s
		socket = try(agent.SocketAfter(ctx, socket)).ok(t)
		time.AfterFunc(300*time.Millisecond, socket.Drop)
	}
	expect("Queqiao: 1 endpoint down")
	try(agent.SocketAfter(ctx, socket)).ok(t)
	if len(chat.Messages) > 0 {
		t.Fatalf("before it was stable: %s", (<-chat.Messages).Text)
	}
	expect("Queqiao: 1 endpoint recovered")
}
