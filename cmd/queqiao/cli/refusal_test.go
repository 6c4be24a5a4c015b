package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

var refusedByTest = &cause.Kind{Code: "refused_by_test", Status: codes.PermissionDenied, EN: "The test refuses.", ZH: "测试拒绝了请求。"}

// A refuser passes some requests on to a registry, and refuses the rest.
type refuser struct {
	registry *grpc.ClientConn
	passes   atomic.Int32
	// refused is the method that it refused, and failed says that the registry refused one.
	refused atomic.Pointer[string]
	failed  atomic.Bool
}

func (r *refuser) serve(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	if r.passes.Add(-1) < 0 {
		r.refused.Store(&method)
		return refusedByTest.New()
	}
	var request, response emptypb.Empty // which keep the fields that they do not know
	err := stream.RecvMsg(&request)
	if method == v1.StateService_WatchState_FullMethodName { // it would never end
		err = refusedByTest.New()
	} else if err == nil {
		err = r.registry.Invoke(stream.Context(), method, &request, &response)
	}
	if err != nil {
		r.failed.Store(true)
		return err
	}
	return stream.SendMsg(&response)
}

// lines returns a line for each command under cmd, with the required arguments as its usage names them.
func lines(cmd *cobra.Command) (found []string) {
	if !cmd.HasSubCommands() {
		required, _, _ := strings.Cut(cmd.Use, " [")
		return []string{strings.TrimPrefix(cmd.Parent().CommandPath()+" "+required, "queqiao ")}
	}
	for _, sub := range cmd.Commands() {
		found = append(found, lines(sub)...)
	}
	return found
}

// Each command has its first request refused, then its second, and so on until it has no more.
func TestEveryCommandPrintsTheCauseOfEachRefusal(t *testing.T) {
	app, url := start(t), serve(t, echoServer())
	proxy := &refuser{registry: app.registry.Dial(t, registrytest.OperatorToken)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(proxy.serve))
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	defer server.Stop()

	robot := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	// What a command needs besides, and its other ways to the registry. A new command with a required flag goes here.
	variants := map[string][]string{
		"call TOOL":                          {"--server SERVER", "--endpoint ENDPOINT"},
		"import":                             {writeFile(t, `{"mcpServers":{"imported":{"url":"`+url+`"}}}`)},
		"apply":                              {"-f " + writeFile(t, `{"mcpServers":{"applied":{"url":"`+url+`"}}}`)},
		"endpoint add NAME":                  {"--outlet-only"},
		"endpoint update ENDPOINT":           {"--deadline 9s"},
		"endpoint enable":                    {"ENDPOINT", "--group GROUP"},
		"endpoint disable":                   {"ENDPOINT", "--group GROUP"},
		"endpoint reconnect":                 {"ENDPOINT", "--group GROUP"},
		"endpoint delete":                    {"ENDPOINT", "--group GROUP --yes"},
		"endpoint move":                      {"ENDPOINT --to GROUP"},
		"group add NAME":                     {"", "--server SERVER --tools echo"},
		"group update GROUP":                 {"--remove-server SERVER"},
		"group shape GROUP SERVER TOOL":      {"--pin a=b"},
		"rule add CONDITION":                 {"--group GROUP", "--server SERVER --endpoint ENDPOINT"},
		"rule list":                          {"--group GROUP", "--server SERVER --endpoint ENDPOINT"},
		"rule delete NUMBER":                 {"--group GROUP"},
		"note list":                          {"--endpoint ENDPOINT", "--group GROUP"},
		"note add TEXT...":                   {"--endpoint ENDPOINT"},
		"note upload FILE":                   {"--endpoint ENDPOINT"},
		"note delete":                        {"--all --group GROUP"},
		"schedule add ENDPOINT TOOL":         {"--after 1h"},
		"server add NAME":                    {"--url " + url},
		"server update SERVER":               {"--header a:b", "--url " + url + "/moved"},
		"server test":                        {"SERVER", "--url " + url},
		"server sync":                        {"", "SERVER"},
		"server sign-in SERVER":              {"", "--callback http://127.0.0.1/?code=a&state=b"},
		"binding add SERVER":                 {"ENDPOINT --tools echo --replace", "--all-endpoints --replace"},
		"binding update SERVER ENDPOINT":     {"--tools echo"},
		"binding shape SERVER ENDPOINT TOOL": {"--pin a=b"},
		"binding list":                       {"", "--server SERVER --endpoint ENDPOINT"},
		"history list":                       {"", "--server SERVER --endpoint ENDPOINT"},
		"history stats":                      {"", "--by server"},
		"key create NAME":                    {"", "--endpoint ENDPOINT"},
		"template use TEMPLATE":              {"url=" + url},
		"webhook set":                        {"--url " + robot},
		"channel add NAME":                   {"--url " + robot},
		"channel update CHANNEL":             {"--language en"},
		"user recover":                       {"", "USER"},
		"user update USER":                   {"--max-servers 1"},
		"user sign-in EMAIL":                 {"--password wrong"},
		"tenant update TENANT":               {"--max-servers 1"},
		"member invite EMAIL":                {"--role viewer"},
		"member update MEMBER":               {"--role editor"},
		"user delete USER":                   {"--yes"},
	}
	for n, usage := range lines(rootCommand()) {
		more := variants[usage]
		if delete(variants, usage); more == nil {
			more = []string{""}
		}
		for i, flags := range more {
			t.Run(usage, func(t *testing.T) {
				sh := shell{t, app.shell.env}
				line := fillIn(app, sh, usage+" "+flags, fmt.Sprint("n", n, "v", i), url)
				remote := sh.with("QUEQIAO_REGISTRY="+listener.Addr().String(), "QUEQIAO_TOKEN=any")
				for passes := int32(0); ; passes++ {
					proxy.passes.Store(passes)
					proxy.refused.Store(nil)
					proxy.failed.Store(false)
					stdout, err := remote.try(line)
					switch refused := proxy.refused.Load(); {
					case refused == nil:
						if passes == 0 || err != nil && !proxy.failed.Load() {
							t.Errorf("%s stopped before its last request: %v", line, err)
						}
						return
					case *refused == v1.ServerService_SyncServer_FullMethodName && usage != "server sync": // the save before it stands
						if err != nil || !strings.Contains(stdout, "discovering") {
							t.Errorf("%s, saved but not synced, ended with %v and printed %q", line, err, stdout)
						}
					case err == nil || err.Error() != refusedByTest.EN || stdout != "":
						t.Errorf("%s, refused after %d requests, ended with %v and printed %q", line, passes, err, stdout)
					}
				}
			})
		}
	}
	if len(variants) > 0 {
		t.Errorf("no such commands: %v", variants)
	}
}

