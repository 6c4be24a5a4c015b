package privatepg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"queqiao/pkg/cause"
)

// An account is always the current user: pg_ctl and initdb drop an administrator's rights themselves.
type account struct{}

func accountFor(string) (*account, error) { return nil, nil }

func (*account) own(string) error { return nil }

// cameWith only asks that folder exists: Windows itself trusts what lies beside a program.
func cameWith(_, folder string) bool { return exists(folder) }

// legiblePath returns a name of an existing path that PostgreSQL can read. It takes its arguments in
// the system's code page, which may lack a user name's characters. Short names never do.
func legiblePath(path string) string {
	long, err := syscall.UTF16PtrFromString(path)
	if err != nil || isASCII(path) {
		return path
	}
	short := make([]uint16, syscall.MAX_LONG_PATH)
	if _, err := syscall.GetShortPathName(long, &short[0], uint32(len(short))); err != nil {
		return path
	}
	return syscall.UTF16ToString(short)
}

// explainExit names what is missing when a program ends without a word, for want of a DLL.
func explainExit(err error) error {
	const dllNotFound = 0xC0000135
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && uint32(exit.ExitCode()) == dllNotFound {
		return fmt.Errorf(cause.Translate("PostgreSQL needs Microsoft's C++ runtime, which `%s` installs", "PostgreSQL 需要微软的 C++ 运行库，可用 `%s` 安装"),
			"winget install --exact --id Microsoft.VCRedist.2015+.x64")
	}
	return err
}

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
		"--pgdata", c.pathForChild(dataDir), "--log", c.pathForChild(logFile), "--options", strings.Join(args, " ")))
	if err == nil {
		err = <-exited
	}
	if err != nil {
		return nil, fmt.Errorf("pg_ctl: %w: %s", err, tail(c.logPath()))
	}
	// The server is not our child, but Windows lets a process wait for any other.
	running, err := c.readPIDFile()
	var server *os.Process
	if err == nil {
		server, err = os.FindProcess(running.pid)
	}
	if err != nil {
		_ = c.stopByPIDFile(context.Background())
		return nil, fmt.Errorf("watch postgres: %w: %s", err, tail(c.logPath()))
	}
	p := &process{exited: make(chan struct{})}
	p.stop = sync.OnceValue(func() error {
		select {
		case <-p.exited:
			return nil
		default:
			return c.stopByPIDFile(context.Background())
		}
	})
	go func() {
		_, _ = server.Wait()
		close(p.exited)
	}()
	return p, nil
}
