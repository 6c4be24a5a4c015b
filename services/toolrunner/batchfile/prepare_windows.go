package batchfile

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// Prepare rewrites cmd if it names a batch file, directly or after "cmd /c". Call it last, before Start,
// which then fails with a cause if an argument cannot be passed.
func Prepare(cmd *exec.Cmd) {
	if words := withoutShell(cmd.Args); words != nil {
		if path, err := exec.LookPath(words[0]); err == nil { // else it may be one of the shell's own commands
			cmd.Path, cmd.Args = path, words
		}
	}
	script := findProgram(cmd)
	if extension := strings.ToLower(filepath.Ext(script)); cmd.Err != nil || extension != ".cmd" && extension != ".bat" {
		return
	}
	line, lineErr := commandLine(script, cmd.Args[1:])
	system, err := windows.GetSystemDirectory()
	cmd.Path, cmd.Err = filepath.Join(system, "cmd.exe"), cmp.Or(lineErr, err)
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.CmdLine = line
}

// findProgram returns the file that Start would run, with its extension, or "" if there is none.
func findProgram(cmd *exec.Cmd) string {
	path := cmd.Path
	if filepath.VolumeName(path) == "" && strings.IndexAny(path, `/\`) != 0 {
		path = filepath.Join(cmd.Dir, path)
	}
	path, _ = filepath.Abs(path) // which also drops the trailing dots and spaces that Windows ignores
	path, _ = exec.LookPath(path)
	return path
}
