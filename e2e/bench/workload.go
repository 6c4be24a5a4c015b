package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A workload is one row of the table. Zero values mean the usual setting.
type workload struct {
	name      string
	transport string // "http", "sse", "stdio" or "openapi"
	endpoints int
	callers   int
	servers   int
	tools     int // for each server
	bytes     int // of the arguments, which the result repeats
	chinese   bool
	variable  string // where each endpoint's own variable goes: "pin" or "header"
	tls       bool
	delay     time.Duration // in the tool
	list      bool          // fetch the tool list instead of calling
	idle      bool          // measure what it takes to do nothing
	outlet    bool          // the callers are MCP clients

	// These make single calls, after a pause.
	far      bool // to an HTTPS server that is farRoundTrip away
	ownChild bool // to a child that is the endpoint's own
	relay    bool // from a peer that signals conversations
	pause    time.Duration
}

var workloads = []workload{
	{name: "http"},
	{name: "http-6k", bytes: 6000},
	{name: "http-60k", bytes: 60000},
	{name: "chinese-6k", bytes: 6000, chinese: true},
	{name: "stdio", transport: "stdio"},
	{name: "stdio-6k", transport: "stdio", bytes: 6000},
	{name: "sse", transport: "sse"},
	{name: "openapi", transport: "openapi"},
	{name: "variable-pin", variable: "pin"},
	{name: "variable-header", variable: "header"},
	{name: "one-caller", callers: 1},
	{name: "callers-5000", callers: 5000},
	{name: "wss", tls: true},
	{name: "list-500", tools: 500, list: true},
	{name: "servers-100", servers: 100, endpoints: 10},
	{name: "servers-1000", servers: 1000, endpoints: 10},
	{name: "slow-500", callers: 500, delay: time.Second},
	{name: "slow-5000", callers: 5000, delay: time.Second},
	{name: "endpoints-1000", endpoints: 1000},
	{name: "endpoints-10000", endpoints: 10000},
	{name: "far", far: true, endpoints: 1, callers: 1},
	{name: "far-openapi", far: true, transport: "openapi", endpoints: 1, callers: 1},
	{name: "own-child", ownChild: true, transport: "stdio", endpoints: 1, callers: 1},
	{name: "own-child-relay", ownChild: true, relay: true, transport: "stdio", endpoints: 1, callers: 1},
	{name: "outlet", outlet: true, endpoints: 1},
	{name: "outlet-stdio", outlet: true, transport: "stdio", endpoints: 1},
	{name: "idle-one", endpoints: 1, idle: true},
	{name: "idle", endpoints: 5000, idle: true},
	{name: "idle-variable", endpoints: 5000, idle: true, variable: "pin"},
	{name: "idle-wss", endpoints: 5000, idle: true, tls: true, bytes: 6000},
}

func workloadNames() string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return strings.Join(names, ", ")
}

func findWorkload(name string) (workload, error) {
	for _, w := range workloads {
		if w.name == name {
			w.transport = cmp.Or(w.transport, "http")
			w.endpoints, w.callers, w.bytes = cmp.Or(w.endpoints, 100), cmp.Or(w.callers, 64), cmp.Or(w.bytes, 64)
			w.servers, w.tools = cmp.Or(w.servers, 1), cmp.Or(w.tools, 1)
			return w, nil
		}
	}
	return workload{}, fmt.Errorf("no workload is named %q; choose from %s", name, workloadNames())
}

func (w workload) suits(b bridge) bool {
	switch {
	case b.gateway:
		return w.outlet
	case w.outlet, w.transport == "openapi", w.variable != "", w.ownChild:
		return b.name == queqiaoName
	case w.transport == "sse", w.far:
		return b.name != forwarderName
	}
	return true
}

// padding fills the argument's text after its serial number, so that {"text":"…"} has w.bytes bytes.
func (w workload) padding() string {
	unit := "abcdefghij"
	if w.chinese {
		unit = "鹊桥连接小智"
	}
	size := w.bytes - len(`{"text":""}`) - serialDigits
	return strings.ToValidUTF8(strings.Repeat(unit, size/len(unit)+1)[:size], "")
}
