package batchfile

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/windows"
)

// TestMain also plays the program that a script starts, which prints its arguments.
func TestMain(m *testing.M) {
	if os.Getenv("ECHO_PROGRAM") == "" {
		os.Exit(m.Run())
	}
	_ = json.NewEncoder(os.Stdout).Encode(splitAsC(windows.UTF16PtrToString(syscall.GetCommandLine()))[1:])
}

// It also runs under Wine 10. Wine 8, unlike Windows, expands what %* gives a second time.
func TestArgumentsReachTheProgramBehindABatchFile(t *testing.T) {
	folder, err := os.MkdirTemp("", "张三 & co (x86)")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(folder) // which Wine may refuse, so that t.TempDir would fail the test
	for _, name := range []string{"shim.cmd", "OLD.BAT"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("@echo off\r\n\"%ECHO_PROGRAM%\" %*\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder)
	t.Setenv("ECHO_PROGRAM", self)
	expect := func(program, dir string, args ...string) {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		Prepare(cmd)
		output, err := cmd.CombinedOutput()
		var got []string
		if err != nil || json.Unmarshal(output, &got) != nil || !slices.Equal(got, args) {
			t.Errorf("%s %q gave %s, %v", program, args, output, err)
		}
	}
	for _, arg := range awkward {
		expect("shim", "", arg, "next")
	}
	for _, program := range []string{"shim.cmd", "old", filepath.Join(folder, "shim"), filepath.Join(folder, "shim.cmd. "), self} {
		expect(program, "", "a b", "c&d")
	}
	expect(`.\shim`, folder, "a b", "c&d")

	system, _ := windows.GetSystemDirectory()
	wrapped := exec.Command(filepath.Join(system, "cmd.exe"), "/c", "shim", "a b", "c&d")
	Prepare(wrapped)
	if output, err := wrapped.CombinedOutput(); err != nil || string(output) != `["a b","c\u0026d"]`+"\n" {
		t.Errorf("after cmd /c, it gave %s, %v", output, err)
	}

	cmd := exec.Command("shim", "two\nlines")
	Prepare(cmd)
	if err := cmd.Run(); !lineBreak.Is(err) {
		t.Errorf("a line break gave %v", err)
	}
}
