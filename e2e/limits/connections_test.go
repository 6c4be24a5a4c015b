package limits_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
)

func TestIdleAndSlowStrangersLockNobodyOut(t *testing.T) {
	t.Parallel()
	const descriptors = 512
	b := startBridge(t, usualGrowth)
	limitDescriptors(t, b.Pid(), descriptors)
	web, grpc := strings.TrimPrefix(b.URL, "http://"), b.Operator.Target()
	for _, stranger := range []struct{ name, address, says string }{
		{"slow bodies", web, "POST /api/v1/auth:signIn HTTP/1.1\r\nHost: " + web + "\r\nContent-Length: 100\r\n\r\n{"},
		{"slow bodies that nobody reads", web, "POST /healthz HTTP/1.1\r\nHost: " + web + "\r\nContent-Length: 100\r\n\r\n{"},
		{"idle gRPC", grpc, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"}, // the preface, and empty settings
	} {
		t.Run(stranger.name, func(t *testing.T) {
			for range descriptors + 50 {
				conn := must(net.DialTimeout("tcp", stranger.address, harness.Patience))
				defer conn.Close()
				_, _ = io.WriteString(conn, stranger.says) // it may have been closed already
			}
			probe := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 20 * time.Second}
			if response, err := probe.Get(b.URL + "/healthz"); err != nil {
				t.Error(err)
			} else if response.Body.Close(); response.StatusCode != http.StatusOK {
				t.Error(response.Status)
			}
			newcomer := must(rpc.Dial(grpc, nil, b.OperatorToken))
			defer newcomer.Close()
			if _, err := v1.NewEndpointServiceClient(newcomer).ListEndpoints(harness.Context(t), &v1.ListEndpointsRequest{}); err != nil {
				t.Error(err)
			}
			// A new server needs a new connection.
			if _, err := discover(t, b.Operator, &v1.Server{Url: startServer(t).url}); err != nil {
				t.Errorf("reach a server: %v", err)
			}
		})
	}
	b.expectUnharmed(t)
}
