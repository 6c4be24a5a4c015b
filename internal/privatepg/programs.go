package privatepg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"queqiao/pkg/cause"
)

const (
	// oldestMajor is the oldest release that the registry's SQL is tested on.
	oldestMajor = 14
	// bundleDir is the folder, beside the executable, in which a release archive carries PostgreSQL.
	bundleDir = "postgresql"
)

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

// versions are the major versions that will do: the one that made the data, or any from the oldest on.
type versions struct {
	exactly string // as in PG_VERSION; empty for a new database
	oldest  int
}

func (v versions) include(major int) bool {
	if v.exactly != "" {
		return v.exactly == strconv.Itoa(major)
	}
	return major >= v.oldest
}

// findPrograms sets the cluster's programs to the first that will do: those that the release
// carries, those that are installed, or a download.
func (c *cluster) findPrograms(ctx context.Context, cfg Config, want versions) error {
	if cfg.BinDir != "" {
		dir, err := filepath.Abs(cfg.BinDir)
		if err != nil {
			return err
		}
		return c.usePrograms(ctx, dir, want)
	}
	var failures []error
	if bundle := findBundle(); bundle != "" {
		err := c.useBundle(ctx, bundle, want)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Errorf(cause.Translate("the one in %s will not do: %w", "%s 中自带的无法使用：%w"), bundle, err))
	}
	for dir := range installedDirs(ctx) {
		if c.usePrograms(ctx, dir, want) == nil {
			return nil
		}
	}
	here := thisSystem(ctx)
	dir, err := c.download(ctx, cfg, here, want)
	if err == nil {
		err = c.usePrograms(ctx, dir, want)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	failures = append(failures, fmt.Errorf(cause.Translate("a download did not work: %w", "无法下载：%w"), err))
	wanted := fmt.Sprintf(cause.Translate("PostgreSQL %d or later", "PostgreSQL %d 或更高版本"), want.oldest)
	if want.exactly != "" {
		wanted = fmt.Sprintf(cause.Translate("PostgreSQL %s, which made the data in %s,", "PostgreSQL %s（%s 中的数据由该版本创建）"), want.exactly, c.dir)
	}
	cache, _ := cacheDir()
	return fmt.Errorf(cause.Translate("%s is not installed, and %w\nRun this, and start again:\n\n    %s\n\nOr use another database by URL",
		"本机没有安装 %s；%w\n请运行下面的命令，然后重新启动鹊桥：\n\n    %s\n\n也可以通过 URL 使用其他数据库"),
		wanted, errors.Join(failures...), here.installCommand(want, cache))
}

// usePrograms takes the programs in dir, if they will do. It runs the server as its account,
// which also shows that the account can reach it.
func (c *cluster) usePrograms(ctx context.Context, dir string, want versions) error {
	for _, program := range []string{"initdb", "pg_ctl"} {
		if _, err := exec.LookPath(filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	dir = legiblePath(dir)
	version, err := c.run(ctx, filepath.Join(dir, "postgres"), "--version")
	if err != nil {
		return explainExit(err)
	}
	switch found := Major(version); {
	case found == 0:
		return fmt.Errorf("%s does not hold PostgreSQL", dir)
	case want.include(found):
		c.binDir, c.major = dir, found
		return nil
	case want.exactly != "":
		return fmt.Errorf("the data in %s is from PostgreSQL %s, but %s holds PostgreSQL %d; run with PostgreSQL %[2]s, or back up with it and restore into a new data directory", c.dir, want.exactly, dir, found)
	default:
		return fmt.Errorf("%s holds PostgreSQL %d, but %d or later is needed", dir, found, want.oldest)
	}
}

// findBundle returns the PostgreSQL that came with the executable, or "". In a folder that
// others can write to, one that another user put there does not count.
func findBundle() string {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	bundle := filepath.Join(filepath.Dir(self), bundleDir)
	if err != nil || !cameWith(self, bundle) {
		return ""
	}
	return bundle
}

// useBundle runs a copy in the cache where the account cannot reach the bundle, as under /root.
func (c *cluster) useBundle(ctx context.Context, bundle string, want versions) error {
	err := c.usePrograms(ctx, filepath.Join(bundle, "bin"), want)
	if c.account == nil || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	copied, err := copyBundle(bundle, cache)
	if err != nil {
		return err
	}
	return c.usePrograms(ctx, filepath.Join(copied, "bin"), want)
}

// copyBundle makes one copy of each build, which appears whole or not at all.
func copyBundle(bundle, cache string) (string, error) {
	server, err := os.Stat(filepath.Join(bundle, "bin", "postgres"))
	if err != nil {
		return "", err
	}
	copied := filepath.Join(cache, fmt.Sprintf("bundle-%d-%d", server.ModTime().Unix(), server.Size()))
	if exists(copied) {
		return copied, nil
	}
	if err := errors.Join(os.MkdirAll(cache, 0o755), os.Chmod(cache, 0o755)); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(cache, ".copy-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	if err := errors.Join(os.CopyFS(staging, os.DirFS(bundle)), makeReadable(staging)); err != nil {
		return "", err
	}
	if err := os.Rename(staging, copied); err != nil && !exists(copied) { // another instance may have been quicker
		return "", err
	}
	return copied, nil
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
		for _, pattern := range append(slices.Clone(packagedDirs), inCache(condaPrefix+"*", "bin")) {
			dirs, _ := filepath.Glob(pattern)
			for _, dir := range slices.Backward(dirs) { // newest first
				if !yield(dir) {
					return
				}
			}
		}
	}
}

// ClientDir returns a folder that holds pg_dump and pg_restore, for a database that is not
// private. It returns "" if they are on PATH, or nowhere.
func ClientDir(ctx context.Context) string {
	if _, err := exec.LookPath("pg_dump"); err == nil {
		return ""
	}
	dirs := slices.Collect(installedDirs(ctx))
	if bundle := findBundle(); bundle != "" {
		dirs = slices.Insert(dirs, 0, filepath.Join(bundle, "bin"))
	}
	downloaded, _ := filepath.Glob(inCache("postgresql-*", "*", "bin"))
	slices.Reverse(downloaded)
	for _, dir := range append(dirs, downloaded...) {
		if exec.CommandContext(ctx, filepath.Join(dir, "pg_dump"), "--version").Run() == nil {
			return dir
		}
	}
	return ""
}

// makeReadable lets another account run what root put in the cache, whatever root's umask.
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
		return os.Chmod(path, info.Mode()&^0o022|ownerReadAndRun>>3|ownerReadAndRun>>6)
	})
}

// cacheDir is where downloads go. For root it lies outside the home, which the account cannot enter.
func cacheDir() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/cache/queqiao", nil
	}
	base, err := os.UserCacheDir()
	return filepath.Join(base, "queqiao"), err
}

// inCache returns a path in the cache, or "" if this user has none.
func inCache(names ...string) string {
	cache, err := cacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, filepath.Join(names...))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
