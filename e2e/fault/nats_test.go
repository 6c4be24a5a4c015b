package fault_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"queqiao/e2e/harness"
)

// natsConfigVariable turns the test binary into a NATS server, so that one can be killed outright.
const natsConfigVariable = "FAULT_NATS_CONFIG"

func runNATS(configFile string) {
	node := must(server.NewServer(must(server.ProcessConfigFile(configFile))))
	node.ConfigureLogger()
	node.Start()
	_, _ = io.Copy(io.Discard, os.Stdin) // ends when the test binary does
	os.Exit(0)
}

// natsPassword is every NATS user's.
const natsPassword = "secret"

type natsNode struct {
	*harness.Process
	name, address, cluster string
	memoryStore, dir       string
}

// startNATS starts nodes that enforce the roles' permissions. Their other settings are NATS's defaults.
func startNATS(t testing.TB, count int, memoryStore string) (nodes []*natsNode) {
	var routeAddresses []string
	for range count {
		routeAddresses = append(routeAddresses, harness.FreeAddress(t))
	}
	for i, routeAddress := range routeAddresses {
		node := &natsNode{name: fmt.Sprint("nats-", i), address: harness.FreeAddress(t), memoryStore: memoryStore}
		if count > 1 {
			node.cluster = fmt.Sprintf(`cluster { name: test, listen: %q, routes: ["nats://%s"] }`,
				routeAddress, strings.Join(routeAddresses, `", "nats://`))
		}
		node.startEmpty(t)
		nodes = append(nodes, node)
	}
	return nodes
}

// natsURL returns what a role takes as --nats-url. The user "admin" may do anything.
func natsURL(user string, nodes ...*natsNode) string {
	urls := make([]string, len(nodes))
	for i, node := range nodes {
		urls[i] = "nats://" + user + ":" + natsPassword + "@" + node.address
	}
	return strings.Join(urls, ",")
}

func (n *natsNode) startEmpty(t testing.TB) {
	n.dir = t.TempDir()
	n.start(t)
}

// start keeps the node's disk, which knows of the streams but holds none of their content.
func (n *natsNode) start(t testing.TB) {
	roles := string(must(os.ReadFile(filepath.Join(harness.Root(), "deploy", "nats", "roles.conf"))))
	roles = strings.Replace(roles, "users: [", "users: [\n{ user: admin, password: $NATS_ADMIN_PASSWORD }", 1)
	roles = regexp.MustCompile(`\$NATS_\w+_PASSWORD`).ReplaceAllString(roles, natsPassword)
	file := filepath.Join(n.dir, "nats.conf")
	config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream { store_dir: %q, max_memory_store: %s }\n%s\n%s",
		n.name, n.address, n.dir, n.memoryStore, n.cluster, roles)
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), natsConfigVariable+"="+file)
	must(cmd.StdinPipe())
	n.Process = harness.Start(t, cmd)
	process := n.Process
	t.Cleanup(func() {
		if violation := regexp.MustCompile(`.*Violation.*`).FindString(process.Output()); violation != "" {
			t.Errorf("a role lacks a permission: %s", violation)
		}
	})
	harness.WaitListening(t, n.address)
}

// freeze stops a process until thaw is called, or the test ends.
func freeze(t testing.TB, p *harness.Process) (thaw func()) {
	p.Signal(syscall.SIGSTOP)
	thaw = func() { p.Signal(syscall.SIGCONT) }
	t.Cleanup(thaw)
	return thaw
}
