//go:build unix

package autostart

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strings"

	"queqiao/cmd/queqiao/datadir"
)

// supervised needs nothing more here: the system stops a service with SIGTERM, which ends ctx.
func supervised(ctx context.Context, run func(context.Context) error) error { return run(ctx) }

// checkAccount refuses sudo, which would give the service root's data directory, and a PATH without the user's npx.
func checkAccount(asSystem bool) error {
	switch isRoot, caller := os.Geteuid() == 0, os.Getenv("SUDO_USER"); {
	case isRoot && caller != "" && caller != "root" && !asSystem:
		return failure("Run this without sudo, so that the service has your account, data and PATH. It calls sudo itself. To run the service as root, add --as-system.",
			"请不要加 sudo，这样系统服务才会使用你的账户、数据和 PATH；需要时它会自己调用 sudo。如果确实要以 root 运行，请加上 --as-system。")
	case !isRoot && asSystem:
		return failure("--as-system needs sudo.", "--as-system 需要加 sudo 运行。")
	}
	return nil
}

func (systemManager) add(dir datadir.Dir, _ bool) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		return Register(dir, me.Username)
	}
	return sudo("register", string(dir), me.Username)
}

// Register is the step of Install that needs root.
func Register(dir datadir.Dir, account string) error { return register(dir, account, "") }

func (systemManager) remove() error {
	if unit, _ := os.ReadFile("/etc/systemd/system/" + serviceName + ".service"); runtime.GOOS == "linux" && !strings.HasPrefix(string(unit), unitMark) {
		return failure("This service came from a package or was written by hand. Turn it off with `sudo systemctl disable --now queqiao`.",
			"此系统服务来自软件包或是手动编写的，请用 `sudo systemctl disable --now queqiao` 停用。")
	}
	if os.Geteuid() == 0 {
		return Unregister()
	}
	return sudo("unregister")
}

// sudo runs one step of `queqiao service` as root.
func sudo(step ...string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command("sudo", append([]string{program, "service"}, step...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return failure("Changing the system's services needs sudo, which failed: %v", "修改系统服务需要 sudo，但执行失败：%v", err)
	}
	return nil
}
