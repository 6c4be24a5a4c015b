package source

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/netutil"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

const roundTrip = 100 * time.Millisecond

// A farServer is an HTTPS server one round trip away, in fake time.
type farServer struct {
	idleLimit, unusedLimit time.Duration
	announces              string        // as Keep-Alive
	dropsAfter             time.Duration // of silence, a NAT forgets a flow
	oneAtATime             bool

	client                   *Client
	accepted                 chan net.Conn
	closing                  sync.Once
	dials, resumed, requests atomic.Int32
}

func (f *farServer) Accept() (net.Conn, error) {
	if c, open := <-f.accepted; open {
		return c, nil
	}
	return nil, net.ErrClosed
}
func (f *farServer) Close() error   { f.closing.Do(func() { close(f.accepted) }); return nil }
func (f *farServer) Addr() net.Addr { return &net.TCPAddr{} }

func (f *farServer) run(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		f.accepted = make(chan net.Conn, 16)
		server := &httptest.Server{Listener: f, EnableHTTP2: true, TLS: &tls.Config{
			NextProtos: []string{"h2", "http/1.1"}, CurvePreferences: []tls.CurveID{tls.X25519},
		}}
		if f.oneAtATime {
			server.Listener = netutil.LimitListener(f, 1)
		}
		server.Config = &http.Server{
			IdleTimeout: f.idleLimit, ReadHeaderTimeout: f.unusedLimit, ErrorLog: log.New(io.Discard, "", 0),
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if f.requests.Add(1); r.TLS.DidResume {
					f.resumed.Add(1)
				}
				w.Header().Set("Keep-Alive", f.announces)
				fmt.Fprint(w, "done")
			}),
		}
		server.StartTLS()
		transport := newTransport(&http.Transport{DialContext: f.dial})
		transport.dialer.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
		f.client = NewClient(&clusterv1.Spec{Server: &v1.Server{Url: "https://example.com"}}, transport, nil)
		defer func() {
			transport.Close()
			time.Sleep(time.Hour)
			server.Close()
		}()
		test(t)
	})
}

// A pipeEnd reads from one pipe and writes to another, so that it can close one half.
type pipeEnd struct {
	net.Conn
	out net.Conn
}

func (e pipeEnd) Write(p []byte) (int, error) { return e.out.Write(p) }
func (e pipeEnd) CloseWrite() error           { return e.out.Close() }
func (e pipeEnd) Close() error                { e.out.Close(); return e.Conn.Close() }

func (f *farServer) dial(context.Context, string, string) (net.Conn, error) {
	f.dials.Add(1)
	time.Sleep(roundTrip)
	var mu sync.Mutex
	last := time.Now()
	passes := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if f.dropsAfter > 0 && time.Since(last) > f.dropsAfter {
			return false
		}
		last = time.Now()
		return true
	}
	oneWay := func() (in, out net.Conn) {
		in, from := net.Pipe()
		to, out := net.Pipe()
		arrivals := make(chan func(), 64)
		go func() {
			for arrive := range arrivals {
				arrive()
			}
		}()
		go func() {
			defer close(arrivals)
			for err := error(nil); err == nil; {
				var n int
				data := make([]byte, 4<<10)
				n, err = from.Read(data)
				if due, ended := time.Now().Add(roundTrip/2), err != nil; passes() {
					arrivals <- func() {
						if time.Sleep(time.Until(due)); ended {
							to.Close()
						}
						_, _ = to.Write(data[:n])
					}
				}
			}
		}()
		return in, out
	}
	clientOut, serverIn := oneWay()
	serverOut, clientIn := oneWay()
	f.accepted <- pipeEnd{serverIn, serverOut}
	return pipeEnd{clientIn, clientOut}, nil
}

// request returns the round trips that a request took.
func (f *farServer) request(t *testing.T, isCall bool) int {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	start := time.Now()
	if got, err := fetch(ctx, f.client.For(Caller{IsCall: isCall}), "POST", "https://example.com", "{}"); got != "200 done" {
		t.Fatalf("got %q, %v", got, err)
	}
	return int(time.Since(start) / roundTrip)
}

func TestCallsInAConversationFindAConnection(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]*farServer{
		"patient":          {idleLimit: 75 * time.Second, unusedLimit: time.Minute},
		"hasty":            {idleLimit: 5 * time.Second, unusedLimit: 5 * time.Second},
		"behind a NAT":     {dropsAfter: 6 * time.Second},
		"hasty with spare": {idleLimit: 75 * time.Second, unusedLimit: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			f.run(t, func(t *testing.T) {
				f.client.ExpectCalls()
				pauses := []time.Duration{2, 8, 15, 19, 60}
				for _, pause := range pauses {
					time.Sleep(pause * time.Second)
					if took := f.request(t, true); took != 1 {
						t.Errorf("after %d s, a call took %d round trips", pause, took)
					}
				}
				before := f.dials.Load()
				time.Sleep(conversation)
				spares := f.dials.Load() - before
				if spares > int32(conversation/spareGap) || name == "patient" && spares > 6 {
					t.Errorf("%d spares followed the last call", spares)
				}
				time.Sleep(2 * poolLife)
				if f.dials.Load() != before+spares || int(f.requests.Load()) != len(pauses) || f.resumed.Load() == 0 {
					t.Errorf("%d dials while idle, %d requests, %d on resumed TLS", f.dials.Load()-before-spares, f.requests.Load(), f.resumed.Load())
				}
				f.client.transport.mu.Lock()
				defer f.client.transport.mu.Unlock()
				if left := len(f.client.transport.pools); left != 0 {
					t.Errorf("%d pools are left", left)
				}
			})
		})
	}
}

