package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"queqiao/cmd/queqiao/autostart"
)

func TestAServiceKeepsWhatServeNeedsOfTheShellAndNoMore(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("q.json", []byte(`{"mcpServers": {"a": {"url": "http://h/mcp?key=${MAPS_KEY}"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	shell := map[string]string{"PATH": "/nvm/bin", "MAPS_KEY": "k", "QUEQIAO_SECRET_KEY": "s", "BANK_PASSWORD": "p", "TMPDIR": "/session"}
	lookup := func(name string) (string, bool) { value, set := shell[name]; return value, set }
	flags := serveCommand().Flags()
	if err := flags.Parse([]string{"-c", "q.json", "--data-dir", "d", "--allow-range", "10.0.0.0/8,fd00::/8", "--log-level", "debug"}); err != nil {
		t.Fatal(err)
	}
	if err := setFromEnvironment(flags, lookup); err != nil {
		t.Fatal(err)
	}
	got, err := serviceSettings(flags, lookup)
	want := autostart.Settings{
		Args:    []string{"--config=" + filepath.Join(dir, "q.json"), "--secret-key=s", "--allow-range=10.0.0.0/8", "--allow-range=fd00::/8", "--log-level=DEBUG"},
		Env:     map[string]string{"PATH": "/nvm/bin", "MAPS_KEY": "k"},
		WorkDir: dir,
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	if err := serveCommand().Flags().Parse(got.Args); err != nil {
		t.Errorf("serve cannot read them back: %v", err)
	}
	for _, wrong := range []string{"--demo", "--config=missing.json"} {
		flags := serveCommand().Flags()
		if err := flags.Parse([]string{wrong}); err != nil {
			t.Fatal(err)
		}
		if _, err := serviceSettings(flags, lookup); err == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
}
