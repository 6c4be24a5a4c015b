package api

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

func TestASurplusConnectionDisplacesASilentOneButNoRequest(t *testing.T) {
	t.Parallel()
	entered, finish := make(chan struct{}, 2), make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		entered <- struct{}{}
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	}))
	server.Config.ConnState = newConnections(2).changed
	server.Start()
	t.Cleanup(server.Close)

	dial := func() net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		return conn
	}
	request := func() net.Conn {
		conn := dial()
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: test\r\n\r\n")
		select {
		case <-entered:
		case <-time.After(time.Minute):
			t.Fatal("a request was not served")
		}
		return conn
	}
	expectClosed := func(what string, conn net.Conn) {
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("%s stayed open", what)
		}
	}

	first, silent, second := request(), dial(), request()
	expectClosed("the silent connection", silent)
	expectClosed("a connection that found all others busy", dial())
	close(finish)
	for _, conn := range []net.Conn{first, second} {
		if status, err := bufio.NewReader(conn).ReadString('\n'); status != "HTTP/1.1 200 OK\r\n" {
			t.Errorf("a request under way got %q, %v", status, err)
		}
	}
}

func TestConnectionsThatEndOrAreHandedOverFreeTheirPlaces(t *testing.T) {
	t.Parallel()
	c := newConnections(1)
	for _, last := range []http.ConnState{http.StateClosed, http.StateHijacked, http.StateClosed} {
		conn := &net.TCPConn{}
		for _, state := range []http.ConnState{http.StateNew, http.StateActive, http.StateIdle, http.StateActive, last} {
			if c.track(conn, state) != nil {
				t.Fatalf("one connection was too many when it became %v", state)
			}
		}
	}
}
