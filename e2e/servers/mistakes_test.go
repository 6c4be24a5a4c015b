package servers

import (
	"strings"
	"testing"

	"queqiao/e2e/harness"
)

func TestAWrongScriptOrProgramIsNamed(t *testing.T) {
	t.Parallel()
	servers, want := object{}, map[string]string{}
	for name, line := range map[string][]string{
		"node-file":     {harness.Node(t), "/no/such/server.js"},
		"node-word":     {harness.Node(t), "my-server"},
		"python-file":   {harness.Python(t), "no_such_server.py"},
		"python-module": {harness.Python(t), "-m", "no_such_module"},
		"program":       {"no-such-program"},
	} {
		servers[name], want[name] = object{"command": line[0], "args": line[1:]}, line[len(line)-1]
	}
	instance, _ := bridge(t, servers)
	for name, missing := range want {
		code := "server_exited"
		if name == "program" {
			code = "command_not_found"
		}
		status := harness.WaitForServer(t, instance.Operator, name, code).GetStatus()
		if said := status.GetCause().GetMessage() + "\n" + status.GetStderrTail(); !strings.Contains(said, missing) || strings.Contains(said, "***") {
			t.Errorf("%s does not name %s: %s", name, missing, said)
		}
	}
}
