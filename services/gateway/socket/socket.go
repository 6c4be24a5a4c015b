// Package socket is one WebSocket to a Xiaozhi peer, on which Queqiao is the MCP server.
//
// It keeps no handshake state, because relays interleave many conversations on one socket.
// An idle socket costs one goroutine and one timer.
package socket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"queqiao/pkg/cause"
	"queqiao/pkg/gopool"
)

const (
	// maxRequestBytes is what one message on the bus can carry. A longer request gets an error.
	maxRequestBytes = 1 << 20
	// maxSkippedBytes is how much of an overlong frame is read past before the socket is given up.
	maxSkippedBytes = 16 << 20
	// writeTimeout is how long a peer may leave a frame unread.
	writeTimeout = 10 * time.Second
	// closeTimeout is for a busy peer to confirm a close. Until it has, a new socket could overlap this one.
	closeTimeout = 3 * time.Second
)

// A Host supplies a socket's tools. Its methods are called concurrently.
type Host interface {
	// ListTools returns the result of tools/list.
	ListTools() []byte
	// CallTool returns the whole reply frame, soon after ctx ends at the latest. params is nil or valid JSON.
	CallTool(ctx context.Context, id, params []byte) []byte
	// RefuseCall returns the whole reply frame for a call that will not run.
	RefuseCall(id []byte, why *cause.Error) []byte
}

// A Socket is one open WebSocket. Its methods never wait for the peer, unless they say so.
type Socket struct {
	conn       *websocket.Conn
	transport  net.Conn     // beneath any TLS, so that closing it cannot block
	goroutines *gopool.Pool // for calls
	host       Host         // set once, by Serve
	liveness   liveness

	writing sync.Mutex // held for each frame: gorilla allows one writer

	mu          sync.Mutex // guards what follows; never held across I/O
	pinger      *time.Timer
	calls       []*call // oldest first
	callBytes   int
	closeWanted bool      // it closes at the next idle moment
	retireTime  time.Time // when Retire was called, or a call that was running then ended
	replyTime   time.Time // when a call last ended
	refusing    bool      // new calls are turned away
	hungUp      bool      // our close frame is on its way
	ended       bool
	failure     *cause.Error // why we cut the connection
}

var frameBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Serve answers the peer until the socket ends, and cancels the calls still running then. After CloseWhenIdle,
// Retire or Close it returns nil or ErrCloseUnanswered. Any other error is a cause.
func (s *Socket) Serve(host Host) error {
	s.host = host
	s.conn.SetReadLimit(maxSkippedBytes)
	s.watchLiveness()
	for {
		_, reader, err := s.conn.NextReader()
		if err == nil {
			err = s.receive(reader)
		}
		if err != nil {
			return s.end(err)
		}
	}
}

func (s *Socket) receive(reader io.Reader) error {
	s.liveness.hear()
	frame := frameBuffers.Get().(*bytes.Buffer)
	defer frameBuffers.Put(frame)
	frame.Reset()
	if _, err := frame.ReadFrom(io.LimitReader(reader, maxRequestBytes)); err != nil {
		return err
	}
	if frame.Len() == maxRequestBytes {
		if _, err := io.Copy(io.Discard, reader); err != nil {
			return err
		}
	}
	s.respond(frame.Bytes())
	return nil
}

func (s *Socket) end(readErr error) error {
	s.mu.Lock()
	s.ended, s.refusing = true, true
	s.pinger.Stop()
	hungUp, failure := s.hungUp, s.failure
	s.mu.Unlock()
	s.interruptCalls()
	s.transport.Close()

	closed, ok := errors.AsType[*websocket.CloseError](readErr)
	switch {
	case hungUp && ok && closed.Code != websocket.CloseAbnormalClosure:
		return nil
	case hungUp:
		return ErrCloseUnanswered
	case failure != nil:
		return failure
	}
	return explain(readErr)
}

// write sends the parts as one text frame. A peer that does not take it in time loses the socket.
func (s *Socket) write(parts ...[]byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // gorilla only stores it
	frame, err := s.conn.NextWriter(websocket.TextMessage)
	if err == nil {
		for _, part := range parts {
			_, _ = frame.Write(part) // Close reports the failure
		}
		err = frame.Close()
	}
	// After any other failure, reading fails too, and may yet find a close frame that says why.
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		s.cut()
	}
}

// cut gives up on a peer that has stopped responding.
func (s *Socket) cut() {
	s.mu.Lock()
	s.failure = Unresponsive.New()
	s.mu.Unlock()
	s.transport.Close()
}
