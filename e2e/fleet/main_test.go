// Package fleet_test runs a large fleet on a split cluster: many endpoints in one group, each with its own
// variable, under a steady rate of calls whose every reply is checked. It reads Linux's /proc.
//
// TestFleet is the tiny form. BenchmarkFleet prints each figure as it is measured:
//
//	go test ./e2e/fleet -run '^$' -bench Fleet -benchtime 1x -timeout 30m -endpoints 100000
package fleet_test

import (
	"flag"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"queqiao/e2e/harness"
	"queqiao/internal/embednats"
)

var (
	endpointsFlag = flag.Int("endpoints", 10_000, "how many endpoints BenchmarkFleet has; each calls once a minute")
	gatewaysFlag  = flag.Int("gateways", 8, "how many gateways it has; all but one must be able to hold every socket")
	stepsFlag     = flag.String("steps", allSteps, "what it does after the cold start, in order")
	patienceFlag  = flag.Duration("patience", 15*time.Minute, "the longest wait for the whole fleet; redials for new tools give way to calls, and can take minutes")
	profilesFlag  = flag.String("profiles", "", "a `folder` for profiles of a gateway and the registry")
)

const allSteps = "calls,pages,kill,edit,restart"

var steps = map[string]func(*fleet){
	"calls": (*fleet).measureCalls, "pages": (*fleet).timePages, "kill": (*fleet).killGateway,
	"edit": (*fleet).editGroup, "restart": (*fleet).restartInTurn,
}

// A size is how large a run is.
type size struct {
	endpoints, gateways, simulators int
	callsPerSecond                  float64
	// callsFor is how long calls are measured, and repeats how often each page is.
	callsFor time.Duration
	repeats  int
}

func TestFleet(t *testing.T) {
	run(t, size{endpoints: 60, gateways: 2, simulators: 2, callsPerSecond: 50, callsFor: 300 * time.Millisecond, repeats: 1}, allSteps)
}

func BenchmarkFleet(b *testing.B) {
	run(b, size{
		endpoints: *endpointsFlag, gateways: *gatewaysFlag, simulators: max(2, (*endpointsFlag-1)/agentsPerSimulator+1),
		callsPerSecond: float64(*endpointsFlag) * 0.017, callsFor: 20 * time.Second, repeats: 3,
	}, *stepsFlag)
	b.ReportMetric(0, "ns/op")
}

func run(t testing.TB, s size, stepList string) {
	names := strings.Split(stepList, ",")
	for _, name := range names {
		if steps[name] == nil {
			t.Fatalf("there is no step %q; choose from %v", name, slices.Sorted(maps.Keys(steps)))
		}
	}
	if s.gateways < 2 || s.endpoints < s.simulators {
		t.Fatal("a fleet needs two gateways and two endpoints")
	}
	f := newFleet(t, s)
	f.startCold()
	for _, name := range names {
		steps[name](f)
	}
}

// partVariable turns the test binary into NATS or a simulator, which listens at its first argument.
const partVariable = "FLEET_PART"

const natsPassword = "secret"

func TestMain(m *testing.M) {
	switch os.Getenv(partVariable) {
	case "nats":
		must(embednats.Start(embednats.Config{Listen: os.Args[1], StoreDir: os.Args[2], Password: natsPassword}))
	case "simulator":
		serveAgents(os.Args[1])
	default:
		os.Exit(m.Run())
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // ends when the test binary does
}

func startPart(t testing.TB, part string, args ...string) (process *harness.Process, address string) {
	address = harness.FreeAddress(t)
	cmd := exec.Command(must(os.Executable()), append([]string{address}, args...)...)
	cmd.Env = append(os.Environ(), partVariable+"="+part)
	must(cmd.StdinPipe())
	process = harness.Start(t, cmd)
	harness.WaitListening(t, address)
	return process, address
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
