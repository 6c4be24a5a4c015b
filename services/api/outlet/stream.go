package outlet

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"queqiao/pkg/mcpconn"
)

const (
	// writeTimeout lets writeBytes cross a slow line, and frees what waits for a client that never reads.
	writeTimeout = 30 * time.Second
	writeBytes   = 1 << 20

	eventStreamType = "text/event-stream"
)

// A stream is one request's response. It is plain JSON, unless a message is sent before the last.
// It is safe for concurrent use.
type stream struct {
	mu            sync.Mutex // held for each write
	w             http.ResponseWriter
	begun, closed bool
}

// send writes a JSON-RPC message as an event, and reports false if the client is gone.
func (s *stream) send(message []byte) bool { return s.write(event(message)) }

// keepAlive writes a comment, so that proxies leave the stream open.
func (s *stream) keepAlive() bool { return s.write([]byte(":\n\n")) }

func event(message []byte) []byte {
	if !utf8.Valid(message) {
		message = bytes.ToValidUTF8(message, []byte("\uFFFD"))
	}
	framed := slices.Concat([]byte("data: "), message, []byte("\n\n"))
	mcpconn.OneLine(framed[:len(framed)-2])
	return framed
}

func (s *stream) write(text []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", eventStreamType)
		s.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds a question back
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // it fails only where the write does
	_, err := s.w.Write(text)
	s.closed = err != nil || control.Flush() != nil
	_ = control.SetWriteDeadline(time.Time{})
	return !s.closed
}

// finish writes the last message. Nothing is written after it.
func (s *stream) finish(status int, header http.Header, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return
	case !s.begun:
		maps.Copy(s.w.Header(), header)
		s.w.WriteHeader(status)
	case len(body) > 0 && header.Get("Content-Type") != eventStreamType:
		body = event(body)
	}
	s.closed = true
	for piece := range slices.Chunk(body, writeBytes) {
		_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(writeTimeout)) // the server lifts it after the response
		if _, err := s.w.Write(piece); err != nil {
			return // the client has left
		}
	}
}

// A draft holds what the SDK answers, which becomes a stream's last message.
type draft struct {
	header http.Header
	status int
	bytes.Buffer
}

func (d *draft) Header() http.Header { return d.header }

func (d *draft) WriteHeader(status int) { d.status = status }
