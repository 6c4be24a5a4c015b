package limit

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

// scaled returns the Max that comes to most on this machine.
func scaled(most int) int { return (most*fullDescriptors-1)/descriptors() + 1 }

func TestANewConnectionDisplacesOneThatWaitsBeforeAnyThatIsServed(t *testing.T) {
	t.Parallel()
	entered, finish := make(chan struct{}, 8), make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, 1)
		entered <- struct{}{}
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	}))
	HTTPConnections(server.Config, scaled(3))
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
	post := func(length int, body string) net.Conn {
		conn := dial()
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", length, body)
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

	oldest, silent, slow := post(0, ""), dial(), post(100, "x")
	second := post(1, "x")
	expectClosed("the silent connection", silent)
	third := post(0, "")
	expectClosed("the slow body", slow)
	fourth := post(0, "")
	expectClosed("the oldest, when all were busy", oldest)
	close(finish)
	for _, conn := range []net.Conn{second, third, fourth} {
		if status, err := bufio.NewReader(conn).ReadString('\n'); status != "HTTP/1.1 200 OK\r\n" {
			t.Errorf("a request under way got %q, %v", status, err)
		}
	}
}

func TestARemovedConnectionFreesItsPlaceForGood(t *testing.T) {
	c := Connections{Max: scaled(1)}
	removed, peer := net.Pipe()
	c.Add(removed)
	c.Remove(removed)
	c.SetBusy(removed, true)
	c.Add(peer)
	if err := removed.SetDeadline(time.Time{}); err != nil || len(c.places) != 1 {
		t.Errorf("%d connections are counted, and the removed one says %v", len(c.places), err)
	}
}
