//go:build !linux

package privatepg

import (
	"path/filepath"
	"syscall"
)

// stopWithParent is only possible on Linux. Elsewhere the next Start stops a leftover server.
func stopWithParent(*syscall.SysProcAttr) {}

// pathForChild names a file in the cluster's directory.
func (c *cluster) pathForChild(name string) string { return filepath.Join(legiblePath(c.dir), name) }
