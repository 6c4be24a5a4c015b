package autostart

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/pkg/backoff"
)

const (
	pollInterval = 100 * time.Millisecond
	// launchWait is for the process to appear. Once it has, it may take as long as its downloads do.
	launchWait = 30 * time.Second
	// probeTimeout is for a request over loopback.
	probeTimeout = 3 * time.Second
)

// A manager is the system's service manager. Its add also starts the service, and its remove stops it.
type manager interface {
	installed() (bool, error)
	add(dir datadir.Dir, asSystem bool) error
	remove() error
}

func (s Service) system() manager {
	if s.manager == nil {
		return systemManager{}
	}
	return s.manager
}

// Install saves settings, starts the service and shows its log until it is ready. The service runs as
// the current user or, with asSystem, as root or LocalSystem.
func (s Service) Install(ctx context.Context, settings Settings, asSystem bool) error {
	if installed, err := s.system().installed(); err != nil {
		return err
	} else if installed {
		return failure("The service is installed already. To change it, first run `queqiao service uninstall`, which keeps your data.",
			"系统服务已经安装。如需修改，请先运行 `queqiao service uninstall`，数据不会被删除。")
	}
	if err := errors.Join(s.Dir.RequireOwner(), checkAccount(asSystem)); err != nil {
		return err
	}
	unlock, err := s.Dir.Lock() // fails while `serve` runs in a terminal
	if err != nil {
		return err
	}
	err = errors.Join(datadir.WriteJSON(s.settingsFile(), settings), removeIfThere(s.failureFile()), removeIfThere(s.Dir.AddressesFile()))
	if unlock(); err != nil {
		return err
	}
	log, err := os.OpenFile(s.logFile(), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := log.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if err := s.system().add(s.Dir, asSystem); err != nil {
		return errors.Join(err, os.Remove(s.settingsFile()))
	}
	if err := s.awaitReady(ctx, log); err != nil {
		return errors.Join(err, failure("The service stays installed and keeps trying. See `queqiao service status`, or remove it with `queqiao service uninstall`.",
			"系统服务仍保持安装，并会不断重试。可用 `queqiao service status` 查看，或用 `queqiao service uninstall` 卸载。"))
	}
	s.say("The service is running, and will start with this machine. Its log is %s", "系统服务已在运行，并会随开机启动。日志位于 %s", s.logFile())
	return nil
}

// awaitReady copies what is added to log, which has the link for the first admin.
func (s Service) awaitReady(ctx context.Context, log io.Reader) error {
	for begun := time.Now(); ; {
		now := s.observe(ctx)
		slept := backoff.Sleep(ctx, pollInterval) // `serve` prints its last lines just after it is ready
		_, _ = io.Copy(s.Out, log)
		switch {
		case now.ready:
			return nil
		case !slept:
			return failure("Stopped waiting for the service to start.", "已停止等待系统服务启动。")
		case now.failure != "", !now.running && time.Since(begun) > launchWait:
			return failure("The service did not start.", "系统服务未能启动。")
		}
	}
}

// Uninstall stops and removes the service. It keeps the data and the log.
func (s Service) Uninstall() error {
	installed, err := s.system().installed()
	if err == nil && installed {
		err = s.system().remove()
	}
	if err != nil {
		return err
	}
	if err := errors.Join(removeIfThere(s.settingsFile()), removeIfThere(s.failureFile())); err != nil {
		return err
	}
	if installed {
		s.say("The service is stopped and removed. Your data is kept.", "系统服务已停止并卸载，数据已保留。")
	} else {
		s.say("The service was not installed.", "系统服务未安装。")
	}
	return nil
}

// Status describes a service that is ready. Any other state is an error.
func (s Service) Status(ctx context.Context) error {
	if installed, err := s.system().installed(); err != nil {
		return err
	} else if !installed {
		return failure("The service is not installed. Install it with `queqiao service install`.", "系统服务未安装，可用 `queqiao service install` 安装。")
	}
	if _, err := os.Stat(s.settingsFile()); err != nil {
		return failure("A service is installed, but its settings are not in %s. Name its --data-dir, as the user who installed it.",
			"系统服务已安装，但 %s 中没有它的设置。请以安装它的用户身份，用 --data-dir 指明其数据目录。", s.Dir)
	}
	switch now := s.observe(ctx); {
	case now.ready:
		s.say("The service is running.\n  Listens on:  %s\n  Log:         %s\nFor a link that creates or recovers the first admin, run: queqiao user recover --data-dir \"%s\"",
			"系统服务正在运行。\n  监听地址：%s\n  日志：    %s\n如需创建或找回首位管理员，请运行：queqiao user recover --data-dir \"%s\"", now.address, s.logFile(), s.Dir)
		return nil
	case now.running:
		return failure("The service has started, but is not ready. See %s", "系统服务已启动，但尚未就绪。详见 %s", s.logFile())
	case now.failure != "":
		return failure("The service is installed, but not running. It last failed with: %s\nSee %s", "系统服务已安装，但未在运行。上次失败的原因：%s\n详见 %s", now.failure, s.logFile())
	}
	return failure("The service is installed, but stopped. See %s", "系统服务已安装，但已停止。详见 %s", s.logFile())
}

type state struct {
	running, ready   bool
	address, failure string
}

// observe asks the process itself. Service managers call one that keeps crashing "running", and some tell only admins.
func (s Service) observe(ctx context.Context) (now state) {
	_ = readJSON(s.failureFile(), &now.failure) // as a rule there is none
	lock := s.lock()
	free, err := lock.TryRLock()
	_ = lock.Unlock()
	now.running = err == nil && !free
	if addresses, err := s.Dir.Addresses(); err == nil && now.running {
		now.address = "http://" + addresses.HTTP
		now.ready = answers(ctx, now.address+"/readyz")
	}
	return now
}

func answers(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	direct := http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}} // through no proxy
	response, err := direct.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
