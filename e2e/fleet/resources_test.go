package fleet_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"queqiao/e2e/harness"
	"queqiao/pkg/backoff"
)

// minFreeKiB is the memory that a benchmark leaves to the rest of the machine.
const minFreeKiB = 4 << 20

// The parts of the cluster, in the order in which they are shown.
var (
	roleNames  = []string{"gateway", "toolrunner", "registry", "api"}
	otherNames = []string{"nats", "postgres", "simulator"}
)

// amounts holds a figure for each kind of process.
type amounts map[string]float64

func (a amounts) minus(other amounts) amounts {
	for name := range a {
		a[name] -= other[name]
	}
	return a
}

func (a amounts) times(factor float64) amounts {
	for name := range a {
		a[name] *= factor
	}
	return a
}

func (a amounts) format(decimals int) string {
	list := func(names []string) (text string, total float64) {
		var items []string
		for _, name := range names {
			items, total = append(items, fmt.Sprintf("%s %.*f", name, decimals, a[name])), total+a[name]
		}
		return strings.Join(items, ", "), total
	}
	roles, total := list(roleNames)
	others, _ := list(otherNames)
	return fmt.Sprintf("roles %.*f (%s), %s", decimals, total, roles, others)
}

// measure sums a figure over the running processes of each kind.
func (f *fleet) measure(ofFamily func(pid int) float64) amounts {
	sums := amounts{}
	for name, roles := range f.roles {
		for _, r := range roles {
			sums[name] += ofFamily(r.Pid())
		}
	}
	for name, processes := range f.others {
		for _, process := range processes {
			sums[name] += ofFamily(process.Pid())
		}
	}
	for _, pid := range harness.Family(os.Getpid()) { // a parent comes before its children
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) == "postgres\n" {
			sums["postgres"] = ofFamily(pid)
			break
		}
	}
	return sums
}

func (f *fleet) processorTimes() amounts {
	return f.measure(func(pid int) float64 { return harness.ProcessorTime(pid).Seconds() })
}

func (f *fleet) memoryMiB() amounts { return f.measure(harness.MemoryKiB).times(1.0 / 1024) }

// guardMemory fails a benchmark, and kills what it has started, when the machine runs short of memory.
func (f *fleet) guardMemory() {
	if _, isBenchmark := f.TB.(*testing.B); !isBenchmark {
		return
	}
	var guarding sync.WaitGroup
	f.Cleanup(guarding.Wait)
	guarding.Go(func() {
		for backoff.Sleep(f.Context(), 200*time.Millisecond) {
			_, line, _ := bytes.Cut(must(os.ReadFile("/proc/meminfo")), []byte("MemAvailable:"))
			var freeKiB int
			if must(fmt.Sscan(string(line), &freeKiB)); freeKiB >= minFreeKiB {
				continue
			}
			f.aborted.Store(true)
			f.Errorf("only %d MiB of memory is free", freeKiB>>10)
			for _, pid := range harness.Family(os.Getpid())[1:] {
				// PostgreSQL, and the shell that clears it away, end with the test binary.
				if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) != "postgres\n" && string(name) != "sh\n" {
					_ = must(os.FindProcess(pid)).Kill()
				}
			}
			return
		}
	})
}

// profile has the processor time of a gateway and the registry profiled from now on.
func (f *fleet) profile(step string, length time.Duration) {
	f.saveProfiles(step, fmt.Sprintf("profile?seconds=%.0f", length.Seconds()))
}

// saveProfiles does not wait for them. One of a process that ends meanwhile is left out.
func (f *fleet) saveProfiles(name, path string) {
	if *profilesFlag == "" {
		return
	}
	for _, kind := range []string{"gateway", "registry"} {
		newest := f.roles[kind][len(f.roles[kind])-1]
		harness.WaitListening(f, newest.debugAddress)
		go func() {
			var profile bytes.Buffer
			err := get(http.DefaultClient, "http://"+newest.debugAddress+"/debug/pprof/"+path, &profile)
			if err == nil {
				err = os.WriteFile(filepath.Join(*profilesFlag, kind+"-"+name+".pprof"), profile.Bytes(), 0o644)
			}
			if err != nil {
				fmt.Printf("no %s profile of the %s: %v\n", name, kind, err)
			}
		}()
	}
}
