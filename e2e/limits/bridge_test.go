// Package limits_test tries the limits in docs/limits.md, just under and far over, against the built binary.
// It runs under a cap on its memory, and after each test it must still serve another agent.
package limits_test

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

const (
	kib, mib = 1 << 10, 1 << 20
	// usualGrowth is about twice the most that a test of small limits makes a bridge take.
	usualGrowth = 384 * mib
	// replyGrowth is the same for replies of 32 MiB.
	replyGrowth = 640 * mib
	// uploadGrowth is the same for documents of up to 48 MiB, which are copied as they are decoded.
	uploadGrowth = 1024 * mib
	// endless is where a stream with no end gives up, so that a lost limit fails a test and not the machine.
	endless = 1024 * mib
)

var heavy = flag.Bool("heavy", false, "also try the limits that take minutes or gigabytes to reach")

func onlyIfHeavy(t *testing.T) {
	t.Helper()
	if !*heavy {
		t.Skip("needs -heavy")
	}
}

// A bridge is one `serve` that gives a server's tools to an agent.
type bridge struct {
	*harness.Instance
	xiaozhi *simulator.Server
	agent   *simulator.Agent
	server  *server

	bystander *simulator.Agent
	memory    memoryCap
}

type setup struct {
	// growth is the bytes by which its memory can grow.
	growth int
	// memoryLimit is its GOMEMLIMIT. By default it has none, even in a container, since that shrinks the caps on calls.
	memoryLimit string
	args        []string
}

func startBridge(t *testing.T, growth int) *bridge {
	t.Helper()
	return startBridgeWith(t, setup{growth: growth})
}

func startBridgeWith(t *testing.T, s setup) *bridge {
	t.Helper()
	b := &bridge{xiaozhi: harness.Xiaozhi(t), server: startServer(t)}
	b.agent, b.bystander = b.xiaozhi.NewAgent(simulator.Cloud), b.xiaozhi.NewAgent(simulator.Cloud)
	b.Instance = harness.Serve(t, harness.Options{
		Args: append(s.args, "--allow-range", "127.0.0.1/32"),
		// Each thread's stack counts towards the cap, so their number must not depend on the machine.
		Env:    []string{"GOMAXPROCS=2", "GOMEMLIMIT=" + cmp.Or(s.memoryLimit, "off")},
		Config: config(harness.Object{"url": b.server.url}, []string{b.agent.URL(), b.bystander.URL()}),
	})
	b.memory = capMemory(t, b.Process, s.growth)
	expectServed(t, b.agent)
	return b
}

func (b *bridge) expectUnharmed(t *testing.T) {
	t.Helper()
	expectServed(t, b.agent)
	expectServed(t, b.bystander)
	b.memory.expectKept(t)
}

func expectServed(t *testing.T, agent *simulator.Agent) {
	t.Helper()
	harness.ExpectCall(t, agent, "measure", `{}`, "2 bytes")
}

// flood writes piece until the other side stops reading, which it must.
func flood(t *testing.T, w io.Writer, piece string) {
	block := []byte(strings.Repeat(piece, 1+64*kib/len(piece)))
	for sent := 0; sent < endless; sent += len(block) {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
	t.Errorf("%d MiB of %.20q were read", endless/mib, piece)
}

func filler(size int) string { return strings.Repeat("x", size) }

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// numbered joins count copies of format with commas, each given its number.
func numbered(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
