//go:build unix

package mcpsource

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/source"
)

// TestMain lets the test binary play the child that its variable names.
func TestMain(m *testing.M) {
	switch os.Getenv("PLAY") {
	case "":
		os.Exit(m.Run())
	case "sdk":
		playSDK(nil)
	case "stateless":
		playSDK(&mcp.ServerOptions{SupportedProtocolVersions: []string{mcpconn.StatelessVersion}})
	case "plain":
		playPlain()
	case "grandchild": // holds a connection to the test for as long as it lives
		conn, _ := net.Dial("tcp", os.Getenv("TEST_ADDRESS"))
		_, _ = io.Copy(io.Discard, conn)
	}
}

func playSDK(options *mcp.ServerOptions) {
	fmt.Println("A banner, which is not JSON")
	server := sdkServer(options)
	addTool(server, "env", func(context.Context, *mcp.CallToolRequest) string { return strings.Join(os.Environ(), "\n") })
	addTool(server, "pid", func(context.Context, *mcp.CallToolRequest) string { return fmt.Sprint(os.Getpid()) })
	addTool(server, "crash", func(context.Context, *mcp.CallToolRequest) string {
		fmt.Fprintln(os.Stderr, "fatal: cannot use", os.Getenv("TOKEN"))
		os.Exit(3)
		return ""
	})
	addTool(server, "spawn", func(context.Context, *mcp.CallToolRequest) string {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "PLAY=grandchild"), os.Stdout, os.Stderr
		return fmt.Sprint(cmd.Start())
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// playPlain reads whole lines, as most SDKs do, and answers at once.
func playPlain() {
	in, out := bufio.NewReaderSize(os.Stdin, 64<<10), bufio.NewWriter(os.Stdout)
	for {
		line, err := in.ReadString('\n')
		if err != nil {
			return
		}
		request, result := gjson.Parse(line), `{"protocolVersion":"2024-11-05"}`
		switch request.Get("params.name").Str {
		case "echo":
			result = textResult(request.Get("params.arguments.text").Str)
		case "huge":
			result = `{"text":"` + strings.Repeat("x", mcpconn.MaxMessageBytes) + `"}`
		}
		if request.Get("id").Exists() {
			respond(out, request, result)
			_ = out.WriteByte('\n')
		}
		if in.Buffered() == 0 {
			out.Flush()
		}
	}
}

func launch(t testing.TB, settings *v1.StdioSource) *fixture {
	masker := redact.ForOwner(&v1.Server{Stdio: settings})
	return newFixture(t, NewStdio(settings, masker), masker)
}

func play(t testing.TB, role string, env ...string) *fixture {
	settings := &v1.StdioSource{Command: os.Args[0], Env: map[string]string{"PLAY": role, "TOKEN": "planted-secret", "GORACE": "atexit_sleep_ms=0"}}
	for pair := range slices.Chunk(env, 2) {
		settings.Env[pair[0]] = pair[1]
	}
	return launch(t, settings)
}

func TestOneChildServesAllCalls(t *testing.T) {
	t.Parallel()
	for role, version := range map[string]string{"sdk": "2025-11-25", "stateless": mcpconn.StatelessVersion} {
		f := play(t, role)
		pids := make([]string, 16)
		var calls sync.WaitGroup
		for i := range pids {
			calls.Go(func() { pids[i], _ = f.try(f.context(), "pid", "{}") })
		}
		calls.Wait()
		if len(slices.Compact(pids)) != 1 || pids[0] == "" || f.Details().ProtocolVersion != version {
			t.Errorf("%s: pids %v, revision %q", role, pids, f.Details().ProtocolVersion)
		}
	}
}

func TestAChildGetsNoneOfOurSecrets(t *testing.T) {
	t.Setenv("QUEQIAO_SECRET_KEY", "ours")
	f := play(t, "sdk")
	env, err := f.try(f.context(), "env", "{}")
	if err != nil || strings.Contains(env, "QUEQIAO") || !strings.Contains(env, "PATH=") || !strings.Contains(env, "TOKEN=") {
		t.Errorf("the child's environment is %q, %v", env, err)
	}
}

func TestAChildGetsOurProxyAndDoesNotShowItsPassword(t *testing.T) {
	t.Setenv("ALL_PROXY", "socks5://ann:planted@127.0.0.1:1")
	f := launch(t, &v1.StdioSource{Command: "sh", Args: []string{"-c", `echo $ALL_PROXY >&2`}})
	if _, err := f.ListTools(f.context(), source.Caller{}); !exited.Is(err) || f.Details().StderrTail != "socks5://***@127.0.0.1:1" {
		t.Errorf("standard error = %q, %v", f.Details().StderrTail, err)
	}
}

func TestADeadChildIsExplainedAndReplaced(t *testing.T) {
	t.Parallel()
	f := play(t, "sdk")
	if _, err := f.try(f.context(), "crash", "{}"); !exited.Is(err) || !source.MayHaveRun(err) || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("err = %v", err)
	}
	f.expect("echo", "{}", "{}")
	await(t, f.stale, "the server to be marked stale")
	if got, want := f.Details().StderrTail, "fatal: cannot use ***"; got != want {
		t.Errorf("standard error = %q, want %q", got, want)
	}
}

func TestGrandchildrenEndWithTheChild(t *testing.T) {
	t.Parallel()
	for _, crash := range []bool{false, true} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		f := play(t, "sdk", "TEST_ADDRESS", listener.Addr().String())
		f.expect("spawn", "{}", "<nil>")
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		ended := make(chan struct{})
		go func() { _, _ = io.Copy(io.Discard, conn); close(ended) }()
		if crash {
			_, _ = f.try(f.context(), "crash", "{}")
		} else {
			f.Close()
		}
		await(t, ended, "the grandchild to end")
	}
}

