package socket

import (
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

// checkTick gathers the checks of many sockets, since waking the process costs more than a ping.
const checkTick = 100 * time.Millisecond

// origin is what instants here are counted from.
var origin = time.Now()

// A liveness judges a peer by pongs, since hours without a request are normal. Any frame does as well as a pong.
type liveness struct {
	pingAfter, pongTimeout time.Duration
	heard, pinged          atomic.Int64 // when it last was
}

func (l *liveness) hear() { l.heard.Store(int64(time.Since(origin))) }

func untilCheck(wait time.Duration) time.Duration {
	return wait + checkTick - (time.Since(origin)+wait)%checkTick
}

func (s *Socket) watchLiveness() {
	s.liveness.hear()
	s.conn.SetPongHandler(func(string) error {
		s.liveness.hear()
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pinger = time.AfterFunc(untilCheck(s.liveness.pingAfter), s.checkLiveness)
}

func (s *Socket) checkLiveness() {
	l, now := &s.liveness, time.Since(origin)
	heard := l.heard.Load()
	if heard < l.pinged.Load() {
		s.cut()
		return
	}
	wait := time.Duration(heard) + l.pingAfter - now
	if wait <= 0 {
		l.pinged.Store(int64(now))
		_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout)) // then no pong comes
		wait = l.pongTimeout
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.pinger.Reset(untilCheck(wait))
	}
}
