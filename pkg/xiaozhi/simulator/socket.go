package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/websocket"

	"queqiao/pkg/rawjson/jsonwalk"
)

// maxUnread bounds the frames kept for Next, which most users never call.
const maxUnread = 4096

// ErrClosed means that the socket ended before the reply came.
var ErrClosed = errors.New("the socket closed")

// A Socket is one WebSocket that a bridge opened.
type Socket struct {
	agent        *Agent
	conn         *websocket.Conn
	conversation string // a relay's prefix for ids
	done         chan struct{}
	arrived      chan struct{} // signals that unread grew
	ending       sync.Once
	closeCode    int // set before done closes

	dismissed  bool   // sent a close frame; guarded by agent.mu
	handshaken bool   // guarded by agent.mu
	tools      []Tool // listed in the handshake; set before handshaken

	writing sync.Mutex

	mu        sync.Mutex
	keepAlive *time.Timer
	nextID    int
	freeIDs   []string // answered, so a relay may use them again
	waiting   map[string]chan []byte
	unread    [][]byte
}

func newSocket(agent *Agent, conn *websocket.Conn) *Socket {
	habits := profiles[agent.profile]
	s := &Socket{
		agent: agent, conn: conn, conversation: uuid.NewString(), nextID: habits.firstID,
		done: make(chan struct{}), arrived: make(chan struct{}, 1), waiting: map[string]chan []byte{},
	}
	conn.SetReadLimit(habits.maxFrameBytes)
	conn.SetCloseHandler(func(code int, _ string) error {
		s.end(code) // before the echo, after which the bridge may dial again
		return s.control(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""))
	})
	s.schedulePing()
	return s
}

// Done is closed when the socket has ended.
func (s *Socket) Done() <-chan struct{} { return s.done }

// CloseCode waits for the socket to end, and returns the code in the bridge's close frame, or 1006 without one.
func (s *Socket) CloseCode(ctx context.Context) (int, error) {
	select {
	case <-s.done:
		return s.closeCode, nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for the socket to close: %w", ctx.Err())
	}
}

// Close sends a close frame, and returns once the bridge has answered it or the close timeout has passed.
func (s *Socket) Close(code int, reason string) {
	s.agent.update(func() { s.dismissed = true })
	_ = s.conn.SetReadDeadline(time.Now().Add(s.agent.server.config.CloseTimeout))
	_ = s.control(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason))
	<-s.done
}

// Drop ends the connection without a close frame, as a crash would.
func (s *Socket) Drop() {
	s.end(websocket.CloseAbnormalClosure)
	_ = s.conn.Close()
}

// Send writes one text frame as it is. Any reply goes to Next.
func (s *Socket) Send(frame string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.conn.WriteMessage(websocket.TextMessage, []byte(frame)) != nil {
		return ErrClosed
	}
	return nil
}

// Next returns the oldest frame that no request was waiting for, such as a notification.
func (s *Socket) Next(ctx context.Context) (string, error) {
	for ended := false; ; {
		s.mu.Lock()
		if len(s.unread) > 0 {
			frame := s.unread[0]
			s.unread = s.unread[1:]
			s.mu.Unlock()
			return string(frame), nil
		}
		s.mu.Unlock()
		if ended {
			return "", ErrClosed
		}
		select {
		case <-s.arrived:
		case <-s.done:
			ended = true
		case <-ctx.Done():
			return "", fmt.Errorf("wait for a frame: %w", ctx.Err())
		}
	}
}

// Request sends a request with an id of the profile's kind and returns the whole reply frame.
// params is JSON, or empty for none.
func (s *Socket) Request(ctx context.Context, method, params string) ([]byte, error) {
	s.mu.Lock()
	var id string
	if last := len(s.freeIDs) - 1; last >= 0 {
		id, s.freeIDs = s.freeIDs[last], s.freeIDs[:last]
	} else {
		id = s.formatID(s.conversation, s.nextID)
		s.nextID++
	}
	s.mu.Unlock()
	reply, err := s.exchange(ctx, id, method, params)
	if err == nil && s.agent.profile == Relay {
		s.mu.Lock()
		s.freeIDs = append(s.freeIDs, id)
		s.mu.Unlock()
	}
	return reply, err
}

func (s *Socket) formatID(conversation string, n int) string {
	if s.agent.profile == Relay {
		return fmt.Sprintf(`"%s_n_%d"`, conversation, n)
	}
	return strconv.Itoa(n)
}

func (s *Socket) exchange(ctx context.Context, id, method, params string) ([]byte, error) {
	reply := make(chan []byte, 1)
	s.mu.Lock()
	s.waiting[id] = reply
	s.mu.Unlock()
	if params != "" {
		params = `,"params":` + params
	}
	if err := s.Send(`{"id":` + id + `,"jsonrpc":"2.0","method":"` + method + `"` + params + `}`); err != nil {
		return nil, fmt.Errorf("send %s: %w", method, err)
	}
	select {
	case frame := <-reply:
		return frame, nil
	case <-s.done:
		if len(reply) > 0 {
			return <-reply, nil
		}
		return nil, fmt.Errorf("wait for %s: %w", method, ErrClosed)
	case <-ctx.Done():
		s.mu.Lock()
		delete(s.waiting, id)
		s.mu.Unlock()
		return nil, fmt.Errorf("wait for %s: %w", method, ctx.Err())
	}
}

func (s *Socket) read() {
	defer s.Drop()
	for {
		_, frame, err := s.conn.ReadMessage()
		if err != nil {
			return
		}
		if limit := profiles[s.agent.profile].maxResultBytes; limit > 0 && len(frame) > limit && jsonwalk.At(frame, "result", "tools") == nil {
			return
		}
		s.deliver(frame)
	}
}

func (s *Socket) deliver(frame []byte) {
	id := string(jsonwalk.Get(frame, "id"))
	s.mu.Lock()
	reply, awaited := s.waiting[id]
	delete(s.waiting, id)
	if !awaited && len(s.unread) < maxUnread {
		s.unread = append(s.unread, frame)
	}
	s.mu.Unlock()
	if awaited {
		reply <- frame
		return
	}
	if id != "" {
		s.agent.update(func() { s.agent.stats.Strays++ })
	}
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *Socket) end(code int) {
	s.ending.Do(func() {
		s.closeCode = code
		s.agent.detach(s)
		close(s.done)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.keepAlive.Stop()
	})
}

func (s *Socket) control(kind int, payload []byte) error {
	return s.conn.WriteControl(kind, payload, time.Now().Add(s.agent.server.config.CloseTimeout))
}

func (s *Socket) schedulePing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keepAlive = time.AfterFunc(cmp.Or(s.agent.server.config.KeepAlive, profiles[s.agent.profile].keepAlive), func() {
		var err error
		if s.agent.profile == Relay {
			err = s.control(websocket.PingMessage, nil)
		} else {
			_, err = s.Request(context.Background(), "ping", "{}")
		}
		if err == nil {
			s.schedulePing()
		}
	})
}
