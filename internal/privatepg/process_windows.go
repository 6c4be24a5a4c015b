package privatepg

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// An account is always the current user: pg_ctl and initdb drop an administrator's rights themselves.
type account struct{}

func accountFor(string) (*account, error) { return nil, nil }

func (*account) own(string) error { return nil }

func (*account) cacheDir() (string, error) { return userCacheDir() }

// startChild starts cmd, and reports its end on the channel.
func (c *cluster) startChild(cmd *exec.Cmd) (<-chan error, error) {
	cmd.Env = childEnv()
	// In a group of its own, the database outlasts Ctrl-C until the services have drained.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	stopWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return exited, nil
}

// launch goes through pg_ctl, because postgres.exe itself refuses an administrator.
// The output is not piped: the server would inherit the pipe and hold it open.
func (c *cluster) launch(args []string) (*process, error) {
	_ = os.Remove(c.logPath())
	exited, err := c.startChild(exec.Command(filepath.Join(c.binDir, "pg_ctl"), "start", "--wait",
		"--pgdata", c.pathForChild(dataDir), "--log", c.logPath(), "--options", strings.Join(args, " ")))
	if err == nil {
		err = <-exited
	}
	if err != nil {
		return nil, fmt.Errorf("pg_ctl: %w: %s", err, tail(c.logPath()))
	}
	p := &process{exited: make(chan struct{})}
	p.stop = sync.OnceValue(func() error {
		defer close(p.exited)
		return c.stopByPIDFile(context.Background())
	})
	return p, nil
}
