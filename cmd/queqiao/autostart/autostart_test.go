package autostart

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"queqiao/cmd/queqiao/datadir"
)

// A fakeManager runs the service in this process, and does not restart it.
type fakeManager struct {
	serve   func(ctx context.Context, args []string, log io.Writer) error
	refusal error
	stop    func() // nil unless it is installed
}

func (m *fakeManager) installed() (bool, error) { return m.stop != nil, nil }

func (m *fakeManager) add(dir datadir.Dir, _ bool) error {
	if m.refusal != nil {
		return m.refusal
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	m.stop = func() { cancel(); <-ended }
	go func() {
		defer close(ended)
		_ = Service{Dir: dir}.Run(ctx, m.serve) // Status tells of a failure
	}()
	return nil
}

func (m *fakeManager) remove() error {
	m.stop()
	m.stop = nil
	return nil
}

func newService(t *testing.T) (Service, *fakeManager, *strings.Builder) {
	dir := t.TempDir()
	t.Chdir(dir) // for it to be undone, as are the variables
	for name, value := range map[string]string{"SUDO_USER": "", "QUEQIAO_LANG": "en", "HA_TOKEN": ""} {
		t.Setenv(name, value)
	}
	m, out := &fakeManager{}, &strings.Builder{}
	return Service{Dir: datadir.Dir(filepath.Join(dir, "data")), Out: out, manager: m}, m, out
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAServiceRunsWithItsSettingsUntilItIsUninstalled(t *testing.T) {
	s, m, out := newService(t)
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer site.Close()
	m.serve = func(ctx context.Context, args []string, log io.Writer) error {
		fmt.Fprintln(log, "Create admin", args, os.Getenv("HA_TOKEN"))
		err := datadir.WriteJSON(s.Dir.AddressesFile(), datadir.Addresses{HTTP: site.Listener.Addr().String()})
		<-ctx.Done()
		return err
	}
	fails(t, s.Status(t.Context()), "not installed")
	settings := Settings{Args: []string{"--pool=a"}, Env: map[string]string{"HA_TOKEN": "sesame"}}
	if err := errors.Join(s.Install(t.Context(), settings, false), s.Status(t.Context())); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{fmt.Sprintf("Create admin [--pool=a --data-dir %s] sesame", s.Dir), site.URL, "user recover"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in:\n%s", want, out)
		}
	}
	for _, path := range []string{s.settingsFile(), s.logFile()} {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v, %v", path, info, err)
		}
	}
	fails(t, s.Install(t.Context(), Settings{}, false), "installed already")
	fails(t, Service{Dir: s.Dir + "2", manager: m}.Status(t.Context()), "Name its --data-dir")
	site.Close()
	fails(t, s.Status(t.Context()), "not ready")
	m.stop()
	fails(t, s.Status(t.Context()), "stopped")

	if err := s.Uninstall(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(s.settingsFile()); err == nil || m.stop != nil {
		t.Error("the service or its settings are still there")
	}
}

func TestAServiceStartsWhereItWasInstalledWhileThatFolderExists(t *testing.T) {
	kept, data := t.TempDir(), t.TempDir()
	s, _, _ := newService(t)
	s.Dir = datadir.Dir(data)
	for saved, want := range map[string]string{kept: kept, filepath.Join(kept, "deleted"): data} {
		var log strings.Builder
		if err := datadir.WriteJSON(s.settingsFile(), Settings{WorkDir: saved}); err != nil {
			t.Fatal(err)
		}
		_, err := s.load(&log)
		here, _ := os.Stat(".")
		there, _ := os.Stat(want)
		if err != nil || !os.SameFile(here, there) || strings.Contains(log.String(), saved) != (saved != want) {
			t.Errorf("with %s saved, it is not in %s, or says %q, %v", saved, want, &log, err)
		}
	}
}

func TestAServiceThatCannotStartSaysWhy(t *testing.T) {
	s, m, out := newService(t)
	m.serve = func(context.Context, []string, io.Writer) error { return errors.New("port 8080 is in use") }
	fails(t, s.Install(t.Context(), Settings{}, false), "did not start")
	if m.stop(); !strings.Contains(out.String(), "port 8080") {
		t.Errorf("install printed %q", out)
	}
	fails(t, s.Status(t.Context()), "port 8080 is in use")
}

func TestARefusedInstallLeavesNoSecrets(t *testing.T) {
	s, m, _ := newService(t)
	unlock, err := s.Dir.Lock()
	if err != nil {
		t.Fatal(err)
	}
	fails(t, s.Install(t.Context(), Settings{}, false), "another queqiao")
	unlock()
	m.refusal = errors.New("wrong password")
	fails(t, s.Install(t.Context(), Settings{}, false), "wrong password")
	if _, err := os.Stat(s.settingsFile()); err == nil {
		t.Error("the settings are still there")
	}
}

func TestPathsStayTextInWhatTheSystemReads(t *testing.T) {
	command := []string{"/home/张 三/queqiao", "--data-dir", `/d/100% $HOME "q" \ {{x}} <&>`}
	unit, job := systemdUnit(command, "ann"), launchdJob(command, "ann")
	if want := `ExecStart="/home/张 三/queqiao" "--data-dir" "/d/100%% $$HOME \"q\" \\ \x7b\x7bx}} <&>"` + "\nUser=ann\n"; !strings.Contains(unit, want) {
		t.Errorf("%s is not in:\n%s", want, unit)
	}
	var plist struct {
		Command []string `xml:"dict>array>string"`
		Texts   []string `xml:"dict>string"`
	}
	if err := xml.Unmarshal([]byte(job), &plist); err != nil || !slices.Equal(plist.Command, command) || !slices.Contains(plist.Texts, "ann") || strings.Contains(job, "{{") {
		t.Errorf("%s was read as %q, %v", job, plist, err)
	}
}
