// Package autostart runs `serve` as a service of systemd, launchd or Windows, so that it starts with the machine.
//
// What the system stores, and any user can read, is only the program, the account and the data directory.
// The flags, the variables and the log are in the data directory, where only that account reads them.
package autostart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"gopkg.in/natefinch/lumberjack.v2"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/pkg/cause"
)

// Two logs of this size hold months of a household's changes, and are little on an SD card.
const logMegabytes = 10

// A Service is the one that uses a data directory, which must be absolute.
type Service struct {
	Dir datadir.Dir
	// Out is told what happens.
	Out io.Writer

	manager manager // nil for the system's
}

// Settings are what `serve` had in the shell that installed the service.
type Settings struct {
	// Args are its flags, but for --data-dir.
	Args []string `json:"args"`
	// Env is added to the little that the system gives a service.
	Env map[string]string `json:"env"`
	// WorkDir is where commands with no cwd of their own start.
	WorkDir string `json:"workDir"`
}

func (s Service) file(extension string) string {
	return filepath.Join(string(s.Dir), "service."+extension)
}

func (s Service) settingsFile() string { return s.file("json") }
func (s Service) logFile() string      { return s.file("log") }

// failureFile says why `serve` last ended, unless it was asked to.
func (s Service) failureFile() string { return s.file("error") }

// lock is held while the service runs.
func (s Service) lock() *flock.Flock { return flock.New(s.file("lock")) }

// Run is what the system starts. It calls serve with the saved settings, and returns when that does.
func (s Service) Run(ctx context.Context, serve func(ctx context.Context, args []string, log io.Writer) error) error {
	if err := s.Dir.RequireOwner(); err != nil { // the settings can run any command
		return err
	}
	return supervised(ctx, func(ctx context.Context) error {
		lock := s.lock()
		if err := lock.Lock(); err != nil { // it waits, since Status holds the lock for a moment
			return err
		}
		defer func() { _ = lock.Unlock() }()
		log := &lumberjack.Logger{Filename: s.logFile(), MaxSize: logMegabytes, MaxBackups: 1}
		defer log.Close()

		args, err := s.load(log)
		if err == nil {
			err = serve(ctx, args, log)
		}
		if err == nil {
			return removeIfThere(s.failureFile())
		}
		fmt.Fprintln(log, "queqiao:", err)
		return errors.Join(err, datadir.WriteJSON(s.failureFile(), err.Error()))
	})
}

// load gives this process the saved variables and working directory, and returns the flags.
func (s Service) load(log io.Writer) ([]string, error) {
	var settings Settings
	if err := readJSON(s.settingsFile(), &settings); err != nil {
		return nil, err
	}
	for name, value := range settings.Env {
		if err := os.Setenv(name, value); err != nil {
			return nil, fmt.Errorf("%s: %q: %w", s.settingsFile(), name, err)
		}
	}
	err := os.Chdir(settings.WorkDir)
	if err != nil { // most servers do not need it
		fmt.Fprintln(log, words("Commands start in the data directory, since the folder where the service was installed is out of reach: %v",
			"无法进入安装系统服务时所在的文件夹，命令将改在数据目录中启动：%v", err))
		err = os.Chdir(string(s.Dir))
	}
	return append(settings.Args, "--data-dir", string(s.Dir)), err
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// words returns a sentence in the locale's language.
func words(en, zh string, args ...any) string { return fmt.Sprintf(cause.Translate(en, zh), args...) }

func failure(en, zh string, args ...any) error { return errors.New(words(en, zh, args...)) }

func (s Service) say(en, zh string, args ...any) { fmt.Fprintln(s.Out, words(en, zh, args...)) }
