package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"queqiao/pkg/xiaozhi/simulator"
)

const (
	// agentsPerSimulator keeps a process well under 20,000 descriptors.
	agentsPerSimulator = 17_000
	// agentsPerPort keeps the sockets to one address far below the number of ephemeral ports, near which dialling slows.
	agentsPerPort = 2500
	// agentPatience is when a self-hosted Xiaozhi gives up on a call.
	agentPatience = 30 * time.Second
)

// Agents is one simulator process's share of the cloud's agents. The run drives it by net/rpc.
type Agents struct {
	share  Share
	agents []*simulator.Agent

	mu     sync.Mutex
	period *period
}

// A Share is a range of agents, numbered across the fleet.
type Share struct{ First, Count int }

// A Tally is how the calls of a period went.
type Tally struct {
	Latencies []time.Duration // of those with the right reply
	Failures  []Failure
}

// A Failure is a call without the right reply.
type Failure struct {
	Call, Answer string
	// Closing means that the socket closed before any reply, or said that it was about to.
	Closing bool
}

type period struct {
	Tally
	running sync.WaitGroup
	begun   chan struct{} // closed at its first call
	begin   func()
}

func newPeriod() *period {
	begun := make(chan struct{})
	return &period{begun: begun, begin: sync.OnceFunc(func() { close(begun) })}
}

func serveAgents(address string) {
	debug.SetGCPercent(400) // the cores are shared with the cluster
	if err := rpc.Register(&Agents{period: newPeriod()}); err != nil {
		panic(err)
	}
	go rpc.Accept(must(net.Listen("tcp", address)))
}

// childOf is the value of an agent's variable.
func childOf(agent int) string { return fmt.Sprint("child-", agent) }

// Create makes the agents.
func (a *Agents) Create(share Share, urls *[]string) (err error) {
	a.share = share
	var server *simulator.Server
	for i := range share.Count {
		if i%agentsPerPort == 0 {
			if server, err = simulator.Start(simulator.Config{AgentsBefore: share.First + i}); err != nil {
				return err
			}
		}
		a.agents = append(a.agents, server.NewAgent(simulator.Cloud))
		*urls = append(*urls, a.agents[i].URL())
	}
	return nil
}

// A Wait is for each agent to have had a socket that lists Tool.
type Wait struct {
	Tool     string
	Patience time.Duration
}

// Awaited is how a Wait ended.
type Awaited struct {
	Stats   simulator.Stats
	Lacking int // the agents that did not list the tool in time
}

// Await returns once the wait is over.
func (a *Agents) Await(wait Wait, total *Awaited) error {
	ctx, cancel := context.WithTimeout(context.Background(), wait.Patience)
	defer cancel()
	for _, agent := range a.agents {
		if _, err := agent.WaitForTool(ctx, wait.Tool); errors.Is(err, context.DeadlineExceeded) {
			total.Lacking++
		} else if err != nil {
			return err
		}
		total.Stats.Add(agent.Stats())
	}
	return nil
}

// StartCalls has the agents call in turn at a steady rate, whether or not earlier calls have ended.
func (a *Agents) StartCalls(perSecond float64, _ *bool) error {
	go func() {
		start, gap := time.Now(), time.Duration(float64(time.Second)/perSecond)
		for n := 0; ; n++ {
			time.Sleep(time.Until(start.Add(time.Duration(n) * gap)))
			a.mu.Lock()
			p := a.period
			p.running.Go(func() { a.call(p, n) })
			p.begin()
			a.mu.Unlock()
		}
	}()
	return nil
}

// call times a call from the agent's wish, so any wait for a socket counts.
func (a *Agents) call(p *period, n int) {
	ctx, cancel := context.WithTimeout(context.Background(), agentPatience)
	defer cancel()
	i, name := n%len(a.agents), fmt.Sprint(a.share.First, "-", n)
	start := time.Now()
	result, err := a.agents[i].Call(ctx, calledTool, `{"call":"`+name+`"}`)
	took := time.Since(start)

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err != nil:
		p.Failures = append(p.Failures, Failure{Call: name, Answer: err.Error(), Closing: errors.Is(err, simulator.ErrClosed)})
	case result.Text != answer(name, childOf(a.share.First+i)):
		p.Failures = append(p.Failures, Failure{Call: name, Answer: result.Text, Closing: strings.Contains(result.Text, "being renewed")})
	default:
		p.Latencies = append(p.Latencies, took)
	}
}

// Tally starts a new period, and returns the last once its calls have ended. It has at least one.
func (a *Agents) Tally(_ bool, tally *Tally) error {
	a.mu.Lock()
	ended := a.period
	a.mu.Unlock()
	<-ended.begun
	a.mu.Lock()
	a.period = newPeriod()
	a.mu.Unlock()
	ended.running.Wait()
	*tally = ended.Tally
	return nil
}
