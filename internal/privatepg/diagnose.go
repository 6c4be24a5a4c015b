package privatepg

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	// logTailBytes holds the few lines in which PostgreSQL says why it stopped.
	logTailBytes = 1000
	// probeBytes is more than the small files that PostgreSQL writes as it starts. Given that much
	// room, it can say in its log what else it lacks.
	probeBytes = 1 << 20
)

// checkDisk finds the cause that PostgreSQL cannot log: that nothing can be written.
func (c *cluster) checkDisk() error {
	probe, err := os.CreateTemp(c.dir, "probe")
	if err == nil {
		_, err = probe.Write(make([]byte, probeBytes))
		err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("nothing can be written to %s: %w; make room on that disk, or repair it, and start again", c.dir, failed.Err)
	}
	return nil
}

func tail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-logTailBytes, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(file)
	return strings.TrimSpace(string(text))
}