func TestLineBreaksAndOversizedResultsSpareTheChild(t *testing.T) {
	t.Parallel()
	f := play(t, "plain")
	if _, err := f.try(f.context(), "huge", "{}"); !source.TooLarge.Is(err) {
		t.Errorf("err = %v", err)
	}
	f.expect("echo", "{\r\n\"text\":\n\"a\\nb\"}", "a\nb")
	if len(f.stale) > 0 {
		t.Error("the child was replaced")
	}
}

func TestCloseEndsAChildThatIgnoresEverything(t *testing.T) {
	t.Parallel()
	fifo := filepath.Join(t.TempDir(), "alive")
	if err := exec.Command("mkfifo", fifo).Run(); err != nil {
		t.Fatal(err)
	}
	f := launch(t, &v1.StdioSource{Command: "sh", Args: []string{"-c", `trap '' TERM; exec sleep 100 3>"$0"`, fifo}})
	ctx, cancel := context.WithCancel(f.context())
	cancel()
	if _, err := f.try(ctx, "t", "{}"); err == nil || source.MayHaveRun(err) {
		t.Errorf("a call that gave up before the handshake: %v", err)
	}
	alive, err := os.Open(fifo) // returns once the child holds the other end
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()
	f.Close()
	ended := make(chan struct{})
	go func() { _, _ = io.Copy(io.Discard, alive); close(ended) }()
	await(t, ended, "the child to end")
}

func TestExplainsACommandThatCannotServe(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "own-tool"), []byte("#!/bin/sh\nexit 7\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		settings *v1.StdioSource
		want     *cause.Kind
	}{
		{&v1.StdioSource{Command: "no-such-command --key planted"}, commandNotFound},
		{&v1.StdioSource{Command: "/planted/no-such-command"}, commandNotFound},
		{&v1.StdioSource{Command: "sh", Cwd: "/planted"}, folderNotFound},
		{&v1.StdioSource{Command: "/dev/null"}, cannotStart},
		{&v1.StdioSource{Command: "own-tool", Env: map[string]string{"PATH": folder}}, exited},
	} {
		f := launch(t, test.settings)
		if _, err := f.try(f.context(), "t", "{}"); !test.want.Is(err) || source.MayHaveRun(err) || strings.Contains(err.Error(), "planted") {
			t.Errorf("%v: %v, want %s", test.settings, err, test.want.Code)
		}
	}
}

func TestAProgramThatIsThereIsNotCalledMissing(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "run.sh"), []byte("#!/bin/sh\r\nexit 7\r\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{
		"sh server.sh": "in args", "./run.sh": "first line", folder + "/run.sh": "first line", "./gone.sh": "Install it", "no-such-command x": "Install it",
	} {
		f := launch(t, &v1.StdioSource{Command: command, Cwd: folder})
		if _, err := f.try(f.context(), "t", "{}"); !commandNotFound.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", command, err, want)
		}
	}
}

func TestAChildThatDoesNotReadMakesCallsBusy(t *testing.T) {
	t.Parallel()
	_, blocked := io.Pipe()
	defer blocked.Close()
	box := newOutbox(blocked)
	defer box.close()
	message := bytes.Repeat([]byte("x"), 1<<20)
	for range 2*maxQueuedBytes/len(message) + 1 { // one batch is being written, and one waits
		if err := box.send(message); bus.Busy.Is(err) {
			return
		}
	}
	t.Error("the queue has no bound")
}

func TestTheTailMasksASecretAtItsCut(t *testing.T) {
	const secret = "planted-secret"
	for pad := range len(secret) + 2 {
		kept := tail{masker: redact.ForOwner(&v1.Server{Stdio: &v1.StdioSource{Env: map[string]string{"KEY": secret}}})}
		fmt.Fprint(&kept, strings.Repeat("\xff", 3*keptBytes), secret[:4])
		fmt.Fprint(&kept, secret[4:], strings.Repeat("x", tailBytes-pad))
		if got := kept.String(); strings.Contains(got, "ret") || len(got) > 2*tailBytes {
			t.Errorf("with %d bytes of the secret in the tail: %.30q", pad, got)
		}
	}
}

func TestTheTailReadsGBKBesideUTF8(t *testing.T) {
	kept := tail{masker: redact.ForOwner(&v1.Server{Stdio: &v1.StdioSource{Env: map[string]string{"KEY": "客厅-secret"}}})}
	fmt.Fprint(&kept, "启动\n\xbf\xcd\xcc\xfc: \xbf\xcd\xcc\xfc-secret\n")
	if got, want := kept.String(), "启动\n客厅: ***"; got != want {
		t.Errorf("the tail is %q, want %q", got, want)
	}
}

func BenchmarkCallOverStdio(b *testing.B) { benchmarkCalls(b, play(b, "plain")) }

func TestASubscriberIsNotToldTheCommand(t *testing.T) {
	t.Parallel()
	child := NewStdio(&v1.StdioSource{Command: "secret-program"}, redact.ForOwner(nil))
	child.Discreet = true
	f := newFixture(t, child, redact.ForOwner(nil))
	if _, err := f.try(f.context(), "echo", "{}"); !notStarted.Is(err) || strings.Contains(err.Error(), "secret") {
		t.Errorf("err = %v", err)
	}
}
