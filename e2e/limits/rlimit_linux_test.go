package limits_test

import (
	"testing"

	"golang.org/x/sys/unix"
)

func limitData(t *testing.T, pid, bytes int) { setLimit(t, pid, unix.RLIMIT_DATA, bytes) }

func limitDescriptors(t *testing.T, pid, count int) { setLimit(t, pid, unix.RLIMIT_NOFILE, count) }

func setLimit(t *testing.T, pid, resource, most int) {
	t.Helper()
	if err := unix.Prlimit(pid, resource, &unix.Rlimit{Cur: uint64(most), Max: uint64(most)}, nil); err != nil {
		t.Fatal(err)
	}
}
