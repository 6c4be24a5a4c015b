package privatepg

import (
	"path/filepath"
	"syscall"
)

// stopWithParent has the kernel stop the child if this process is killed.
func stopWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = fastShutdown }

// pathForChild names a file in the cluster's directory. Another account cannot enter root's
// home, so it goes through the descriptor that startChild hands it, which skips the folders above.
func (c *cluster) pathForChild(name string) string {
	if c.account != nil {
		return filepath.Join("/proc/self/fd/3", name)
	}
	return filepath.Join(c.dir, name)
}
