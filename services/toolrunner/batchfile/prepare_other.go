//go:build !windows

package batchfile

import "os/exec"

// Prepare does nothing, since only Windows has batch files.
func Prepare(*exec.Cmd) {}
