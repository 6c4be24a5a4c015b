package privatepg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	// oldestMajor is the oldest release that the registry's SQL is tested on.
	oldestMajor = 15
	// downloadTimeout lets some tens of megabytes arrive over a slow line.
	downloadTimeout = 30 * time.Minute
)

// builds are the checksummed downloads, by the major version of the data. A new database has none.
var builds = map[string]embedded.PostgresVersion{
	"": embedded.V18, "18": embedded.V18, "17": embedded.V17, "16": embedded.V16, "15": embedded.V15,
}

// packagedDirs are where packages put PostgreSQL without adding it to PATH.
var packagedDirs = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*",
	"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
	`C:\Program Files\PostgreSQL\*\bin`,
}

var majorInVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Major returns the major version in what one of PostgreSQL's programs prints for --version, or 0.
func Major(version string) (major int) {
	if match := majorInVersion.FindStringSubmatch(version); match != nil {
		major, _ = strconv.Atoi(match[1])
	}
	return major
}

// findPrograms returns a folder of programs that can open data of the given major version.
// An empty major stands for a new database.
func (c *cluster) findPrograms(ctx context.Context, cfg Config, major string) (string, error) {
	if cfg.BinDir != "" {
		dir, err := filepath.Abs(cfg.BinDir)
		if err != nil {
			return "", err
		}
		return dir, c.checkPrograms(ctx, dir, major, cfg.OldestMajor)
	}
	for dir := range installedDirs(ctx) {
		if c.checkPrograms(ctx, dir, major, cfg.OldestMajor) == nil {
			return dir, nil
		}
	}
	dir, err := c.download(ctx, cfg, major)
	if err == nil {
		err = c.checkPrograms(ctx, dir, major, cfg.OldestMajor)
	}
	if err != nil {
		wanted := fmt.Sprintf("PostgreSQL %d or later", cfg.OldestMajor)
		if major != "" {
			wanted = fmt.Sprintf("PostgreSQL %s, which made the data in %s,", major, c.dir)
		}
		return "", fmt.Errorf("%s is not installed, and a download did not work (%w); install it, or use another database by URL", wanted, err)
	}
	return dir, nil
}

// checkPrograms runs the server as its account, which also shows that the account can reach it.
func (c *cluster) checkPrograms(ctx context.Context, dir, major string, oldest int) error {
	for _, program := range []string{"initdb", "pg_ctl"} {
		if _, err := exec.LookPath(filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	version, err := c.run(ctx, filepath.Join(dir, "postgres"), "--version")
	if err != nil {
		return err
	}
	found := Major(version)
	if found == 0 {
		return fmt.Errorf("%s does not hold PostgreSQL", dir)
	}
	if major != "" && strconv.Itoa(found) != major {
		return fmt.Errorf("the data in %s is from PostgreSQL %s, but %s holds PostgreSQL %d; run with PostgreSQL %[2]s, or back up with it and restore into a new data directory", c.dir, major, dir, found)
	}
	if major == "" && found < oldest {
		return fmt.Errorf("%s holds PostgreSQL %d, but %d or later is needed", dir, found, oldest)
	}
	return nil
}

func installedDirs(ctx context.Context) iter.Seq[string] {
	return func(yield func(string) bool) {
		if path, err := exec.LookPath("postgres"); err == nil {
			if path, err = filepath.EvalSymlinks(path); err == nil && !yield(filepath.Dir(path)) {
				return
			}
		}
		if dir, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil && !yield(strings.TrimSpace(string(dir))) {
			return
		}
		for _, pattern := range packagedDirs {
			dirs, _ := filepath.Glob(pattern)
			for _, dir := range slices.Backward(dirs) { // newest first
				if !yield(dir) {
					return
				}
			}
		}
	}
}

func (c *cluster) download(ctx context.Context, cfg Config, major string) (string, error) {
	if needed := cmp.Or(major, strconv.Itoa(cfg.OldestMajor)); builds[needed] == "" {
		return "", fmt.Errorf("there is no build of version %s", needed)
	}
	build := builds[major]
	cache, err := c.account.cacheDir()
	if err != nil {
		return "", err
	}
	provider := embedded.DownloadProvider{
		CacheDir: cache, BaseURL: cfg.Mirror, Client: &http.Client{Timeout: downloadTimeout}, Offline: true,
	}
	request := embedded.BinaryRequest{Version: build, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH}
	installed, err := provider.Acquire(ctx, request)
	if err != nil {
		cfg.Log.Info("downloading PostgreSQL, once", "version", build, "to", cache)
		provider.Offline = false
		if installed, err = provider.Acquire(ctx, request); err != nil {
			return "", err
		}
	}
	// The lease only guards against pruning, which nothing does to this cache.
	defer func() { _ = installed.Release() }()
	if c.account != nil {
		err = errors.Join(os.Chmod(cache, 0o755), makeReadable(filepath.Dir(installed.Dir)))
	}
	return filepath.Join(installed.Dir, "bin"), err
}

// makeReadable lets another account run what root downloaded, whatever root's umask.
// The files stay root's, because root runs some of them too.
func makeReadable(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		ownerReadAndRun := info.Mode() & 0o500
		return os.Chmod(path, info.Mode()|ownerReadAndRun>>3|ownerReadAndRun>>6)
	})
}

func userCacheDir() (string, error) {
	base, err := os.UserCacheDir()
	return filepath.Join(base, "queqiao"), err
}
