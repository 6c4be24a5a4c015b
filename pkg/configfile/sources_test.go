package configfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"queqiao/pkg/configfile"
)

func TestSourcesChangeWithAnyFileThatTheConfigDependsOn(t *testing.T) {
	dir := t.TempDir()
	const config = `{"mcpServers": {"a": {"command": "a", "envFile": "a.env"}}}`
	const unreadable = "a folder"
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		err := errors.Join(os.RemoveAll(path), os.WriteFile(path, []byte(text), 0o600))
		if text == unreadable {
			err = errors.Join(os.Remove(path), os.Mkdir(path, 0o700))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	write("config.json", config)
	for _, edit := range []struct {
		name, text string
		changes    bool
	}{
		{"config.json", config, false},
		{"unrelated", "A=1", false},
		{"a.env", unreadable, true},
		{"a.env", "", true},
		{"a.env", "A=1", true},
		{"a.env", "A=2", true},
		{".env", "B=1", true},
		{".env", "B=1", false},
		{".env", "B=2", true},
		{"config.json", config + " ", true},
	} {
		file, err := configfile.Open(filepath.Join(dir, "config.json"), environment())
		if err != nil {
			t.Fatal(err)
		}
		if write(edit.name, edit.text); file.Sources.Changed() != edit.changes {
			t.Errorf("after %q in %s, changed is %v", edit.text, edit.name, !edit.changes)
		}
	}
}
