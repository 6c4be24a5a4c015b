package mcpsource

import (
	"regexp"
	"strings"
	"sync"

	"queqiao/pkg/redact"
	charset "queqiao/pkg/text"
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
	// Each line is decoded by itself, since a shell and the program that it starts may differ in encoding.
	// Secrets are masked before, as a wrong guess would disguise them, and again after.
	var decoded []byte
	for line := range strings.Lines(t.masker.Error(string(t.kept))) {
		decoded = append(decoded, charset.Decode([]byte(line), "")...)
	}
	shown := userInfo.ReplaceAllString(t.masker.Error(string(decoded)), "://***@")
	if t.cut || len(shown) > tailBytes {
		shown = strings.ToValidUTF8(shown[max(len(shown)-tailBytes, 0):], "") // the cut may split a character
		if _, wholeLines, _ := strings.Cut(shown, "\n"); wholeLines != "" {
			shown = wholeLines
		}
	}
	return strings.TrimSpace(strings.ReplaceAll(shown, "\x00", ""))
}
