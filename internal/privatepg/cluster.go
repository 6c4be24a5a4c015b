package privatepg

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"queqiao/pkg/cause"
)

const (
	dataDir = "data"
	// stagingDir becomes dataDir once initdb has finished, so an interrupted one is redone.
	stagingDir   = "data.new"
	passwordFile = "password"
	logFile      = "postgres.log"
)

// A cluster is a directory of PostgreSQL data, with the programs and account that can run it.
type cluster struct {
	dir      string
	account  *account
	binDir   string
	major    int
	password string
}

// Exists reports whether dir holds a database. A start that failed before making one leaves none.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, dataDir))
	return !errors.Is(err, fs.ErrNotExist)
}

func openCluster(ctx context.Context, cfg Config) (*cluster, error) {
	cfg = cfg.withDefaults()
	dir, err := filepath.Abs(cfg.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	c := &cluster{dir: dir}
	if c.account, err = accountFor(dir); err != nil {
		return nil, err
	}
	version, err := os.ReadFile(filepath.Join(dir, dataDir, "PG_VERSION"))
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return nil, err
	}
	if err := c.findPrograms(ctx, cfg, versions{strings.TrimSpace(string(version)), cfg.OldestMajor}); err != nil {
		return nil, err
	}
	if isNew {
		cfg.Log.Info("creating the database", cause.InChinese("正在创建数据库"), "dir", dir)
		if err := c.initialise(ctx, cfg.Throwaway); err != nil {
			return nil, err
		}
	}
	password, err := os.ReadFile(filepath.Join(dir, passwordFile))
	c.password = string(password)
	return c, err
}

func (c *cluster) initialise(ctx context.Context, throwaway bool) error {
	if err := os.RemoveAll(filepath.Join(c.dir, stagingDir)); err != nil {
		return err
	}
	password := filepath.Join(c.dir, passwordFile)
	if err := os.WriteFile(password, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	if err := c.account.own(password); err != nil {
		return err
	}
	args := []string{
		"--pgdata", c.pathForChild(stagingDir), "--pwfile", c.pathForChild(passwordFile),
		"--username", superuser, "--auth", "scram-sha-256", "--encoding", firstEncoding(c.binDir), "--locale", "C",
	}
	if throwaway {
		args = append(args, "--no-sync")
	}
	if _, err := c.run(ctx, filepath.Join(c.binDir, "initdb"), args...); err != nil {
		return err
	}
	return os.Rename(filepath.Join(c.dir, stagingDir), filepath.Join(c.dir, dataDir))
}

// run runs one of PostgreSQL's programs to its end, and returns what it printed.
func (c *cluster) run(ctx context.Context, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	exited, err := c.startChild(cmd)
	if err == nil {
		err = <-exited
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(program), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

// childEnv keeps our secrets, and settings meant for another PostgreSQL, from the child.
// Its messages stay in English because Start reads them.
func childEnv() []string {
	needed := []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "TZ", "SYSTEMROOT", "COMSPEC", "TEMP"}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(needed, strings.ToUpper(name))
	})
	return append(env, "LC_ALL=C")
}
