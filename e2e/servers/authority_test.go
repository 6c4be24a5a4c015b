package servers

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/pkg/netguard"
)

func TestEachKindOfServerTrustsOnlyItsOwnAuthority(t *testing.T) {
	t.Parallel()
	cert, key := harness.Certificate(t)
	another, _ := harness.Certificate(t)
	mux := http.NewServeMux()
	mux.Handle("/mcp", harness.MCPHandler(harness.NewMCPServer()))
	mux.HandleFunc("/lamp", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "lit") })
	mux.HandleFunc("/api.json", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"openapi":"3.0.0","paths":{"/lamp":{"get":{"operationId":"described"}}}}`)
	})
	site := httptest.NewUnstartedServer(mux)
	site.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(cert, key))}}
	site.Config.ErrorLog = log.New(io.Discard, "", 0)
	site.StartTLS()
	t.Cleanup(func() {
		_ = site.Config.Close() // Close alone would wait for open streams
		site.Close()
	})
	byHand := func(tool string) object {
		return object{tool: object{"description": "Reads the lamp.", "method": "GET", "path": "/lamp"}}
	}
	instance, agent := bridge(t, object{
		"mcp":      object{"url": site.URL + "/mcp", "caFile": cert},
		"openapi":  object{"type": "openapi", "url": site.URL + "/api.json", "caCertificate": string(must(os.ReadFile(cert)))},
		"by-hand":  object{"type": "http-tools", "url": site.URL, "httpTools": byHand("defined"), "caFile": cert},
		"none":     object{"type": "http-tools", "url": site.URL, "httpTools": byHand("doubting")},
		"mistaken": object{"url": site.URL + "/mcp", "caFile": another},
	})

	harness.ExpectCall(t, agent, "echo", `{"a":1}`, `{"a":1}`)
	harness.ExpectCall(t, agent, "described", `{}`, "lit")
	harness.ExpectCall(t, agent, "defined", `{}`, "lit")
	// The others' connections to the same host are open at this moment.
	harness.ExpectCall(t, agent, "doubting", `{}`, "add that CA certificate")
	harness.WaitForServer(t, instance.Operator, "mistaken", netguard.BadCertificate.Code)
}
