package socket

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"queqiao/pkg/cause"
)

const (
	// maxCalls and maxCallBytes bound what one peer can make us hold. An agent runs a few calls at a time.
	maxCalls     = 256
	maxCallBytes = 8 << 20
	// retirePatience is how long a retiring socket hopes for an idle moment before it turns calls away.
	retirePatience = 2 * time.Second
	// replyLinger is a slow round trip. An agent that chains calls sends the next as soon as it has a reply,
	// so a close right behind that reply would cross it.
	replyLinger = 300 * time.Millisecond
	// closeGrace lets quick calls finish when a socket must close now, and cutAfter is a slow round trip for the close.
	closeGrace, cutAfter = 300 * time.Millisecond, time.Second
)

// A call is one tools/call in flight. Two may share an id, because relays reuse them.
type call struct {
	id, params []byte
	cancel     context.CancelCauseFunc
	// early calls were running when the socket began to retire.
	early bool
	// answered calls only wait to be written. Their context lasts until then, since the host counts their memory by it.
	answered atomic.Bool
}

func (s *Socket) startCall(id, params []byte) {
	ctx, cancel := context.WithCancelCause(context.Background())
	c := &call{id: bytes.Clone(id), params: bytes.Clone(params), cancel: cancel}
	if refusal := s.admit(c); refusal != nil {
		cancel(nil)
		s.write(s.host.RefuseCall(c.id, refusal.New()))
		return
	}
	s.goroutines.Go(func() {
		frame := s.host.CallTool(ctx, c.id, c.params)
		c.answered.Store(true)
		s.write(frame)
		s.finishCall(c)
	})
}

func (s *Socket) admit(c *call) (refusal *cause.Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusing {
		return Reconnecting
	}
	if len(s.calls) >= maxCalls || s.callBytes+len(c.params) > maxCallBytes {
		return TooManyCalls
	}
	s.calls = append(s.calls, c)
	s.callBytes += len(c.params)
	return nil
}

func (s *Socket) finishCall(c *call) {
	c.cancel(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.calls, c)
	s.calls = slices.Delete(s.calls, i, i+1)
	s.callBytes -= len(c.params)
	s.replyTime = time.Now()
	if c.early {
		s.retireTime = s.replyTime
	}
	if s.closeWanted {
		s.advanceRetirement()
	}
}

// cancelCall cancels the newest call with this id. The call is still answered.
func (s *Socket) cancelCall(id []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range slices.Backward(s.calls) {
		if bytes.Equal(c.id, id) && !c.answered.Load() {
			c.cancel(nil)
			return
		}
	}
}

func (s *Socket) interruptCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		c.cancel(Interrupted.New())
	}
}

// CloseWhenIdle closes the socket cleanly once no call is running or has just ended.
// Until then it takes every call, however long that is.
func (s *Socket) CloseWhenIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closeWanted {
		s.closeWanted = true
		s.advanceRetirement()
	}
}

// Retire is CloseWhenIdle for a socket that cannot stay. If no idle moment comes, it turns new calls away to make one.
func (s *Socket) Retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.retireTime.IsZero() {
		return
	}
	s.closeWanted, s.retireTime = true, time.Now()
	for _, c := range s.calls {
		c.early = true
	}
	s.advanceRetirement()
}

// Close closes the socket cleanly and soon. Calls that are still running then are answered as interrupted.
func (s *Socket) Close() {
	s.mu.Lock()
	s.refusing = true
	s.mu.Unlock()
	s.Retire()
	time.AfterFunc(closeGrace, s.interruptCalls)
	time.AfterFunc(closeGrace+cutAfter, func() { s.transport.Close() }) // the replies may be stuck
}

// advanceRetirement runs with s.mu held.
func (s *Socket) advanceRetirement() {
	impatient := !s.retireTime.IsZero() && time.Since(s.retireTime) > retirePatience
	if len(s.calls) > 0 {
		// A socket that is never idle has to be made so.
		s.refusing = s.refusing || !s.calls[0].early && impatient
		return
	}
	if s.hungUp || s.ended {
		return
	}
	if linger := replyLinger - time.Since(s.replyTime); linger > 0 && !s.refusing && !impatient {
		time.AfterFunc(linger, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.advanceRetirement()
		})
		return
	}
	s.hungUp, s.refusing = true, true
	time.AfterFunc(closeTimeout, func() { s.transport.Close() })
	go func() {
		// If this fails, the timer ends the socket.
		_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Time{})
	}()
}
