package configfile_test

import (
	"strings"
	"testing"
)

func TestTheFileLeavesAnEndpointsVariablesForLater(t *testing.T) {
	variables := []string{"KEY", "k", "LOOKALIKE", "${endpoint.name}"}
	for entry, want := range map[string]string{
		`{"url": "https://a.test/${KEY}/${endpoint.vars.room}", "headers": {"X-A": "${LOOKALIKE}", "X-B": "$${endpoint.id} $${KEY}"},
			"auth": {"type": "bearer", "token": "${endpoint.secrets.token}"}, "pin": {"serial": "${call.serialNumber}", "n": 1}}`: `
			kind: SERVER_KIND_HTTP url: "https://a.test/k/${endpoint.vars.room}" auth {bearer {token: "${endpoint.secrets.token}"}}
			headers {key: "X-A" value: "$${endpoint.name}"} headers {key: "X-B" value: "$${endpoint.id} ${KEY}"}
			pin {key: "serial" value: '"${call.serialNumber}"'} pin {key: "n" value: "1"}`,
		`{"command": "notes", "args": ["${FILE}"], "env": {"FILE": "${endpoint.dir}/notes"}, "cwd": "${endpoint.dir}"}`: `
			kind: SERVER_KIND_STDIO
			stdio {command: "notes" args: "${endpoint.dir}/notes" env {key: "FILE" value: "${endpoint.dir}/notes"} cwd: "${endpoint.dir}"}`,
	} {
		got := readServer(t, entry, variables...)
		same(t, entry, got.GetServer(), `name: "s" `+want)
		same(t, entry, got.GetBinding(), `all_tools: true`)
	}
}

func TestAnEndpointHasValuesAndPinsWholeBindings(t *testing.T) {
	config := read(t, `{"mcpServers": {"s": {"url": "https://a.test"}}, "endpoints": {"bear": {
		"outletOnly": true, "vars": {"child": 17}, "secrets": {"token": "${KEY}"}, "servers": {"s": {"pin": {"id": "${endpoint.vars.child}"}}}}}}`, "KEY", "k")
	same(t, "endpoint", config.GetEndpoints()[0], `name: "bear" options {} vars {key: "child" value: "17"} secrets {key: "token" value: "k"}`)
	same(t, "binding", config.GetServers()[0].GetEndpointBindings()["bear"], `all_tools: true pin {key: "id" value: '"${endpoint.vars.child}"'}`)
}

func TestAMistakenVariableSkipsItsServer(t *testing.T) {
	for entry, want := range map[string]string{
		`{"url": "https://${endpoint.name}.test"}`:                 "never chooses a scheme, host or port",
		`{"command": "a", "pin": {"id": "${endpoint.var.child}"}}`: "${endpoint.var.child} is not a variable",
		`{"command": "a", "args": ["${PRICE}${endpoint.name}"]}`:   "ends in $",
	} {
		skipped := read(t, `{"mcpServers": {"s": `+entry+`}}`, "PRICE", "5$").GetSkipped()
		if len(skipped) != 1 || !strings.Contains(skipped[0].GetCause().GetMessage(), want) {
			t.Errorf("%s gave %v, want %q", entry, skipped, want)
		}
	}
}