func TestProbesKeepOneConnectionForAnHour(t *testing.T) {
	t.Parallel()
	f := &farServer{idleLimit: 75 * time.Second}
	f.run(t, func(t *testing.T) {
		for range time.Hour / (15 * time.Second) {
			f.request(t, false)
			time.Sleep(15 * time.Second)
		}
		if took := f.request(t, true); took != 1 || f.dials.Load() > 3 {
			t.Errorf("a call took %d round trips, after %d dials", took, f.dials.Load())
		}
	})
}

// Each request here would cross the server's close, or be lost, if it used the connection of the one before.
func TestNoRequestMeetsAnIdleLimit(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		*farServer
		pause time.Duration
	}{
		"of 5 s":             {&farServer{idleLimit: 5 * time.Second}, 5 * time.Second},
		"of 15 s":            {&farServer{idleLimit: 15 * time.Second}, 15 * time.Second},
		"of 2 s, announced":  {&farServer{idleLimit: 2 * time.Second, announces: "max=9, timeout=2"}, 2 * time.Second},
		"that is overstated": {&farServer{idleLimit: 10 * time.Second, announces: "timeout=75"}, 10 * time.Second},
		"of a silent NAT":    {&farServer{idleLimit: 75 * time.Second, dropsAfter: 10 * time.Second}, 12 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			test.run(t, func(t *testing.T) {
				for range 8 {
					test.request(t, false)
					time.Sleep(test.pause - roundTrip/2)
				}
			})
		})
	}
}

func TestAShortLimitIsLearntFromOneClose(t *testing.T) {
	t.Parallel()
	f := &farServer{idleLimit: 2 * time.Second}
	f.run(t, func(t *testing.T) {
		for _, pause := range []time.Duration{3 * time.Second, f.idleLimit - roundTrip/2, 0} {
			f.request(t, false)
			time.Sleep(pause)
		}
	})
}

func TestOnlyOneRequestCrossesAShortLimit(t *testing.T) {
	t.Parallel()
	f := &farServer{idleLimit: 2 * time.Second}
	f.run(t, func(t *testing.T) {
		for i := range 6 {
			if _, err := fetch(t.Context(), f.client, "POST", "https://example.com", "{}"); MayHaveRun(err) != (i == 1) {
				t.Errorf("request %d: %v", i, err)
			}
			time.Sleep(f.idleLimit - roundTrip/2)
		}
	})
}

func TestAServerThatTakesOneConnectionAtATimeIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := &farServer{oneAtATime: true}
	f.run(t, func(t *testing.T) {
		for range 5 {
			if took := f.request(t, true); took > 3 {
				t.Errorf("a call took %d round trips", took)
			}
			time.Sleep(12 * time.Second)
		}
	})
}

func TestOnlyConfiguredHTTPSOriginsAreKeptWarm(t *testing.T) {
	t.Parallel()
	client := newClient(&v1.Server{Url: "https://a.test", Openapi: &v1.OpenApiSource{BaseUrl: "http://b.test"}}, nil)
	defer client.transport.Close()
	for address, want := range map[string]bool{"https://a.test/x": true, "http://b.test": false, "https://c.test": false} {
		u, _ := url.Parse(address)
		p := client.transport.lockPool(client.originOf(u))
		if p.mu.Unlock(); p.mayWarm != want {
			t.Errorf("%s is kept warm: %t", address, p.mayWarm)
		}
	}
}

func TestDialAddress(t *testing.T) {
	for address, want := range map[string]string{"https://鹊桥.test": "xn--6yvq31j.test:443", "http://[::1]": "[::1]:80", "http://a_b:81": "a_b:81"} {
		if u, _ := url.Parse(address); dialAddress(u) != want {
			t.Errorf("dialAddress(%s) = %s", address, dialAddress(u))
		}
	}
}

func TestABurstFindsTheConnectionsOfTheLast(t *testing.T) {
	t.Parallel()
	const burst = maxIdle + 20
	for othersOpen, wantDials := range map[int64]int32{0: burst, maxOpen: 2*burst - maxIdle} {
		f := &farServer{}
		f.run(t, func(t *testing.T) {
			f.client.transport.maxOpen = maxOpen // whatever this machine's limit on files
			f.client.transport.open.Add(othersOpen)
			for range 2 {
				var running sync.WaitGroup
				for range burst {
					running.Go(func() { f.request(t, false) })
				}
				running.Wait()
			}
			if dials := f.dials.Load(); dials != wantDials {
				t.Errorf("beside %d other connections: %d dials, want %d", othersOpen, dials, wantDials)
			}
		})
	}
}
