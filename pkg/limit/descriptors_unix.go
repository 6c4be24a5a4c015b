//go:build unix

package limit

import "syscall"

// descriptors returns how many files the process may have open, up to fullDescriptors.
func descriptors() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return fullDescriptors
	}
	return int(min(files.Cur, fullDescriptors))
}
