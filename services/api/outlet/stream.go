package outlet

import (
	"bytes"
	"net/http"
	"slices"
	"sync"
	"time"

	"queqiao/pkg/mcpconn"
)

const (
	// writeTimeout lets writeBytes cross a slow line, and frees what waits for a client that never reads.
	writeTimeout = 30 * time.Second
	writeBytes   = 1 << 20
)

// A stream is the response that the SDK writes to. The SDK's answer is plain JSON, unless a tool's
// message was sent before it: then each is an event. It is safe for concurrent use.
type stream struct {
	http.ResponseWriter

	mu     sync.Mutex // held for each write
	events bool
}

// send writes a JSON-RPC message as an event, and reports false if the client is gone.
func (s *stream) send(message []byte) bool { return s.writeEvent(event(message)) }

// keepAlive writes a comment, so that proxies leave the stream open.
func (s *stream) keepAlive() bool { return s.writeEvent([]byte(":\n\n")) }

func event(message []byte) []byte {
	framed := slices.Concat([]byte("data: "), bytes.ToValidUTF8(message, []byte("\uFFFD")), []byte("\n\n"))
	mcpconn.OneLine(framed[:len(framed)-2])
	return framed
}

func (s *stream) writeEvent(text []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.events {
		s.events = true
		s.Header().Set("Content-Type", "text/event-stream")
		s.Header().Set("X-Accel-Buffering", "no") // or nginx holds a question back
	}
	return s.write(text) == nil && s.FlushError() == nil
}

func (s *stream) WriteHeader(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.events {
		s.ResponseWriter.WriteHeader(status)
	}
}

// Write relies on the SDK to write its answer in one piece.
func (s *stream) Write(answer []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.events {
		return len(answer), s.write(event(answer))
	}
	return len(answer), s.write(answer)
}

func (s *stream) write(text []byte) error {
	for piece := range slices.Chunk(text, writeBytes) {
		_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // it fails only where the write does
		if _, err := s.ResponseWriter.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// FlushError also lifts the write deadline, since the next event may be minutes away.
func (s *stream) FlushError() error {
	control := http.NewResponseController(s.ResponseWriter)
	if err := control.Flush(); err != nil {
		return err
	}
	return control.SetWriteDeadline(time.Time{})
}
