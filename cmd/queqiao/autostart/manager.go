package autostart

import (
	"errors"
	"os"
	"strings"

	"github.com/kardianos/service"

	"queqiao/cmd/queqiao/datadir"
)

const (
	serviceName = "queqiao"
	description = "Queqiao, which gives Xiaozhi voice agents their tools"
)

// A systemManager is systemd, launchd or the Windows service manager.
type systemManager struct{}

// existing returns the library's handle for all but installing.
func existing(program service.Interface) (service.Service, error) {
	if platform := service.Platform(); platform != "linux-systemd" && platform != "darwin-launchd" && platform != "windows-service" {
		// The library's other scripts would run as root whatever the account, or not restart it.
		return nil, failure("This system does not run systemd. Have its own supervisor or container start `queqiao serve`.",
			"本系统未运行 systemd。请用它自带的进程管理工具或容器来启动 `queqiao serve`。")
	}
	return service.New(program, &service.Config{Name: serviceName})
}

func (systemManager) installed() (bool, error) {
	handle, err := existing(nil)
	if err != nil {
		return false, err
	}
	// Its other errors are for a service that has failed, or that only an admin may ask about.
	_, err = handle.Status()
	return !errors.Is(err, service.ErrNotInstalled), nil
}

// register adds the service and starts it, or leaves nothing. It needs an admin's rights.
func register(dir datadir.Dir, account, password string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if strings.Contains(program, "go-build") {
		return failure("`go run` deletes its program afterwards. Build or install queqiao first.", "`go run` 结束后会删除程序，请先构建或安装 queqiao。")
	}
	command := []string{program, "service", "run", "--data-dir", string(dir)}
	handle, err := service.New(nil, &service.Config{
		Name: serviceName, DisplayName: "Queqiao", Description: description,
		Executable: program, Arguments: command[1:], UserName: account,
		Option: service.KeyValue{
			"SystemdScript": systemdUnit(command, account), "LaunchdConfig": launchdJob(command, account),
			"Password": password, "OnFailure": "restart", "OnFailureDelayDuration": "5s",
		},
	})
	if err != nil {
		return err
	}
	if err := handle.Install(); err != nil {
		return failure("The service could not be installed: %v", "无法安装系统服务：%v", err)
	}
	if err := handle.Start(); err != nil {
		return errors.Join(failure("The service could not be started: %v", "无法启动系统服务：%v", err), handle.Uninstall())
	}
	return nil
}

// Unregister stops the service and removes it. It needs an admin's rights.
func Unregister() error {
	handle, err := existing(nil)
	if err != nil {
		return err
	}
	if err := handle.Stop(); err != nil { // as it does for one that has stopped already
		if status, _ := handle.Status(); status == service.StatusRunning {
			return failure("The service could not be stopped: %v", "无法停止系统服务：%v", err)
		}
	}
	if err := handle.Uninstall(); err != nil {
		return failure("The service could not be removed: %v", "无法卸载系统服务：%v", err)
	}
	return nil
}
