package admin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A job is one thing that a user does, as each interface has it.
type job struct {
	name string
	// method is the RPC, if there is one. A route that is no GET takes the same request as its body.
	method, route string
	request       proto.Message
	args          []string
	// want is in the answer of each.
	want string
}

// A fleet is a tenant with one group, and files that describe it.
type fleet struct {
	*client
	app *harness.Instance

	config, sheet, notes string
	dir                  string
}

// BenchmarkClients times one request at a time through each client interface. The size is that of the
// endpoints, and of one endpoint's notes. There is a tool and a schedule for every ten.
func BenchmarkClients(b *testing.B) {
	for _, size := range []int{10, 1000, 10000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f := newFleet(b, size)
			for _, j := range f.jobs() {
				measure := func(via string, ask func(testing.TB, job) []byte) {
					b.Run(j.name+"/"+via, func(b *testing.B) {
						for b.Loop() {
							if got := ask(b, j); !strings.Contains(string(got), j.want) {
								b.Fatalf("got %.300q, want %q in it", got, j.want)
							}
						}
					})
				}
				if j.method != "" {
					measure("grpc", f.overGRPC)
					measure("rest", f.overREST)
				}
				if j.args != nil {
					measure("cli", f.overCLI)
				}
			}
		})
	}
}

func newFleet(b *testing.B, size int) *fleet {
	server := harness.NewMCPServer()
	endpoints, sheet, notes := object{}, []string{"name,child"}, []string{}
	for i := range size {
		endpoints[fmt.Sprint("room-", i)] = object{"outletOnly": true, "groups": []string{"toys"}, "vars": object{"child": fmt.Sprint("c", i)}}
		sheet, notes = append(sheet, fmt.Sprintf("room-%d,c%d", i, i)), append(notes, fmt.Sprintf("# %d\n钥匙%d放在门口第%d个抽屉里。", i, i, i%7))
		if i%10 == 0 {
			harness.AddTool(server, fmt.Sprint("light_", i), nil)
		}
	}
	config, _ := json.Marshal(object{ // it holds only what JSON can
		"endpoints":  endpoints,
		"groups":     object{"toys": object{"servers": []string{"tools"}}},
		"mcpServers": object{"tools": object{"url": harness.ServeHTTP(b, harness.MCPHandler(server))}},
	})
	app := harness.Serve(b, harness.Options{PrivateDatabase: true})
	f := &fleet{client: operatorOf(b, app), app: app, dir: b.TempDir(), config: string(config), sheet: strings.Join(sheet, "\n"), notes: strings.Join(notes, "\n\n")}
	for name, text := range map[string]string{"config.json": f.config, "sheet.csv": f.sheet, "notes.md": f.notes} {
		if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	f.ok("POST config:applyFile", object{"text": f.config})
	app.WaitOutput(b, "server healthy")
	room := f.room()
	f.ok("POST notes:upload", object{"endpointId": room, "file": "notes.md", "content": []byte(f.notes)})
	for i := range size / 10 {
		f.ok("POST schedules", object{"endpointId": room, "tool": "echo", "afterSeconds": 86400, "device": fmt.Sprint("SN-", i)})
	}
	f.overCLI(b, job{args: []string{"call", "--endpoint", "room-0", "echo", "{}"}})
	f.await("usage", "rows.0.name", "room-0")
	return f
}

func (f *fleet) room() (id string) {
	return f.ok("GET endpoints?search=room-0", nil).Get("endpoints.0.id").Str
}

func (f *fleet) jobs() []job {
	const arguments = `{"word":"magpie"}`
	room, server := f.room(), f.ok("GET servers?search=tools", nil).Get("servers.0.id").Str
	config, sheet, notes := filepath.Join(f.dir, "config.json"), filepath.Join(f.dir, "sheet.csv"), filepath.Join(f.dir, "notes.md")
	return []job{
		{"status", v1.StateService_GetOverview_FullMethodName, "GET overview", &v1.GetOverviewRequest{}, []string{"status"}, ""},
		{"search", v1.EndpointService_ListEndpoints_FullMethodName, "GET endpoints?search=room-9", &v1.ListEndpointsRequest{Search: "room-9"}, []string{"endpoint", "list", "--search", "room-9"}, "room-9"},
		{"preview", v1.EndpointService_PreviewEndpoint_FullMethodName, "GET endpoints/" + room + "/preview", &v1.PreviewEndpointRequest{Id: room}, []string{"endpoint", "tools", "room-0"}, "light_0"},
		{"tools", v1.ServerService_ListTools_FullMethodName, "GET servers/" + server + "/tools", &v1.ListToolsRequest{ServerId: server}, []string{"server", "tools", "tools"}, "light_0"},
		{"call", v1.ServerService_CallTool_FullMethodName, "POST tools:call", &v1.CallToolRequest{ServerId: server, Tool: "echo", ArgumentsJson: arguments}, []string{"call", "--server", "tools", "echo", arguments}, "magpie"},
		{"groups", v1.GroupService_ListGroups_FullMethodName, "GET groups", &v1.ListGroupsRequest{}, []string{"group", "list"}, "toys"},
		{"usage", v1.UsageService_ListUsage_FullMethodName, "GET usage", &v1.ListUsageRequest{}, []string{"usage"}, "room-0"},
		{"export", v1.ConfigService_ExportConfig_FullMethodName, "GET config:export", &v1.ExportConfigRequest{}, []string{"export"}, "room-9"},
		{"apply", v1.ConfigService_ApplyFile_FullMethodName, "POST config:applyFile", &v1.ApplyFileRequest{Source: &v1.ApplyFileRequest_Text{Text: f.config}}, []string{"apply", "-f", config}, ""},
		{"sheet", v1.ConfigService_ApplyFile_FullMethodName, "POST config:applyFile", &v1.ApplyFileRequest{Source: &v1.ApplyFileRequest_Sheet{Sheet: []byte(f.sheet)}}, []string{"apply", "-f", sheet}, ""},
		{"upload-notes", v1.NoteService_UploadNotes_FullMethodName, "POST notes:upload", &v1.UploadNotesRequest{EndpointId: room, File: "notes.md", Content: []byte(f.notes)}, []string{"note", "upload", notes, "--endpoint", "room-0"}, ""},
		{"search-notes", v1.NoteService_ListNotes_FullMethodName, "GET notes?search=%E9%92%A5%E5%8C%999&endpointId=" + room, &v1.ListNotesRequest{EndpointId: room, Search: "钥匙9"}, []string{"note", "list", "--endpoint", "room-0", "--search", "钥匙9"}, "钥匙9"},
		{"schedules", v1.ScheduleService_ListSchedules_FullMethodName, "GET schedules", &v1.ListSchedulesRequest{}, []string{"schedule", "list"}, "echo"},
		{"enrol", v1.EndpointService_EnrolEndpoint_FullMethodName, "POST endpoints:enrol", &v1.EnrolEndpointRequest{Device: "SN-1", Group: "toys", Url: "ws://127.0.0.1:9/mcp?token=1", Enabled: new(false)}, nil, ""},
		{name: "check", args: []string{"check", config}},
	}
}

// overGRPC returns the answer as it was sent, in which text shows as text.
func (f *fleet) overGRPC(t testing.TB, j job) []byte {
	var answer emptypb.Empty
	if err := f.app.Operator.Invoke(t.Context(), j.method, j.request, &answer); err != nil {
		t.Fatal(err)
	}
	return answer.ProtoReflect().GetUnknown()
}

func (f *fleet) overREST(t testing.TB, j job) []byte {
	var body any
	if !strings.HasPrefix(j.route, http.MethodGet) {
		body = json.RawMessage(protojson.Format(j.request))
	}
	response := f.send(j.route, body)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %.300s, %v", response.Status, answer, err)
	}
	return answer
}

func (f *fleet) overCLI(t testing.TB, j job) []byte {
	command := harness.Command(t, j.args...)
	command.Env = append(command.Env, "QUEQIAO_DATA_DIR="+f.app.DataDir)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%.300s, %v", output, err)
	}
	return output
}
