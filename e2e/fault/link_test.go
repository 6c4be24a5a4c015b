package fault_test

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// A link is a TCP forwarder on loopback that can be cut, frozen, and pointed elsewhere.
type link struct {
	address string
	frozen  sync.RWMutex // held while nothing may pass

	mu     sync.Mutex
	target string          // empty while cut
	intact context.Context // ends when the target changes
	sever  context.CancelFunc
}

func newLink(t testing.TB, target string) *link {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	l := &link{address: listener.Addr().String(), sever: func() {}}
	l.leadTo(target)
	t.Cleanup(func() {
		listener.Close()
		l.cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(near)
		}
	}()
	return l
}

func (l *link) cut() { l.leadTo("") }

// freeze holds all data back until thaw is called. Connections stay open, as those of a frozen process do.
func (l *link) freeze() (thaw func()) {
	l.frozen.Lock()
	return sync.OnceFunc(l.frozen.Unlock)
}

// A thawed reader returns only while its link is not frozen.
type thawed struct {
	link *link
	io.Reader
}

func (t thawed) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	t.link.frozen.RLock()
	defer t.link.frozen.RUnlock()
	return n, err
}

func (l *link) leadTo(target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sever()
	l.target = target
	l.intact, l.sever = context.WithCancel(context.Background())
}

func (l *link) forward(near net.Conn) {
	defer near.Close()
	l.mu.Lock()
	target, intact := l.target, l.intact
	l.mu.Unlock()
	if target == "" {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer context.AfterFunc(intact, func() { far.Close() })()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, thawed{l, near})
	}()
	_, _ = io.Copy(near, thawed{l, far})
}
