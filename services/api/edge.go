package api

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"

	"queqiao/pkg/cause"
	"queqiao/pkg/dialrelay"
	"queqiao/pkg/upload"
)

var wrongHost = &cause.Kind{
	Code: "wrong_host",
	EN:   "Queqiao listens on loopback and does not answer to the name %q. Behind a proxy, set --public-url to the address that you use.",
	ZH:   "鹊桥仅监听本机回环地址，不接受主机名 %q。如果使用了反向代理，请将 --public-url 设为实际访问地址。",
}

// An edge does what every request needs before it is routed.
type edge struct {
	next       http.Handler
	public     *url.URL
	onLoopback bool
}

func (e *edge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A dial-in URL holds its own token, and often arrives through a tunnel under another name.
	if e.onLoopback && !e.answersTo(r.Host) && !strings.HasPrefix(r.URL.Path, dialrelay.Path) {
		refusal := wrongHost.New(r.Host).Cause
		http.Error(w, refusal.GetMessage()+"\n"+refusal.GetMessageZh(), http.StatusForbidden)
		return
	}
	if r.ContentLength != 0 {
		// The server lifts the deadline once the body is read. It fails only on a closed connection.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(upload.BodyTimeout))
	}
	// The registry throttles by the client's address.
	ctx := metadata.AppendToOutgoingContext(r.Context(), "x-forwarded-for", e.clientAddress(r))
	e.next.ServeHTTP(w, r.WithContext(ctx))
}

// answersTo stops DNS rebinding, by which a web page reaches a loopback port under a name of its own.
func (e *edge) answersTo(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost") || strings.EqualFold(name, e.public.Hostname())
}

// clientAddress believes X-Forwarded-For only from what must be the operator's proxy:
// a private peer, when the public URL is https, which this server does not speak itself.
func (e *edge) clientAddress(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	if e.public.Scheme == "https" && (peer.Addr().IsLoopback() || peer.Addr().IsPrivate()) {
		hops := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
		if client, err := netip.ParseAddr(strings.TrimSpace(hops[strings.LastIndex(hops, ",")+1:])); err == nil {
			return client.WithZone("").String()
		}
	}
	return peer.Addr().WithZone("").String()
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// endingWith cancels next's requests when ctx ends. It is for streams, which a drain would wait for in vain.
func endingWith(ctx context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		next.ServeHTTP(w, r.WithContext(request))
	})
}
