package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
	"queqiao/services/toolrunner"
)

// An app is a registry and a toolrunner, and a shell on their machine.
type app struct {
	registry *registrytest.Registry
	address  string
	shell    shell
}

func start(t *testing.T) (a app) {
	a.registry = registrytest.Start(t, func(cfg *registry.Config) { a.address = cfg.Listener.Addr().String() })
	runner, err := toolrunner.New(toolrunner.Config{
		Log: slog.New(slog.DiscardHandler), Bus: a.registry.Bus(t), Registry: a.registry.Dial(t, registrytest.ToolrunnerToken),
	})
	if err != nil {
		t.Fatal(err)
	}
	registrytest.Run(t, runner.Run)
	registrytest.Eventually(t, runner.Ready)
	dir := t.TempDir()
	if err := (ClientFile{Address: a.address, Token: registrytest.OperatorToken}).Write(dir); err != nil {
		t.Fatal(err)
	}
	a.shell = shell{t: t, env: []string{"QUEQIAO_DATA_DIR=" + dir}}
	return a
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		_ = server.Config.Close() // Close alone would wait for open streams
		server.Close()
	})
	return server.URL
}

func echoServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(req.Params.Arguments)}}}, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// guardedEcho returns the URL of an MCP server that wants the token "open-sesame".
func guardedEcho(t *testing.T) string {
	handler := echoServer()
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer open-sesame" {
			handler.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{Use: "queqiao", SilenceErrors: true}
	root.AddCommand(Commands()...)
	return root
}

// A shell runs commands in this process, and sets its variables. So tests that use one cannot be parallel.
type shell struct {
	t   *testing.T
	env []string
}

func (s shell) with(env ...string) shell { return shell{s.t, slices.Concat(s.env, env)} }

// run splits line at spaces, and adds the arguments that hold some.
func (s shell) run(line string, more ...string) (stdout, stderr string, err error) {
	defaults := []string{"LC_ALL=C", "QUEQIAO_LANG=", "QUEQIAO_REGISTRY=", "QUEQIAO_TOKEN=", "QUEQIAO_TENANT="}
	for _, variable := range append(defaults, s.env...) {
		name, value, _ := strings.Cut(variable, "=")
		s.t.Setenv(name, value)
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), registrytest.Patience)
	defer cancel()
	var out, errOut strings.Builder
	root := rootCommand()
	root.SetArgs(append(strings.Fields(line), more...))
	root.SetIn(strings.NewReader(""))
	root.SetOut(&out)
	root.SetErr(&errOut)
	err = root.ExecuteContext(ctx)
	return strings.TrimSpace(out.String()), errOut.String(), err
}

func (s shell) try(line string, more ...string) (stdout string, err error) {
	stdout, _, err = s.run(line, more...)
	return stdout, err
}

// prints runs a command that must succeed and print something that matches pattern.
func (s shell) prints(pattern, line string, more ...string) string {
	s.t.Helper()
	stdout, err := s.try(line, more...)
	if err != nil || !regexp.MustCompile(pattern).MatchString(stdout) {
		s.t.Fatalf("queqiao %s: %v, printed:\n%s\nwant %s", line, err, stdout, pattern)
	}
	return stdout
}

// comesToPrint is prints for a state that follows by itself.
func (s shell) comesToPrint(pattern, line string) {
	s.t.Helper()
	registrytest.Eventually(s.t, func() error {
		if stdout, err := s.try(line); err != nil || !regexp.MustCompile(pattern).MatchString(stdout) {
			return fmt.Errorf("queqiao %s printed %q, want %s (%w)", line, stdout, pattern, err)
		}
		return nil
	})
}

func (s shell) fails(message, line string) {
	s.t.Helper()
	if stdout, err := s.try(line); err == nil || !strings.Contains(err.Error(), message) {
		s.t.Errorf("queqiao %s: %v, printed:\n%s\nwant a failure with %q", line, err, stdout, message)
	}
}

func writeFile(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
