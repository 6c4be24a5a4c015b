// Bench measures Xiaozhi bridges. It plays Xiaozhi and an instant echo server on loopback,
// starts each bridge on a generated config file, checks every reply, and prints a table.
//
//	go run ./e2e/bench [-work http,stdio] [-bridge 'name=command {config}']...
//	go run ./e2e/bench -work outlet [-gateway 'name=command {config}']...
//
// Queqiao and a bare forwarder, the baseline, always run. It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"queqiao/e2e/harness"
)

// The benchmark runs itself under these commands.
const (
	echoCommand    = "echo-stdio"
	forwardCommand = "forward"
	splitCommand   = "split"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[1] == echoCommand:
		err = serveStdio(os.Stdin, os.Stdout)
	case len(os.Args) == 3 && os.Args[1] == echoCommand: // one endpoint's own
		time.Sleep(childStartTime)
		err = serveStdio(os.Stdin, os.Stdout)
	case len(os.Args) == 3 && os.Args[1] == forwardCommand:
		err = forward(ctx, os.Args[2])
	case len(os.Args) == 4 && os.Args[1] == splitCommand:
		err = runSplit(ctx, os.Args[2], os.Args[3])
	default:
		// The load shares its cores with the bridge, so it should spend little on collection.
		debug.SetGCPercent(800)
		err = compare(ctx)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func compare(ctx context.Context) error {
	var others []bridge
	add := func(gateway bool) func(string) error {
		return func(value string) error {
			name, command, ok := strings.Cut(value, "=")
			if !ok {
				return errors.New("want name=command")
			}
			others = append(others, bridge{name: name, command: strings.Fields(command), gateway: gateway})
			return nil
		}
	}
	flag.Func("bridge", "another bridge, as `name=command`; {config} is the config file and {dir} a scratch directory", add(false))
	flag.Func("gateway", "an MCP gateway for the outlet workloads, as `name=command`; {config} is in tbxark/mcp-proxy's form", add(true))
	names := flag.String("work", "http,http-6k,stdio,one-caller", "workloads, from: "+workloadNames())
	duration := flag.Duration("duration", 5*time.Second, "measured time in each round")
	pause := flag.Duration("pause", 8*time.Second, "silence before each call to a far server")
	rounds := flag.Int("rounds", 3, "rounds, in which the bridges take turns; the median counts")
	extra := flag.String("serve-flags", "", "more flags for queqiao serve")
	split := flag.Bool("split", false, "also run Queqiao as one process for each role")
	bytes := flag.Bool("bytes", false, "report the bytes that the model reads of a dozen replies, in place of speed")
	flag.Parse()

	bridges, err := builtInBridges(strings.Fields(*extra), *split)
	if err != nil {
		return err
	}
	if *bytes {
		readings, err := readAll(ctx, bridges[0], others)
		if err == nil {
			reportBytes(os.Stdout, readings)
		}
		return err
	}
	bridges = append(bridges, others...)
	report := &report{out: os.Stdout}
	for name := range strings.SplitSeq(*names, ",") {
		work, err := findWorkload(name)
		if err != nil {
			return err
		}
		work.pause = *pause
		results := make([][]result, len(bridges))
		for range max(*rounds, 1) {
			for i, b := range bridges {
				if !work.suits(b) {
					continue
				}
				measured, err := measure(ctx, b, work, *duration)
				if err != nil {
					return fmt.Errorf("%s on %s: %w", b.name, work.name, err)
				}
				results[i] = append(results[i], measured)
			}
		}
		report.add(work, bridges, results)
	}
	return report.verdict()
}

func builtInBridges(serveFlags []string, split bool) ([]bridge, error) {
	binary, err := harness.BuildBinary()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	bridges := []bridge{
		{name: queqiaoName, command: append([]string{
			binary, "serve", "--config", "{config}", "--data-dir", "{dir}/data",
			"--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0",
		}, serveFlags...)},
		{name: forwarderName, command: []string{self, forwardCommand, "{config}"}},
	}
	if split {
		bridges = append(bridges, bridge{name: "queqiao, split", command: []string{self, splitCommand, binary, "{config}"}})
	}
	return bridges, nil
}
