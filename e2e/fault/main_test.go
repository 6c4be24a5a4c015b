// Package fault_test breaks a cluster of real processes under load. After every fault it checks
// that no tool ran twice, no reply went astray, each request on a surviving socket got one reply,
// and no acknowledged configuration was lost.
//
// TestFault is the short form. BenchmarkFault runs the same faults at full size and reports the times:
//
//	go test ./e2e/fault -run '^$' -bench Fault -benchtime 1x -timeout 30m
//
// BenchmarkMixed draws faults at random, several at a time.
package fault_test

import (
	"os"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if config := os.Getenv(natsConfigVariable); config != "" {
		runNATS(config)
	}
	if os.Getenv(childVariable) != "" {
		runChild()
	}
	os.Exit(m.Run())
}

// A size is how hard a fault is tried.
type size struct {
	endpoints      int
	callsPerSecond int
	// confirmationsPerSecond is for the faults that reach the bucket of tickets.
	confirmationsPerSecond int
	editEvery              time.Duration
	// slack is added to a promised time, for a machine that runs other tests too.
	slack time.Duration
	// outage is how long PostgreSQL or the registry stays down.
	outage time.Duration
	// relayStall is how long a relay waits for a socket that does not answer its close.
	relayStall time.Duration
	// sample is how many calls a percentile is taken from.
	sample int
	// hangPastDeadline keeps a hung server's calls waiting until each has been answered with a ticket.
	hangPastDeadline bool
}

var (
	short = size{
		endpoints: 40, callsPerSecond: 100, confirmationsPerSecond: 20, editEvery: 50 * time.Millisecond,
		slack: 30 * time.Second, outage: time.Second, relayStall: 100 * time.Millisecond, sample: 50,
	}
	full = size{
		endpoints: 10_000, callsPerSecond: 300, confirmationsPerSecond: 20, editEvery: 50 * time.Millisecond,
		outage: time.Minute, relayStall: 20 * time.Second, sample: 6000, hangPastDeadline: true,
	}
)

var faults = []struct {
	name string
	run  func(testing.TB, size)
}{
	{"NATSNodeKilledAndAnotherRestarted", natsNodeKilledAndAnotherRestarted},
	{"NATSNodeSilent", natsNodeSilent},
	{"NATSNodeKilled", natsNodeKilled},
	{"NATSTooSmall", natsTooSmall},
	{"GatewayFrozen", gatewayFrozen},
	{"LoneGatewayFrozen", loneGatewayFrozen},
	{"ToolsChange", toolsChange},
	{"GatewayCutFromNATS", gatewayCutFromNATS},
	{"GatewayKilled", gatewayKilled},
	{"RollingRestart", rollingRestart},
	{"ToolrunnerKilled", toolrunnerKilled},
	{"PostgreSQLDown", postgresDown},
	{"PostgreSQLFrozen", postgresFrozen},
	{"PostgreSQLRestartedUnderServe", postgresRestartedUnderServe},
	{"TenantFloodsDatabase", tenantFloodsDatabase},
	{"SecretsDamaged", secretsDamaged},
	{"RegistryDown", registryDown},
	{"NATSRestartedEmpty", natsRestartedEmpty},
	{"ServerHangs", serverHangs},
	{"IdleServersStop", idleServersStop},
}

func TestFault(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			fault.run(t, short)
		})
	}
}

func BenchmarkFault(b *testing.B) {
	for _, fault := range faults {
		b.Run(fault.name, func(b *testing.B) {
			fault.run(b, full)
			b.ReportMetric(0, "ns/op") // which would be mostly set-up
		})
	}
}

// report records a figure. Only the benchmark's mean anything.
func report(t testing.TB, figure float64, unit string) {
	t.Helper()
	if b, ok := t.(*testing.B); ok {
		b.ReportMetric(figure, unit)
	} else {
		t.Logf("%.3g %s", figure, unit)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
