package privatepg

import (
	"strings"
	"testing"
)

func TestInstallCommand(t *testing.T) {
	t.Parallel()
	linux := func(glibc int, lines ...string) system {
		return system{os: "linux", glibc: glibc, release: strings.Join(lines, "\n")}
	}
	var (
		ubuntu22 = linux(35, "ID=ubuntu", "ID_LIKE=debian", "VERSION_CODENAME=jammy", "UBUNTU_CODENAME=jammy")
		mint20   = linux(31, "ID=linuxmint", "ID_LIKE=ubuntu", "VERSION_CODENAME=una", "UBUNTU_CODENAME=focal")
		debian11 = linux(31, "VERSION_CODENAME=bullseye", "ID=debian")
		rocky9   = linux(34, `ID="rocky"`, `ID_LIKE="rhel centos fedora"`, `PLATFORM_ID="platform:el9"`)
		centos7  = linux(17, `ID="centos"`, `ID_LIKE="rhel fedora"`)
		rootOnPi = system{os: "linux", root: true, release: "ID=raspbian\nID_LIKE=debian\nVERSION_CODENAME=bookworm\n"}
		fresh    = versions{oldest: oldestMajor}
	)
	const apt = "sudo apt update && sudo apt install postgresql"
	for _, test := range []struct {
		on   system
		need versions
		want string
	}{
		{ubuntu22, fresh, apt},
		{ubuntu22, versions{exactly: "14"}, apt},
		{ubuntu22, versions{exactly: "16"}, "postgresql=16"},
		{ubuntu22, versions{oldest: 15}, "postgresql=18"}, // to restore a backup
		{mint20, fresh, "postgresql=18"},
		{debian11, fresh, "postgresql=18"},
		{rootOnPi, fresh, "apt update && apt install postgresql"},
		{rocky9, fresh, "sudo dnf module install postgresql:16/server"},
		{rocky9, versions{exactly: "15"}, "sudo dnf module install postgresql:15/server"},
		{rocky9, versions{exactly: "18"}, "postgresql=18"},
		{centos7, fresh, "postgresql=18"},
		// Their own packages are older than version 14, or go by another name.
		{linux(32, `ID="alinux"`, `ID_LIKE="rhel fedora centos anolis"`, `PLATFORM_ID="platform:al8"`), fresh, "postgresql=18"},
		{linux(34, `ID="amzn"`, `ID_LIKE="fedora"`, `PLATFORM_ID="platform:al2023"`), fresh, "postgresql=18"},
		{linux(31, "ID=kylin", "ID_LIKE=debian", "VERSION_CODENAME=kylin"), fresh, "postgresql=18"},
		{linux(42, "ID=ubuntu", "UBUNTU_CODENAME=questing"), fresh, apt},
		{linux(39, `ID="rocky"`, `ID_LIKE="rhel centos fedora"`, `PLATFORM_ID="platform:el10"`), fresh, "sudo dnf install postgresql-server"},
		{linux(41, "ID=fedora"), fresh, "sudo dnf install postgresql-server"},
		{linux(0, "ID=alpine"), versions{exactly: "17"}, "sudo apk add postgresql17"},
		{system{os: "darwin"}, versions{exactly: "17"}, "brew install postgresql@17"},
		{system{os: "windows"}, fresh, "winget install --exact --id PostgreSQL.PostgreSQL.18"},
	} {
		got := test.on.installCommand(test.need, "cache")
		if conda := strings.HasPrefix(got, "micromamba ") && strings.Contains(got, " "+test.want+" "); got != test.want && !conda {
			t.Errorf("%+v on %+v: %s, want %s", test.need, test.on, got, test.want)
		}
	}
}

func TestNothingIsDownloadedThatCannotRun(t *testing.T) {
	t.Parallel()
	if _, err := (system{arch: "amd64", glibc: 35}).downloadTarget(); err == nil || !strings.Contains(err.Error(), "2.35") {
		t.Errorf("glibc 2.35: %v, want a refusal that names it", err)
	}
	if target, err := (system{arch: "amd64", glibc: 36, musl: true}).downloadTarget(); target != "" || err != nil {
		t.Errorf("glibc 2.36 with musl beside it: %q, %v; want the usual build", target, err)
	}
}
