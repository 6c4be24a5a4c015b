package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"go.opentelemetry.io/otel"

	"queqiao/internal/telemetry"
	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
)

const (
	// headerTimeout frees the connections of clients that never finish a request.
	headerTimeout = 10 * time.Second
	// flushTimeout is how long a stop waits for a trace collector.
	flushTimeout = 3 * time.Second
)

// listen opens the address that the named flag gave.
func (n *node) listen(flag, address string) (net.Listener, error) {
	if address == "" { // to net.Listen, this means every interface
		return nil, fmt.Errorf(tr("--%s needs a host and port, such as 127.0.0.1:0", "--%s 需要主机和端口，如 127.0.0.1:0"), flag)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf(tr("%w; choose another address with --%s", "%w；请用 --%s 换一个地址"), err, flag)
	}
	n.onStop(func() { _ = listener.Close() })
	return listener, nil
}

// reachable turns the address of a listener into one that this machine can dial.
func reachable(address string) string {
	if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr().IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", parsed.Port())
	}
	return address
}

// serveHTTP serves handler at the address that the named flag gave, and returns where that is.
func (n *node) serveHTTP(flag, address string, handler http.Handler) (string, error) {
	listener, err := n.listen(flag, address)
	if err != nil {
		return "", err
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
	}
	const maxConnections = 1000 // far more than probes and scrapers open
	limit.HTTPConnections(server, maxConnections)
	n.spawn(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve --%s: %w", flag, err)
		}
		return nil
	})
	return reachable(listener.Addr().String()), nil
}

func (n *node) startTelemetry(name string) (err error) {
	if n.MetricsListen != "" {
		if n.addresses.Metrics, err = n.serveHTTP("metrics-listen", n.MetricsListen, n.metrics.Handler()); err != nil {
			return err
		}
	}
	if n.OTLPEndpoint == "" {
		return nil
	}
	provider, err := telemetry.NewTracing(n.ctx, n.OTLPEndpoint, name, n.TraceRatio)
	if err != nil {
		return fmt.Errorf("--otlp-endpoint, --trace-ratio: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		n.log.Warn("traces not sent", cause.InChinese("链路追踪数据未能发送"), "err", err)
	}))
	n.tracer = provider.Tracer("queqiao")
	n.onStop(func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	})
	return nil
}
