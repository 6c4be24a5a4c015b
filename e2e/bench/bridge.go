package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"queqiao/e2e/harness"
)

const (
	queqiaoName   = "queqiao"
	forwarderName = "forwarder"
	// clockTick is the unit of CPU time in /proc on every Linux port of Go.
	clockTick = 10 * time.Millisecond
)

// A bridge is a command under test.
type bridge struct {
	name    string
	command []string
	gateway bool // it serves MCP clients, and dials no endpoint
}

// A runningBridge is a bridge's process and its descendants.
type runningBridge struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

func (b bridge) start(dir, config string, env []string) (*runningBridge, error) {
	fill := strings.NewReplacer("{config}", config, "{dir}", dir)
	var words []string
	for _, word := range b.command {
		words = append(words, fill.Replace(word))
	}
	r := &runningBridge{cmd: exec.Command(words[0], words[1:]...), logPath: filepath.Join(dir, "log"), exited: make(chan struct{})}
	log, err := os.Create(r.logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr, r.cmd.Env = dir, log, log, append(os.Environ(), env...)
	if err := r.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = r.cmd.Wait() // a bridge is judged by its replies
		close(r.exited)
	}()
	return r, nil
}

// await returns once ready does.
func (r *runningBridge) await(ctx context.Context, ready func() error) error {
	for end := time.Now().Add(startTimeout); ; {
		err := ready()
		if err == nil {
			return nil
		}
		if time.Now().After(end) {
			return fmt.Errorf("%w:\n%s", err, r.logTail())
		}
		select {
		case <-r.exited:
			return fmt.Errorf("it exited:\n%s", r.logTail())
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (r *runningBridge) stop() {
	_ = r.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	select {
	case <-r.exited:
	case <-time.After(time.Minute):
		_ = r.cmd.Process.Kill()
		<-r.exited
	}
}

func (r *runningBridge) logTail() []byte {
	log, _ := os.ReadFile(r.logPath)
	return log[max(0, len(log)-2000):]
}

// cpu returns the processor time that the bridge's processes have used.
func (r *runningBridge) cpu() (total time.Duration) {
	for _, pid := range harness.Family(r.cmd.Process.Pid) {
		total += cpuOf(pid)
	}
	return total
}

// cpuOf returns the processor time of a process and its ended children.
func cpuOf(pid int) time.Duration {
	var ticks int
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// After the name come the state and ten more fields, then its own and its ended children's times.
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 15 {
		for _, field := range fields[11:15] {
			n, _ := strconv.Atoi(field)
			ticks += n
		}
	}
	return time.Duration(ticks) * clockTick
}

// memoryKiB returns the processes' proportional set size, which counts shared pages once.
func (r *runningBridge) memoryKiB() float64 { return r.sum("smaps_rollup", "Pss") }

// writtenBytes returns what the processes, and their ended children, have given the disk to write.
func (r *runningBridge) writtenBytes() float64 { return r.sum("io", "write_bytes") }

// sum adds up one figure from a file that /proc has for each process.
func (r *runningBridge) sum(file, figure string) float64 {
	var total float64
	for _, pid := range harness.Family(r.cmd.Process.Pid) {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		_, line, _ := strings.Cut(string(text), "\n"+figure+":")
		var size float64
		if _, err := fmt.Sscan(line, &size); err == nil {
			total += size
		}
	}
	return total
}

func freeAddress() (string, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return probe.Addr().String(), probe.Close()
}
