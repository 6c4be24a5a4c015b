package source

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"queqiao/internal/slowlink"
	"queqiao/pkg/backoff"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
)

// HTTPS servers with their own default limits, unless LIMIT says otherwise. Each runs in a folder with cert.pem and key.pem.
const (
	nodeServer = `node -e 'const read = require("fs").readFileSync
require("https").createServer({cert: read("cert.pem"), key: read("key.pem")}, (q, r) => q.resume().on("end", () => r.end("done"))).listen(PORT, "127.0.0.1")'`
	uvicornServer = `python3 -c 'import uvicorn
async def app(scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"done"})
uvicorn.run(app, port=PORT, ssl_certfile="cert.pem", ssl_keyfile="key.pem", lifespan="off", log_level="error")'`
	nginxServer = `nginx -p . -c nginx.conf -e stderr`
	nginxConfig = `daemon off; master_process off; pid pid; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .; keepalive_timeout LIMIT;
server { listen 127.0.0.1:PORT ssl; ssl_protocols TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem; return 200 done; } }`
)

// An idleRule returns a function that makes one call, and reports whether its outcome is unknown.
type idleRule func(url string, roots *x509.CertPool) func(context.Context) (unknown bool)

func fixedRule(limit time.Duration) idleRule {
	return func(url string, roots *x509.CertPool) func(context.Context) bool {
		transport := netguard.Guard{}.Transport(true)
		transport.ForceAttemptHTTP2, transport.IdleConnTimeout = false, limit
		transport.TLSClientConfig = NewTransport(netguard.Guard{}, true).dialer.TLSClientConfig
		transport.TLSClientConfig.RootCAs = roots
		return func(ctx context.Context) bool {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("{}"))
			resp, err := transport.RoundTrip(req)
			if err != nil {
				return !closedFirst(err)
			}
			defer resp.Body.Close()
			_, err = io.Copy(io.Discard, resp.Body)
			return err != nil
		}
	}
}

func learntRule(b *testing.B, caller Caller) idleRule {
	return func(url string, roots *x509.CertPool) func(context.Context) bool {
		transport := NewTransport(netguard.Guard{}, true)
		transport.dialer.TLSClientConfig.RootCAs = roots
		b.Cleanup(transport.Close)
		client := NewClient(&clusterv1.Spec{Server: &v1.Server{Url: url}}, transport, nil).For(caller)
		return func(ctx context.Context) bool {
			got, err := fetch(ctx, client, http.MethodPost, url, "{}")
			if got != "200 done" && !MayHaveRun(err) {
				b.Errorf("got %q, %v", got, err)
			}
			return MayHaveRun(err)
		}
	}
}

// BenchmarkIdleLimits times calls to cross a server's close or to find their flow dropped, and counts the
// unknown outcomes under each rule. A fixed 90 s shows that the calls are timed well. It takes three minutes.
func BenchmarkIdleLimits(b *testing.B) {
	const s = time.Second
	rules := []idleRule{fixedRule(4 * s), fixedRule(90 * s), learntRule(b, Caller{IsCall: true}), learntRule(b, Caller{})}
	peers := []struct {
		name, command           string
		limit, dropAfter, pause time.Duration
	}{
		{name: "Node, at the 5 s that it announces", command: nodeServer, pause: 5 * s},
		{name: "Node, at 6 s", command: nodeServer, pause: 6 * s},
		{name: "uvicorn, 5 s", command: uvicornServer, pause: 5 * s},
		{name: "nginx, 2 s", command: nginxServer, limit: 2 * s, pause: 2 * s},
		{name: "nginx, 15 s", command: nginxServer, limit: 15 * s, pause: 15 * s},
		{name: "nginx, 75 s", command: nginxServer, limit: 75 * s, pause: 75 * s},
		{name: "NAT, 10 s", command: nginxServer, limit: 75 * s, dropAfter: 10 * s, pause: 12 * s},
		{name: "NAT, 30 s", command: nginxServer, limit: 75 * s, dropAfter: 30 * s, pause: 32 * s},
	}
	rows := make([][]tally, len(peers))
	var starts []func()
	for i, peer := range peers {
		target, roots := startHTTPS(b, peer.command, peer.limit)
		address := must(slowlink.Link{Target: target, RoundTrip: roundTrip, DropAfter: peer.dropAfter}.Start(b.Context()))
		rows[i] = make([]tally, len(rules))
		for j, rule := range rules {
			for early := -20 * time.Millisecond; early < 180*time.Millisecond; early += 20 * time.Millisecond {
				call := rule("https://"+address, roots)
				starts = append(starts, func() { rows[i][j].callEvery(b.Context(), peer.pause-early, call) })
			}
		}
	}
	var callers sync.WaitGroup
	for _, start := range starts {
		callers.Go(start)
		time.Sleep(10 * time.Millisecond) // or the first handshakes would queue
	}
	callers.Wait()
	fmt.Println("\n| unknown outcomes (mean round trips) | fixed 4 s | fixed 90 s | learnt | learnt, with no spares |")
	for i, peer := range peers {
		fmt.Print("| ", peer.name)
		for j := range rules {
			t := &rows[i][j]
			fmt.Printf(" | %d of %d (%.1f)", t.unknown, t.calls, t.took.Seconds()/roundTrip.Seconds()/float64(t.calls))
		}
		fmt.Println(" |")
	}
}

// A tally counts the calls that followed a pause.
type tally struct {
	mu             sync.Mutex
	calls, unknown int
	took           time.Duration
}

func (t *tally) callEvery(ctx context.Context, pause time.Duration, call func(context.Context) bool) {
	call(ctx)
	for end := time.Now().Add(160 * time.Second); time.Until(end) > pause && backoff.Sleep(ctx, pause); {
		start := time.Now()
		limited, cancel := context.WithTimeout(ctx, 5*time.Second)
		unknown := call(limited)
		cancel()
		t.mu.Lock()
		t.calls, t.took = t.calls+1, t.took+time.Since(start)
		if unknown {
			t.unknown++
		}
		t.mu.Unlock()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startHTTPS runs a server with httptest's certificate, on a port that httptest found free.
func startHTTPS(b *testing.B, command string, limit time.Duration) (address string, roots *x509.CertPool) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	address, roots = lender.Listener.Addr().String(), x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	_, port, _ := net.SplitHostPort(address)
	fill := strings.NewReplacer("PORT", port, "LIMIT", fmt.Sprint(limit.Seconds()))

	cmd := exec.CommandContext(b.Context(), "sh", "-c", "exec "+fill.Replace(command))
	cmd.Dir, cmd.Stderr = b.TempDir(), os.Stderr
	for name, data := range map[string][]byte{
		"cert.pem":   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		"key.pem":    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))}),
		"nginx.conf": []byte(fill.Replace(nginxConfig)),
	} {
		if err := os.WriteFile(filepath.Join(cmd.Dir, name), data, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() }) // it was killed
	for range 300 {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return address, roots
		}
		time.Sleep(100 * time.Millisecond)
	}
	b.Fatalf("%s did not start", strings.Fields(command)[0])
	return "", nil
}
