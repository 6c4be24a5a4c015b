package privatepg

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"queqiao/pkg/cause"
)

const (
	// oldestGlibc is the minor version of the glibc that the downloads for Linux were built with.
	oldestGlibc = 36
	// recentGlibc is that of Ubuntu 22.04 and Fedora 36, the first of their families to package oldestMajor.
	// It dates a release whose name is not known here.
	recentGlibc = 35
	// condaPrefix starts the name of the folder in the cache that installCommand has conda install into.
	condaPrefix = "conda-"
)

// A system is what decides how a machine can get PostgreSQL.
type system struct {
	os, arch string
	root     bool
	// glibc is the minor version, or 0 if there is none or it is unknown.
	glibc int
	musl  bool
	// release is the text of /etc/os-release.
	release string
}

func thisSystem(ctx context.Context) system {
	s := system{os: runtime.GOOS, arch: runtime.GOARCH, root: os.Geteuid() == 0}
	if s.os == "linux" {
		version, _ := exec.CommandContext(ctx, "getconf", "GNU_LIBC_VERSION").Output()
		_, _ = fmt.Sscanf(string(version), "glibc 2.%d", &s.glibc)
		loaders, _ := filepath.Glob("/lib/ld-musl-*.so.1")
		release, _ := os.ReadFile("/etc/os-release")
		s.musl, s.release = len(loaders) > 0, string(release)
	}
	return s
}

// downloadTarget names the build for this system, or is empty to leave that to the library,
// which knows musl only on Alpine. It fails where the build could not run, to spare the download.
func (s system) downloadTarget() (string, error) {
	switch {
	case s.glibc != 0 && s.glibc < oldestGlibc:
		return "", fmt.Errorf(cause.Translate("it needs glibc 2.%d, and this system has 2.%d (Queqiao's with-postgresql archive runs here)",
			"它需要 glibc 2.%d，而本系统是 2.%d（鹊桥的 with-postgresql 压缩包可以在本系统运行）"), oldestGlibc, s.glibc)
	case s.glibc == 0 && s.musl:
		return map[string]string{
			"amd64": "x86_64-unknown-linux-musl", "arm64": "aarch64-unknown-linux-musl", "arm": "armv7-unknown-linux-musleabihf",
		}[s.arch], nil
	}
	return "", nil
}

// newestUpTo returns the newest version that will do and is no newer than limit, or 0.
func (v versions) newestUpTo(limit int) int {
	for major := limit; major >= oldestMajor; major-- {
		if v.include(major) {
			return major
		}
	}
	return 0
}

// aptMajors are the versions that Debian's and Ubuntu's releases package, by code name.
var aptMajors = map[string]int{"buster": 11, "bullseye": 13, "bookworm": 15, "trixie": 17, "bionic": 10, "focal": 12, "jammy": 14, "noble": 16}

// installCommand returns a command that installs a wanted version where findPrograms looks.
func (s system) installCommand(want versions, cache string) string {
	version := cmp.Or(want.exactly, strconv.Itoa(max(want.oldest, newestMajor)))
	sudo := "sudo "
	if s.root {
		sudo = ""
	}
	family := strings.Fields(s.field("ID") + " " + s.field("ID_LIKE"))
	is := func(id string) bool { return slices.Contains(family, id) }
	anyWillDo := want.include(oldestMajor) && want.exactly == ""
	recent := s.glibc >= recentGlibc && anyWillDo
	packaged, known := aptMajors[cmp.Or(s.field("UBUNTU_CODENAME"), s.field("VERSION_CODENAME"))]
	hasModules := slices.Contains([]string{"platform:el8", "platform:el9"}, s.field("PLATFORM_ID"))
	switch module := want.newestUpTo(16); {
	case s.os == "windows":
		return "winget install --exact --id PostgreSQL.PostgreSQL." + version
	case s.os == "darwin":
		return "brew install postgresql@" + version
	case (is("debian") || is("ubuntu")) && (known && want.include(packaged) || !known && recent):
		return sudo + "apt update && " + sudo + "apt install postgresql"
	case hasModules && module >= 15:
		return fmt.Sprintf("%sdnf module install postgresql:%d/server", sudo, module)
	case is("fedora") && recent:
		return sudo + "dnf install postgresql-server"
	case is("alpine") && anyWillDo:
		return sudo + "apk add postgresql"
	case is("alpine"):
		return sudo + "apk add postgresql" + version
	case is("arch") && anyWillDo:
		return sudo + "pacman -S postgresql"
	}
	return fmt.Sprintf("micromamba create -y -p %q -c conda-forge postgresql=%s   # or conda", filepath.Join(cache, condaPrefix+version), version)
}

// field returns a value from /etc/os-release.
func (s system) field(name string) string {
	for line := range strings.Lines(s.release) {
		if value, ok := strings.CutPrefix(line, name+"="); ok {
			return strings.Trim(value, "\"' \r\n")
		}
	}
	return ""
}
