package outlet

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/pkg/backoff"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// numberedLines repeats nowhere, so a part that is lost, doubled or misplaced shows.
func numberedLines(size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "第%d行：\"鹊桥\"相会\n", i)
	}
	return text.String()
}

var nextPart = regexp.MustCompile(`^\] For the next part.* ticket=(\w+)$`)

// listen calls a tool by voice, and follows its tickets to the end of the text.
func listen(t *testing.T, agent *simulator.Agent, tool, arguments string) string {
	t.Helper()
	var text strings.Builder
	for {
		said, err := agent.Call(harness.Context(t), tool, arguments)
		must(t, err)
		part, note, _ := strings.Cut(said.Text, "\n\n[The result is cut here.")
		text.WriteString(part)
		match := nextPart.FindStringSubmatch(note)
		if match == nil {
			return text.String()
		}
		tool, arguments = "queqiao_result", `{"ticket":"`+match[1]+`"}`
	}
}

// bindAgent gives a server's tools to a new voice agent.
func bindAgent(t *testing.T, o *outlet, sim *simulator.Server, tool string) *simulator.Agent {
	t.Helper()
	agent, endpoints := sim.NewAgent(simulator.Generic), v1.NewEndpointServiceClient(o.operator)
	endpoint, err := endpoints.CreateEndpoint(harness.Context(t), &v1.CreateEndpointRequest{
		Endpoint: &v1.Endpoint{Name: "voice", Options: &v1.EndpointOptions{Deadline: durationpb.New(harness.Patience)}},
	})
	must(t, err)
	_, err = v1.NewBindingServiceClient(o.operator).CreateBinding(harness.Context(t), &v1.CreateBindingRequest{
		Binding: &v1.Binding{EndpointId: endpoint.GetId(), ServerId: o.binding.GetServerId(), AllTools: true},
	})
	must(t, err)
	// The URL comes last, because a socket is dialled again when its tools change.
	_, err = endpoints.UpdateEndpoint(harness.Context(t), &v1.UpdateEndpointRequest{
		Endpoint: &v1.Endpoint{Id: endpoint.GetId(), Url: agent.URL()}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"url"}},
	})
	must(t, err)
	_, err = agent.WaitForTool(harness.Context(t), tool)
	must(t, err)
	return agent
}

// keepCalling has another tenant call by voice and through its outlet, until stop is called.
func keepCalling(t *testing.T, app *harness.Instance, sim *simulator.Server) (stop func()) {
	o := addOutlet(t, app.AddUser(t, "neighbour@example.com").Conn, "small", harness.MCPHandler(harness.NewMCPServer())).on(app)
	agent := bindAgent(t, o, sim, "echo")
	ctx, cancel := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		for n := 0; n == 0 || backoff.Sleep(ctx, 30*time.Millisecond); n++ { // within its quota
			arguments := fmt.Sprintf(`{"n":%d}`, n)
			if said, err := agent.Call(t.Context(), "echo", arguments); said.Text != arguments {
				t.Errorf("another tenant's agent got %q, %v", said.Text, err)
			}
			if got := o.result(t, "echo", arguments); got.Get("content.0.text").Str != arguments {
				t.Errorf("another tenant's outlet got %.300s", got.Raw)
			}
		}
	})
	return func() { cancel(); calling.Wait() }
}

func (o *outlet) result(t *testing.T, tool, arguments string) gjson.Result {
	return gjson.Get(post(t, o.url, o.key.GetSecret(), callTool(tool, arguments)).body, "result")
}

func TestTheFilesystemServersLargeFiles(t *testing.T) {
	t.Parallel()
	script := harness.NodeFile(t, "@modelcontextprotocol/server-filesystem/dist/index.js")
	dir, photo, text, longer, page := t.TempDir(), make([]byte, 5_000_000), numberedLines(3_000_000), numberedLines(5<<20), numberedLines(410_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(photo) // it cannot fail
	file := func(name, content string) (arguments string) {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, name))
	}
	photoFile, textFile, longerFile, pageFile := file("photo.jpg", string(photo)), file("text.txt", text), file("longer.txt", longer), file("page.txt", page)

	for _, nats := range []string{"embedded", "external"} {
		t.Run(nats, func(t *testing.T) {
			args := []string{"--allow-range", "127.0.0.1/32"}
			if nats == "external" {
				args = append(args, "--nats-url", natstest.NewServer(t).URL())
			}
			app, sim := harness.Serve(t, harness.Options{Args: args}), harness.Xiaozhi(t)
			servers := v1.NewServerServiceClient(app.Operator)
			server, err := servers.CreateServer(harness.Context(t), &v1.CreateServerRequest{
				Server: &v1.Server{Name: "files", Stdio: &v1.StdioSource{Command: harness.Node(t), Args: []string{script, dir}}},
			})
			must(t, err)
			o := bindOutlet(t, app.Operator, server).on(app)
			agent := bindAgent(t, o, sim, "read_media_file")
			defer keepCalling(t, app, sim)()

			described := func(said string) bool {
				return strings.HasSuffix(said, "[image, not shown: image/jpeg, 5001 kB]") && len(said) < 200
			}
			if got := listen(t, agent, "read_media_file", photoFile); !described(got) {
				t.Errorf("by voice, the photo is %d bytes: %.300s", len(got), got)
			}
			if got := o.result(t, "read_media_file", photoFile); got.Get("content.0.data").Str != base64.StdEncoding.EncodeToString(photo) {
				t.Errorf("through the outlet, the photo is %d bytes: %.300s", len(got.Raw), got.Raw)
			}

			if nats == "embedded" { // how a result is shaped does not depend on NATS
				if got := listen(t, agent, "read_text_file", textFile); got != text {
					t.Errorf("by voice, the text is %d bytes: %.300s", len(got), got)
				}
				if kept, _, noted := strings.Cut(listen(t, agent, "read_text_file", longerFile), "\n\n[Only the first 4 MiB"); !noted || len(kept) < 4<<20 || !strings.HasPrefix(longer, kept) {
					t.Errorf("by voice, the longer text is %d bytes (noted: %v)", len(kept), noted)
				}
				if got := o.result(t, "read_text_file", textFile); got.Get("content.0.text").Str != text || got.Get("structuredContent.content").Str != text {
					t.Errorf("through the outlet, the text is %d bytes: %.300s", len(got.Raw), got.Raw)
				}

				try := func(tool, arguments string) string { // within gRPC's default limit
					tried, err := servers.CallTool(harness.Context(t), &v1.CallToolRequest{ServerId: server.GetId(), Tool: tool, ArgumentsJson: arguments}, grpc.MaxCallRecvMsgSize(4<<20))
					must(t, err)
					return tried.GetText()
				}
				if got := try("read_media_file", photoFile); !described(got) {
					t.Errorf("tried, the photo is %.300s", got)
				}
				if kept, _, noted := strings.Cut(try("read_text_file", textFile), "\n\n[Only the first 1 MiB"); !noted || len(kept) < 1<<20 || !strings.HasPrefix(text, kept) {
					t.Errorf("tried, the text is %d bytes (noted: %v)", len(kept), noted)
				}
			} else { // 140 replies of 900 kB, since the server gives each text twice
				var burst sync.WaitGroup
				for range 140 {
					burst.Go(func() {
						if got := o.result(t, "read_text_file", pageFile); got.Get("content.0.text").Str != page {
							t.Errorf("in a burst, got %.300s", got.Raw)
						}
					})
				}
				burst.Wait()
			}
			if strings.Contains(app.Output(), "lost NATS") {
				t.Error("a role was dropped by NATS")
			}
		})
	}
}
