package backup

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"time"
)

const (
	// settleTime is far longer than a program needs between emptying a file and filling it again.
	settleTime = 100 * time.Millisecond
	// settleTries ends the wait for a file that never rests, such as a log.
	settleTries = 20
	// maxSettledBytes is read into memory. Programs do not rewrite a larger file at each change.
	maxSettledBytes = 64 << 20
)

// readSettled returns a file's content at a moment when nobody was writing it. Servers save by emptying
// a file and writing it again, so a plain copy could hold nothing, or half. The caller closes the result.
func readSettled(root *os.Root, name string) (io.ReadCloser, error) {
	for range settleTries {
		before, err := root.Stat(name)
		if err != nil {
			return nil, err
		}
		if before.Size() > maxSettledBytes {
			break
		}
		if time.Since(before.ModTime()).Abs() < settleTime {
			time.Sleep(settleTime)
			continue
		}
		content, err := root.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if after, err := root.Stat(name); err == nil && unchanged(before, after) {
			return io.NopCloser(bytes.NewReader(content)), nil
		}
	}
	return root.Open(name)
}

func unchanged(before, after fs.FileInfo) bool {
	return os.SameFile(before, after) && before.Size() == after.Size() && before.ModTime().Equal(after.ModTime())
}