// fillIn makes the things that usage names, each called name, and returns the line to type.
func fillIn(app app, sh shell, usage, name, url string) string {
	names := func(word string) bool { return strings.Contains(usage, word) }
	if names("SERVER") || names("ENDPOINT") || names("LISTING") {
		sh.prints("healthy", "server add "+name+" --url "+url)
	}
	if names("ENDPOINT") {
		sh.prints("", "endpoint add "+name+" --outlet-only")
		sh.prints("", "binding add "+name+" "+name)
	}
	if names("GROUP SERVER") || names("--remove-server") {
		sh.prints("", "group add "+name+" --server "+name)
	} else if names("GROUP") {
		sh.prints("", "group add "+name)
	}
	if names("NUMBER") {
		sh.prints("", "rule add true --group "+name)
	}
	if names("LISTING") {
		sh.prints("", "market publish "+name+" --credentials shared")
	}
	if names("CHANNEL") {
		sh.prints("", "channel add "+name+" --url "+url)
	}
	if names("KEY") {
		sh.prints("", "key create "+name)
	}
	email := name + "@example.com"
	switch {
	case names("USER"):
		_, token, _ := strings.Cut(sh.prints("token=", "user invite "+email), "token=")
		request := &v1.RedeemLinkRequest{Token: token, Password: "a long enough password"}
		if _, err := v1.NewAccountServiceClient(app.registry.Dial(sh.t, "")).RedeemLink(sh.t.Context(), request); err != nil {
			sh.t.Fatal(err)
		}
	case names("MEMBER"):
		app.registry.AddMember(sh.t, app.registry.Operator(sh.t), email, v1.Role_ROLE_VIEWER)
	case names("TENANT"):
		sh.prints("", "tenant rename "+name)
	case names("user cancel"):
		sh.prints("", "user invite "+email)
	case names("member cancel"):
		sh.prints("", "member invite --role viewer "+email)
	}
	if names("FILE") {
		usage = strings.Replace(usage, "FILE", writeFile(sh.t, "A note."), 1)
	}
	words := strings.Fields(usage)
	for i, word := range words {
		if strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == "" {
			words[i] = cmp.Or(map[string]string{"USER": email, "MEMBER": email, "EMAIL": email, "TOOL": "echo", "TEMPLATE": "godot", "CONDITION": "true", "NUMBER": "1"}[word], name)
		}
	}
	return strings.Join(words, " ")
}
