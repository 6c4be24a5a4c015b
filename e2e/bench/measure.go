package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"
)

const startTimeout = 3 * time.Minute

// A result is one bridge's round on one workload.
type result struct {
	rate        float64 // calls a second
	p50, p99    time.Duration
	cpu, farCPU time.Duration // the bridge's and the far ends', for each call
	memoryKiB   float64
	ready       time.Duration // from start until every endpoint lists its tools
	wrong       int64
	example     string

	// For an idle workload.
	filesKiB, kibPerEndpoint, coreShare, writtenKiBAnHour float64
}

func measure(ctx context.Context, b bridge, work workload, duration time.Duration) (result, error) {
	full, err := runRound(ctx, b, work, duration)
	if err != nil || !work.idle || work.endpoints == 1 {
		return full, err
	}
	few := work
	few.endpoints = 1
	base, err := runRound(ctx, b, few, duration)
	full.kibPerEndpoint = (full.memoryKiB - base.memoryKiB) / float64(work.endpoints-few.endpoints)
	return full, err
}

func runRound(ctx context.Context, b bridge, work workload, duration time.Duration) (result, error) {
	dir, err := os.MkdirTemp("", "queqiao-bench-")
	if err != nil {
		return result{}, err
	}
	defer os.RemoveAll(dir)
	serving, stopEcho := context.WithCancel(context.WithoutCancel(ctx))
	defer stopEcho()
	echoURL, err := startEcho(serving, work)
	if err != nil {
		return result{}, err
	}
	x := newXiaozhi(work)
	peer, env, err := x.listen(dir)
	if err != nil {
		return result{}, err
	}
	defer peer.Config.Close()
	var config string
	var served outlet
	if b.gateway {
		config, served, err = writeGatewayConfig(dir, work, echoURL)
	} else {
		config, err = writeConfig(dir, work, peer.URL, echoURL)
	}
	if err != nil {
		return result{}, err
	}

	if work.idle {
		if err := b.evictProgram(); err != nil {
			return result{}, err
		}
	}
	started := time.Now()
	running, err := b.start(dir, config, env)
	if err != nil {
		return result{}, err
	}
	defer running.stop()
	err = running.await(ctx, func() (err error) {
		if !work.outlet {
			return x.ready()
		}
		if served.token == "" {
			if served, err = queqiaoOutlet(ctx, filepath.Join(dir, "data")); err != nil {
				return err
			}
		}
		return x.connectClients(serving, served)
	})
	if err != nil {
		return result{}, err
	}
	r := result{ready: time.Since(started)}
	if work.idle {
		r.whileIdle(ctx, x, running, duration)
	} else if work.far || work.ownChild {
		if err := r.afterPauses(ctx, x, running, duration); err != nil {
			return r, err
		}
	} else if err := r.underLoad(ctx, x, running, duration); err != nil {
		return r, err
	}
	if r.wrong = x.wrong.Load(); !work.idle {
		r.memoryKiB = running.memoryKiB()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	r.example = x.example
	return r, ctx.Err()
}

func (r *result) underLoad(ctx context.Context, x *xiaozhi, running *runningBridge, duration time.Duration) error {
	x.load(ctx, duration/2) // connections open, and just-in-time compilers warm up
	before, farBefore := running.cpu(), cpuOf(os.Getpid())
	latencies, elapsed := x.load(ctx, duration)
	calls := len(latencies)
	if calls == 0 {
		return fmt.Errorf("no call was answered:\n%s", running.logTail())
	}
	r.rate, r.cpu = float64(calls)/elapsed.Seconds(), (running.cpu()-before)/time.Duration(calls)
	r.farCPU = (cpuOf(os.Getpid()) - farBefore) / time.Duration(calls)
	r.p50, r.p99 = latencies[calls/2], latencies[calls*99/100]
	return nil
}

// listen also returns the environment with which Go and Node.js bridges trust its certificate, which a far server shares.
func (x *xiaozhi) listen(dir string) (*httptest.Server, []string, error) {
	if !x.work.tls && !x.work.far {
		return httptest.NewServer(x), nil, nil
	}
	server := httptest.NewTLSServer(x)
	path := filepath.Join(dir, "ca.pem")
	err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)
	return server, []string{"SSL_CERT_FILE=" + path, "NODE_EXTRA_CA_CERTS=" + path}, err
}

// A configFile is in the form that xiaozhi-client reads.
type configFile struct {
	Endpoints []any                   `json:"mcpEndpoint"`
	Servers   map[string]serverConfig `json:"mcpServers"`
}

type serverConfig struct {
	Type    string            `json:"type"`
	URL     string            `json:"url,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Pin     map[string]string `json:"pin,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

func writeConfig(dir string, work workload, peerURL, echoURL string) (string, error) {
	self, selfErr := os.Executable()
	config := configFile{Servers: map[string]serverConfig{}}
	if work.relay {
		peerURL += "/mcp_endpoint"
	}
	for agent := range work.endpoints {
		var endpoint any = endpointURL(peerURL, agent)
		if work.variable != "" {
			endpoint = map[string]any{"url": endpoint, "vars": map[string]string{"child": fmt.Sprint("child-", agent)}}
		}
		config.Endpoints = append(config.Endpoints, endpoint)
	}
	for i := range work.servers {
		server := serverConfig{Type: work.transport, URL: fmt.Sprintf("%s/%s/%d", echoURL, work.transport, i)}
		if work.transport == "stdio" {
			server = serverConfig{Type: "stdio", Command: self, Args: []string{echoCommand}}
		}
		if work.ownChild {
			server.Args = append(server.Args, "${endpoint.id}")
		}
		switch child := map[string]string{"child": "${endpoint.vars.child}"}; work.variable {
		case "pin":
			server.Pin = child
		case "header":
			server.Headers = child
		}
		config.Servers[fmt.Sprint("server", i)] = server
	}
	path := filepath.Join(dir, "xiaozhi.config.json")
	data, err := json.MarshalIndent(config, "", "  ")
	return path, errors.Join(selfErr, err, os.WriteFile(path, data, 0o600))
}
