package serve_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestEverythingIsIntactAfterAKill(t *testing.T) {
	t.Parallel()
	instance, agent := serveEcho(t, harness.Options{PrivateDatabase: true})
	checkEcho(t, agent)
	instance.WaitOutput(t, `Create admin: +http://\S+/welcome\?token=`)
	refuse(t, "another queqiao is using the data directory", serveArgs(instance.DataDir)...)
	socket, err := agent.Socket(harness.Context(t))
	if err != nil {
		t.Fatal(err)
	}
	instance.Kill()
	<-socket.Done()

	// Without the file, the tools can only come from the database.
	again := harness.Start(t, harness.Command(t, serveArgs(instance.DataDir)...))
	again.WaitOutput(t, "Create admin")
	checkEcho(t, agent)

	for _, name := range []string{"client.json", "nats.json", "secrets/secret-key", "secrets/operator-credential"} {
		if info, err := os.Stat(filepath.Join(instance.DataDir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v; want a file for its owner alone", name, info, err)
		}
	}
	if err := again.Stop(t); err != nil {
		t.Errorf("exit after SIGTERM: %v", err)
	}
	for _, name := range []string{"addresses.json", "postgres/data/postmaster.pid"} {
		if _, err := os.Stat(filepath.Join(instance.DataDir, name)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left after a stop", name)
		}
	}
}

func TestStopFinishesRunningCalls(t *testing.T) {
	t.Parallel()
	started, release := make(chan struct{}), make(chan struct{})
	server := harness.NewMCPServer()
	harness.AddTool(server, "slow", func(ctx context.Context, _ json.RawMessage) string {
		close(started)
		select {
		case <-release:
		case <-ctx.Done():
		}
		return "finished"
	})
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	instance := harness.Serve(t, harness.Options{
		Config: configFor(agent, harness.Object{"url": harness.ServeHTTP(t, harness.MCPHandler(server))}),
	})
	if _, err := agent.WaitForTool(harness.Context(t), "slow"); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(release)
		select {
		case <-started:
		case <-t.Context().Done():
			return
		}
		instance.Signal(os.Interrupt)
		// /readyz fails from the start of a stop, so the tool ends during the drain.
		for harness.Ready(instance.URL) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	if result, err := agent.Call(harness.Context(t), "slow", "{}"); err != nil || result.Text != "finished" {
		t.Errorf("the call gave %q, %v", result.Text, err)
	}
	if err := instance.Wait(t); err != nil {
		t.Errorf("exit after Ctrl-C: %v", err)
	}
	if output := instance.Output(); strings.Contains(output, " ERR ") || strings.Contains(output, " WRN ") {
		t.Error("a clean run logged a warning")
	}
}

func TestStopOutlastsTheTerminal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := harness.Command(t, serveArgs(dir, "--database-url", pgtest.NewDB(t), "--secret-key", harness.SecretKey)...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(harness.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(output); lines.Scan() && !strings.Contains(lines.Text(), "is ready"); {
		t.Log(lines.Text())
	}
	// Nobody reads the log now, and hang-ups keep coming.
	output.Close()
	_ = cmd.Process.Signal(syscall.SIGTERM)
	go func() {
		for cmd.Process.Signal(syscall.SIGHUP) == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	if err := cmd.Wait(); err != nil {
		t.Errorf("exit = %v, want a clean stop", err)
	}
}

func TestNoChildOutlivesServe(t *testing.T) {
	t.Parallel()
	signals := []os.Signal{os.Interrupt}
	if runtime.GOOS == "linux" { // elsewhere a killed parent's children see only their input close
		signals = append(signals, os.Kill)
	}
	for _, signal := range signals {
		// The child never answers and ignores its input. The pipe's reader sees when it has gone.
		pipe := filepath.Join(t.TempDir(), "pipe")
		if err := exec.Command("mkfifo", pipe).Run(); err != nil {
			t.Fatal(err)
		}
		reader := harness.Start(t, exec.Command("cat", pipe))
		mute := harness.Object{"command": "sh", "args": []string{"-c", `exec 3>"$0"; echo running >&3; exec sleep 300`, pipe}}
		instance := harness.Serve(t, harness.Options{Config: harness.Object{"mcpServers": harness.Object{"mute": mute}}})
		reader.WaitOutput(t, "running")
		instance.Signal(signal)
		_ = instance.Wait(t)
		if err := reader.Wait(t); err != nil {
			t.Errorf("after %v: %v", signal, err)
		}
	}
}

func TestLosingThePrivateDatabaseEndsServe(t *testing.T) {
	t.Parallel()
	instance := harness.Serve(t, harness.Options{PrivateDatabase: true})
	firstLine, _, _ := strings.Cut(readFile(t, instance.DataDir, "postgres/data/postmaster.pid"), "\n")
	pid, err := strconv.Atoi(firstLine)
	if err != nil {
		t.Fatal(err)
	}
	postmaster, err := os.FindProcess(pid)
	if err == nil {
		err = postmaster.Signal(syscall.SIGQUIT)
	}
	if err != nil {
		t.Fatal(err)
	}
	if err := instance.Wait(t); err == nil || !strings.Contains(instance.Output(), "PostgreSQL stopped") {
		t.Errorf("exit = %v, want a failure that a supervisor would restart", err)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	unused := filepath.Join(t.TempDir(), "real data")
	demo := harness.Start(t, harness.Command(t, serveArgs(unused, "--demo")...))
	link := demo.WaitOutput(t, `Open the demo: +(\S+)\n`)[1]
	demo.WaitOutput(t, "The light in 客厅 is now at 80%")
	demo.WaitOutput(t, `(?s)The notes say: 礼物.*Another called: +read_notes.*There are no notes`)
	dataDir := demo.WaitOutput(t, `Data: +(.+)\n`)[1]
	if status, _ := get(t, http.DefaultClient, link); status != http.StatusOK {
		t.Errorf("the link answered %d", status)
	}
	if listed := succeed(t, "endpoint", "list", "--data-dir", dataDir); !strings.Contains(listed, "Simulated Xiaozhi") {
		t.Errorf("endpoint list printed %s", listed)
	}
	if err := demo.Stop(t); err != nil {
		t.Error(err)
	}
	for _, dir := range []string{dataDir, unused} {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the demo left %s", dir)
		}
	}
}
