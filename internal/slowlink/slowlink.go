// Package slowlink makes a server on loopback seem far away, for benchmarks.
package slowlink

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Link forwards TCP connections, with delay.
type Link struct {
	Target string
	// RoundTrip is charged for each exchange, and once more for the TCP handshake.
	RoundTrip time.Duration
	// DropAfter, if set, is the silence after which a flow is forgotten as a NAT would: nothing passes, not even a close.
	DropAfter time.Duration
}

// Start returns the address on which l listens until ctx ends.
func (l Link) Start(ctx context.Context) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(ctx, near)
		}
	}()
	return listener.Addr().String(), nil
}

func (l Link) forward(ctx context.Context, near net.Conn) {
	defer near.Close()
	time.Sleep(l.RoundTrip)
	far, err := net.Dial("tcp", l.Target)
	if err != nil {
		return
	}
	defer far.Close()
	defer context.AfterFunc(ctx, func() { near.Close(); far.Close() })()

	var last atomic.Int64
	last.Store(time.Now().UnixNano())
	passes := func() bool {
		if l.DropAfter > 0 && time.Since(time.Unix(0, last.Load())) > l.DropAfter {
			return false
		}
		last.Store(time.Now().UnixNano())
		return true
	}
	var both sync.WaitGroup
	both.Go(func() { l.carry(near, far, passes) })
	both.Go(func() { l.carry(far, near, passes) })
	both.Wait()
	if !passes() { // a client that has closed only its half must hear nothing
		<-ctx.Done()
	}
}

// carry passes on one direction's bytes, and then its end.
func (l Link) carry(from, to net.Conn, passes func() bool) {
	type packet struct {
		data []byte
		last bool
		due  time.Time
	}
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		for buffer, ended := make([]byte, 16<<10), false; !ended; {
			n, err := from.Read(buffer)
			if ended = err != nil; passes() {
				packets <- packet{bytes.Clone(buffer[:n]), ended, time.Now().Add(l.RoundTrip / 2)}
			}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction notices any failure
		if p.last {
			_ = to.(*net.TCPConn).CloseWrite()
		}
	}
}
