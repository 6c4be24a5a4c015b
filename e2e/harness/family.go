package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of CPU time in /proc on every Linux port of Go.
const clockTick = 10 * time.Millisecond

// Family returns a process and its descendants, on Linux. One that ends meanwhile is passed over.
func Family(pid int) []int {
	pids := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if childPid, err := strconv.Atoi(child); err == nil {
				pids = append(pids, Family(childPid)...)
			}
		}
	}
	return pids
}

// ProcessorTime returns what a process's family has used.
func ProcessorTime(pid int) time.Duration {
	var ticks int
	for _, pid := range Family(pid) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		// After the name come the state and ten more fields, then its own and its ended children's times.
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 15 {
			for _, field := range fields[11:15] {
				n, _ := strconv.Atoi(field)
				ticks += n
			}
		}
	}
	return time.Duration(ticks) * clockTick
}

// MemoryKiB returns the proportional set size of a process's family, which counts shared pages once.
func MemoryKiB(pid int) float64 {
	var total float64
	for _, pid := range Family(pid) {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		_, line, _ := strings.Cut(string(rollup), "\nPss:")
		var size float64
		if _, err := fmt.Sscan(line, &size); err == nil {
			total += size
		}
	}
	return total
}
