// Package demo is both far ends of a call, for someone who has no Xiaozhi token yet:
// two simulated agents, a small MCP server that runs a make-believe home, and one that keeps notes.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"

	"queqiao/pkg/backoff"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

const (
	// firstCallTimeout is reached only when something is broken.
	firstCallTimeout = time.Minute
	// callInterval keeps the console's call list moving without flooding it.
	callInterval = 5 * time.Second
)

// script is what the agent asks for, over and over. One call fails, to show how that looks.
var script = []struct{ tool, arguments string }{
	{"set_light", `{"room":"客厅","brightness":80}`},
	{"get_temperature", `{"room":"卧室"}`},
	{"list_lights", `{}`},
	{"set_light", `{"room":"卧室","brightness":20}`},
	{"get_temperature", `{"room":"车库"}`},
}

// A Demo is the running agents and servers.
type Demo struct {
	xiaozhi       *simulator.Server
	agent, second *simulator.Agent
	servers       *http.Server
	serversURL    string
}

// Start listens on two free loopback ports.
func Start() (*Demo, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	xiaozhi, err := simulator.Start(simulator.Config{})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", newHome())
	mux.Handle("/notes", newNotes())
	d := &Demo{
		xiaozhi: xiaozhi, agent: xiaozhi.NewAgent(simulator.Cloud), second: xiaozhi.NewAgent(simulator.Cloud),
		servers:    &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second},
		serversURL: "http://" + listener.Addr().String(),
	}
	go func() { _ = d.servers.Serve(listener) }() // ends with Close
	return d, nil
}

// Close stops them all.
func (d *Demo) Close() {
	d.xiaozhi.Close()
	_ = d.servers.Close()
}

// Register adds the agents, their group and the servers to the caller's tenant, as entries that can be edited.
func (d *Demo) Register(ctx context.Context, registry grpc.ClientConnInterface) error {
	const group, home, notes = "Family", "Sample home", "Sample notes"
	endpoint := func(name string, agent *simulator.Agent) *v1.Endpoint {
		return &v1.Endpoint{Name: name, Url: agent.URL(), Groups: []string{group}, Options: &v1.EndpointOptions{RecordPayloads: true}}
	}
	all := &v1.Binding{AllTools: true}
	config := &v1.Config{
		Endpoints: []*v1.Endpoint{endpoint("Simulated Xiaozhi", d.agent), endpoint("Second Xiaozhi", d.second)},
		Groups:    []*v1.Group{{Name: group, Bindings: map[string]*v1.Binding{home: all, notes: all}}},
		Servers: []*v1.ConfigServer{
			{Server: &v1.Server{Name: home, Url: d.serversURL + "/mcp"}, Binding: all},
			{Server: &v1.Server{Name: notes, Url: d.serversURL + "/notes", Headers: map[string]string{ownerHeader: "${endpoint.id}"}}, Binding: all},
		},
	}
	report, err := v1.NewConfigServiceClient(registry).ImportConfig(ctx, &v1.ImportConfigRequest{
		Source: &v1.ImportConfigRequest_Config{Config: config},
	})
	for _, entry := range report.GetEntries() {
		if entry.GetCause() != nil {
			return fmt.Errorf("%s: %s", entry.GetName(), entry.GetCause().GetMessage())
		}
	}
	return err
}

// An Exchange is a call that an agent made, and its answer.
type Exchange struct{ Caller, CallerZH, Call, Answer string }

// FirstCalls waits until the agents have their tools. One sets a light and writes a note, which the other cannot read.
func (d *Demo) FirstCalls(ctx context.Context) (made []Exchange, err error) {
	ctx, cancel := context.WithTimeout(ctx, firstCallTimeout)
	defer cancel()
	for _, next := range []struct {
		caller, callerZH string
		agent            *simulator.Agent
		tool, arguments  string
	}{
		{"Xiaozhi", "小智", d.agent, script[0].tool, script[0].arguments},
		{"It then", "接着", d.agent, "write_note", `{"text":"礼物在衣柜里。"}`},
		{"Another", "另一台", d.second, "read_notes", `{}`},
	} {
		if _, err := next.agent.WaitForTool(ctx, next.tool); err != nil {
			return nil, err
		}
		result, err := next.agent.Call(ctx, next.tool, next.arguments)
		if err != nil {
			return nil, err
		} else if result.IsError {
			return nil, errors.New(result.Text)
		}
		made = append(made, Exchange{next.caller, next.callerZH, next.tool + " " + next.arguments, result.Text})
	}
	return made, nil
}

// KeepCalling goes through the script until ctx ends. The console shows the outcomes, which
// depend on what the visitor has changed there.
func (d *Demo) KeepCalling(ctx context.Context) {
	for i := 1; backoff.Sleep(ctx, callInterval); i++ {
		next := script[i%len(script)]
		_, _ = d.agent.Call(ctx, next.tool, next.arguments)
	}
}
