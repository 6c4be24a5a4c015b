package mcpsource

import (
	"regexp"
	"strings"
	"sync"

	"queqiao/pkg/redact"
)

const (
	// tailBytes shows a stack trace.
	tailBytes = 4 << 10
	// More is kept than shown, so that a secret at the cut is still whole when it is masked.
	keptBytes = 4 * tailBytes
)

// userInfo matches the credentials in a URL, such as that of an inherited proxy or package index.
var userInfo = regexp.MustCompile(`://[^\s/]+@`)

// A tail keeps the end of what a server's children wrote to standard error.
type tail struct {
	masker *redact.Masker

	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept = append(t.kept, p...); len(t.kept) > 2*keptBytes {
		t.kept, t.cut = append(t.kept[:0], t.kept[len(t.kept)-keptBytes:]...), true
	}
	return len(p), nil
}

// String returns the tail with secrets masked, as text that can be stored.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := userInfo.ReplaceAllString(t.masker.Error(string(t.kept)), "://***@")
	if t.cut || len(text) > tailBytes {
		text = text[max(len(text)-tailBytes, 0):]
		if _, wholeLines, _ := strings.Cut(text, "\n"); wholeLines != "" {
			text = wholeLines
		}
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", ""))
}
