package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"queqiao/e2e/harness"
)

func TestTheFullImagesEntrypoint(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("needs root on Linux, as a container has")
	}
	harness.Program(t, "setpriv")
	top, err := os.MkdirTemp("", "queqiao-image-") // unlike t.TempDir, one that other users can enter
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(top)
	in := func(name string) string { return filepath.Join(top, name) }
	output(t, "sh", "-ec", `cd "$0"; chmod 755 .; umask 077
		printf '#!/bin/sh\necho "$(id -u):$(id -g) $1"; [ -z "$2" ] || cat "$2"\n' >queqiao; chmod 755 queqiao
		echo saved >'my backup.zip'; echo {} >config.json; chmod 644 config.json; echo A=1 >.env; chown 1026:100 .env`, top)

	config := "QUEQIAO_CONFIG=" + in("config.json")
	for _, step := range []struct {
		env, args []string
		want      string
	}{
		{nil, []string{"restore", in("my backup.zip")}, "10001:10001 restore\nsaved"},
		{[]string{config}, []string{"serve"}, ".env; to run as its owner, add -e PUID=1026 -e PGID=100"},
		{[]string{config, "PUID=1026", "PGID=100"}, []string{"serve"}, "1026:100 serve"},
		{nil, []string{"serve"}, "1026:100 serve"}, // the data's owner by now
		{[]string{"PUID=me"}, []string{"serve"}, "must be numbers"},
	} {
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{deployFile("entrypoint")}, step.args...)...)
		cmd.Env = append(step.env, "PATH="+top+":"+os.Getenv("PATH"), "TMPDIR="+top, "QUEQIAO_DATA_DIR="+in("data"))
		if said, err := cmd.CombinedOutput(); !strings.Contains(string(said), step.want) {
			t.Errorf("%v %v said %q, %v; want %q", step.env, step.args, said, err, step.want)
		}
	}
}
