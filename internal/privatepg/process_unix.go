//go:build unix

package privatepg

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
)

// An account is who runs PostgreSQL for root, whom it refuses. Nil stands for the current user.
type account syscall.Credential

// accountFor picks the account for dir and hands dir over to it.
func accountFor(dir string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
		return &account{Uid: owner.Uid, Gid: owner.Gid}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		if found, err := user.Lookup(name); err == nil {
			uid, _ := strconv.Atoi(found.Uid)
			gid, _ := strconv.Atoi(found.Gid)
			a := &account{Uid: uint32(uid), Gid: uint32(gid)}
			return a, a.own(dir)
		}
	}
	return nil, errors.New(`PostgreSQL does not run as root, and there is no account "postgres" or "nobody" to run it as`)
}

// own gives path, and all that is under it, to the account.
func (a *account) own(path string) error {
	if a == nil {
		return nil
	}
	return filepath.WalkDir(path, func(path string, _ os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(a.Uid), int(a.Gid))
	})
}

// cameWith reports whether folder exists and belongs to program's owner, to this user or to root.
// The owners may differ, because tar run by root gives files their builder's id, and folders its own.
func cameWith(program, folder string) bool {
	var file, dir syscall.Stat_t
	return syscall.Lstat(program, &file) == nil && syscall.Lstat(folder, &dir) == nil &&
		slices.Contains([]uint32{file.Uid, uint32(os.Geteuid()), 0}, dir.Uid)
}

// legiblePath returns path as it is: only on Windows are there names that PostgreSQL cannot read.
func legiblePath(path string) string { return path }

// explainExit has nothing to add, since the loader itself names a missing library.
func explainExit(err error) error { return err }

// startChild starts cmd as the cluster's account, and reports its end on the channel.
func (c *cluster) startChild(cmd *exec.Cmd) (<-chan error, error) {
	dir, err := os.Open(c.dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", childEnv(), []*os.File{dir}
	// In a group of its own, the database outlasts Ctrl-C until the services have drained.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: (*syscall.Credential)(c.account)}
	stopWithParent(cmd.SysProcAttr)

	started, exited := make(chan error), make(chan error, 1)
	go func() {
		// The parent that stopWithParent watches is this thread, so it must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			exited <- cmd.Wait()
		}
	}()
	return exited, <-started
}

func (c *cluster) launch(args []string) (*process, error) {
	log, err := os.OpenFile(c.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if err := c.account.own(c.logPath()); err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(c.binDir, "postgres"), append([]string{"-D", c.pathForChild(dataDir)}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := c.startChild(cmd)
	if err != nil {
		return nil, fmt.Errorf("run postgres: %w", err)
	}
	p := &process{exited: make(chan struct{}), stop: func() error {
		if err := cmd.Process.Signal(fastShutdown); !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		return nil
	}}
	go func() {
		<-exited
		close(p.exited)
	}()
	return p, nil
}

// fastShutdown makes PostgreSQL end its sessions and write a checkpoint.
const fastShutdown = syscall.SIGINT
