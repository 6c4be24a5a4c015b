package upload

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/iotest"
)

func TestABodyThatTimesOutNamesTheLimitAndNoAddress(t *testing.T) {
	timeout := &net.OpError{Op: "read", Net: "tcp", Source: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, Err: os.ErrDeadlineExceeded}
	var err, refusal error
	Meter(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, err = io.ReadAll(r.Body)
		refusal = BodyOf(r).Refusal()
	})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", iotest.ErrReader(timeout)))
	if !tooSlow.Is(refusal) || err.Error() != "The request did not arrive within 2 minutes." {
		t.Errorf("reading gave %v, and the refusal is %v", err, refusal)
	}
}
