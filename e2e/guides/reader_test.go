package guides

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
	"queqiao/pkg/xiaozhi/simulator"
)

// notRun holds the guides' commands that a test cannot run, and why. Every other one must succeed.
var notRun = map[string]string{
	"go install ./cmd/queqiao": "it writes outside the test; the harness builds the same package",
	"queqiao service install":  "it changes the machine",
	"sudo caddy reverse-proxy --from queqiao.example.com --to 127.0.0.1:8080": "it needs a public name and certificate",
}

const (
	xiaozhiURL = "wss://api.xiaozhi.me/mcp/?token=…"
	// publicURL is only ever printed.
	publicURL = "https://queqiao.example.com"
)

// A reader does what one guide says, in a folder and on a Queqiao of their own.
type reader struct {
	t        *testing.T
	language string
	dir      string
	env      []string
	// listen and grpc are the addresses of serve.
	listen, grpc string
	serve        *harness.Process
	xiaozhi      *simulator.Server
	// agents has one for each endpoint URL so far.
	agents []*simulator.Agent
	// standIns replace the guide's addresses, in pairs.
	standIns []string
	// after is run when a command that starts with its key has been.
	after map[string]func()
	// line and output are those of the last command.
	line, output string
}

func newReader(t *testing.T, language string) *reader {
	r := &reader{
		t: t, language: language, dir: t.TempDir(), listen: harness.FreeAddress(t), grpc: harness.FreeAddress(t),
		xiaozhi: harness.Xiaozhi(t), after: map[string]func(){},
	}
	r.env = append(harness.Command(t).Env,
		"PATH="+filepath.Dir(harness.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"),
		"QUEQIAO_LANG="+language, "QUEQIAO_DATA_DIR="+filepath.Join(r.dir, "data"), "QUEQIAO_TIME_ZONE="+zoneAtNight(),
		"QUEQIAO_LISTEN="+r.listen, "QUEQIAO_GRPC_LISTEN="+r.grpc, "QUEQIAO_NATS_LISTEN=127.0.0.1:0")
	return r
}

// zoneAtNight returns a zone in which it is about two in the morning, so that rules about hours refuse.
func zoneAtNight() string {
	return fmt.Sprintf("Etc/GMT%+d", (time.Now().UTC().Hour()+10)%24-12) // such names count hours to the west
}

// useTestDatabase spares serve the seconds that a private one takes.
func (r *reader) useTestDatabase() {
	r.env = append(r.env, "QUEQIAO_DATABASE_URL="+pgtest.NewDB(r.t), "QUEQIAO_SECRET_KEY="+harness.SecretKey)
}

// follow runs a guide's blocks in order.
func (r *reader) follow(name string) {
	for _, b := range blocks(guide(r.t, r.language, name)) {
		switch {
		case b.kind == "sh":
			for line := range strings.SplitSeq(strings.TrimSpace(b.text), "\n") {
				r.step(line)
			}
		case b.kind == "text":
			r.printed(strings.TrimSpace(b.text))
		case b.file == "":
			r.t.Fatalf("no file is named for:\n%s", b.text)
		default:
			r.save(b.file, b.text)
		}
	}
}

func (r *reader) step(line string) {
	if notRun[line] != "" {
		return
	}
	r.run(line)
	for start, check := range r.after {
		if strings.HasPrefix(line, start) {
			delete(r.after, start)
			check()
			return
		}
	}
}

var address = regexp.MustCompile(`(?:http|ws)s?://[^\s/"]+|0\.0\.0\.0`)

// local puts stand-ins in place of the addresses in text. It stops the test if one is left that is not loopback.
func (r *reader) local(text string) string {
	for strings.Contains(text, xiaozhiURL) {
		r.agents = append(r.agents, r.xiaozhi.NewAgent(simulator.Cloud))
		text = strings.Replace(text, xiaozhiURL, r.agent().URL(), 1)
	}
	text = strings.NewReplacer(r.standIns...).Replace(text)
	for _, found := range address.FindAllString(text, -1) {
		if !strings.Contains(found, "://127.0.0.1:") && found != publicURL {
			r.t.Fatalf("%s has no stand-in", found)
		}
	}
	return text
}

// agent returns the newest agent.
func (r *reader) agent() *simulator.Agent { return r.agents[len(r.agents)-1] }

func (r *reader) save(name, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(r.local(text)), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// run types a line into a shell. A server is left running, as in a terminal of its own.
func (r *reader) run(line string) {
	r.t.Helper()
	cmd := exec.Command(harness.Program(r.t, "bash"), "-c", "exec "+r.local(line))
	cmd.Dir, cmd.Env = r.dir, r.env
	r.line, r.output = line, ""
	switch words := strings.Fields(line); {
	case words[0] == "python3":
		harness.Start(r.t, cmd)
	case words[1] == "serve":
		r.stopServe()
		r.serve = harness.Start(r.t, cmd)
		r.serve.WaitOutput(r.t, `/welcome\?`)
		harness.Eventually(r.t, func() error { return harness.Ready("http://" + r.listen) })
	default:
		process := harness.Start(r.t, cmd)
		if err := process.Wait(r.t); err != nil {
			r.t.Fatalf("%s: %v", line, err)
		}
		r.output = process.Output()
	}
}

func (r *reader) stopServe() {
	if r.serve == nil {
		return
	}
	if err := r.serve.Stop(r.t); err != nil {
		r.t.Fatalf("stop serve: %v", err)
	}
}

// printed checks that the last command's output has all the texts.
func (r *reader) printed(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.output, text) {
			r.t.Errorf("%s did not print %q:\n%s", r.line, text, r.output)
		}
	}
}

// expect has the output of the command that starts so checked for the texts.
func (r *reader) expect(start string, texts ...string) {
	r.after[start] = func() { r.printed(texts...) }
}

// words returns the last command's last quoted text, which each language has its own of.
func (r *reader) words() string {
	all := quoted.FindAllString(r.line, -1)
	return strings.Trim(all[len(all)-1], `"`)
}

// eventually calls a tool as the agent until its answer has want, for a change that does not show in the list of tools.
func (r *reader) eventually(agent *simulator.Agent, tool, arguments, want string) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		if result, err := agent.Call(harness.Context(r.t), tool, arguments); !strings.Contains(result.Text, want) {
			return fmt.Errorf("%s answered %q, not %q (%w)", tool, result.Text, want, err)
		}
		return nil
	})
}
