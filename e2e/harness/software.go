// Package harness runs the built binary, and software that others wrote, for black-box tests.
package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// minNodeMajor is what the conformance suite needs.
const minNodeMajor = 22

// Root returns the repository's directory. Tests and benchmarks start inside it.
var Root = sync.OnceValue(func() string {
	workspace, err := exec.Command("go", "env", "GOWORK").Output()
	if err != nil {
		panic(fmt.Errorf("find the repository: %w", err))
	}
	return filepath.Dir(string(bytes.TrimSpace(workspace)))
})

// Missing reports that a test lacks outside software: a failure in CI, and elsewhere a skip.
func Missing(t testing.TB, what string) {
	t.Helper()
	lack(t, what+", which scripts/install-tools installs")
}

// told holds the lacks that this test binary has announced.
var told sync.Map

// lack also says so on the terminal, once, because go test hides all that a passing package prints.
func lack(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("needs %s", what)
	}
	if _, again := told.LoadOrStore(what, true); !again {
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			fmt.Fprintf(terminal, "skip\t%s: some tests need %s\n", strings.TrimSuffix(filepath.Base(os.Args[0]), ".test"), what)
			_ = terminal.Close()
		}
	}
	t.Skipf("needs %s", what)
}

// Program returns the path of a program that scripts/install-tools installed, or that is on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(), ".tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name)
	return ""
}

// Python returns an interpreter that has the mcp package.
func Python(t testing.TB) string {
	t.Helper()
	python := Program(t, "python3")
	if exec.Command(python, "-c", "import importlib.util as u, sys; sys.exit(not u.find_spec('mcp'))").Run() != nil {
		Missing(t, "Python with the mcp package")
	}
	return python
}

// Node returns the path of Node.js, having installed the packages in e2e/package.json.
// Scripts anywhere under e2e can import them.
func Node(t testing.TB) string {
	t.Helper()
	node := Program(t, "node")
	version, _ := exec.Command(node, "-p", "parseInt(process.versions.node)").Output()
	if major, _ := strconv.Atoi(strings.TrimSpace(string(version))); major < minNodeMajor {
		Missing(t, fmt.Sprintf("Node.js %d or later", minNodeMajor))
	}
	installOnce.Do(func() { installErr = locked("npm", func() error { return installPackages(node) }) })
	if installErr != nil {
		t.Log(installErr)
		lack(t, "the npm packages, which `npm ci --prefix e2e` installs when online")
	}
	return node
}

// The packages are tried once, since offline every try would wait and fail.
var (
	installOnce sync.Once
	installErr  error
)

// NodeFile returns the path of a file in an npm package, such as "axe-core/axe.min.js"
// or ".bin/conformance".
func NodeFile(t testing.TB, path string) string {
	t.Helper()
	Node(t)
	return filepath.Join(Root(), "e2e", "node_modules", filepath.FromSlash(path))
}

func installPackages(node string) error {
	dir := filepath.Join(Root(), "e2e")
	stamp := filepath.Join(dir, "node_modules", ".installed-lock.json")
	lock, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		return err
	}
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, lock) {
		return nil
	}
	npm := exec.Command(filepath.Join(filepath.Dir(node), "npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund",
		"--prefer-offline", "--fetch-retries=1", "--fetch-retry-mintimeout=1000", "--fetch-timeout=30000")
	npm.Dir = dir
	npm.Env = append(os.Environ(), "PATH="+filepath.Dir(node)+string(os.PathListSeparator)+os.Getenv("PATH"))
	if output, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("npm ci: %w\n%s", err, output)
	}
	return os.WriteFile(stamp, lock, 0o644)
}

// Binary returns the path of queqiao, built from the tree, with the race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildOnce = sync.OnceValues(BuildBinary)

// Race reports whether this program, and so the binary, has the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// BuildBinary is Binary for a program that is not a test.
func BuildBinary() (string, error) {
	race := strconv.FormatBool(Race())
	path := filepath.Join(Root(), ".tools", "e2e", "race-"+race, "queqiao")
	return path, locked("build", func() error {
		build := exec.Command("go", "build", "-race="+race, "-o", path, "./cmd/queqiao")
		build.Dir = Root()
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build queqiao: %w\n%s", err, output)
		}
		return nil
	})
}

// locked runs f while no other test binary runs one of the same name.
func locked(name string, f func() error) error {
	dir := filepath.Join(Root(), ".tools", "e2e")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, name+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return f()
}
