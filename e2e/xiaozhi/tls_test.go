package xiaozhi_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

type certificate struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue returns a certificate that parent has signed, or that signs itself if parent is nil.
func issue(parent *certificate, template x509.Certificate) *certificate {
	c := &certificate{&template, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	if parent == nil {
		parent = c
	}
	template.NotBefore, template.BasicConstraintsValid = time.Now().Add(-48*time.Hour), true
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(24 * time.Hour)
	}
	c.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &template, parent.Certificate, c.key.Public(), parent.key))))
	return c
}

func authority(parent *certificate, name string) *certificate {
	return issue(parent, x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign})
}

func TestSecureSocketsCheckTheWholeChain(t *testing.T) {
	t.Parallel()
	root := authority(nil, "root")
	middle, stranger := authority(root, "intermediate"), authority(authority(nil, "root"), "intermediate")
	loopback := []net.IP{net.IPv4(127, 0, 0, 1)}
	leaf := issue(middle, x509.Certificate{IPAddresses: loopback})
	agents, endpoints := map[string]*simulator.Agent{}, harness.Object{}
	for name, chain := range map[string][]*certificate{
		"good":               {leaf, middle},
		"no-intermediate":    {leaf},
		"another-root":       {issue(stranger, x509.Certificate{IPAddresses: loopback}), stranger},
		"another-name":       {issue(middle, x509.Certificate{DNSNames: []string{"example.com"}}), middle},
		"expired":            {issue(middle, x509.Certificate{IPAddresses: loopback, NotAfter: time.Now().Add(-time.Hour)}), middle},
		"signed-by-a-server": {issue(leaf, x509.Certificate{IPAddresses: loopback}), leaf, middle},
	} {
		served := tls.Certificate{PrivateKey: chain[0].key}
		for _, c := range chain {
			served.Certificate = append(served.Certificate, c.Raw)
		}
		sim := must(simulator.Start(simulator.Config{TLS: &tls.Config{Certificates: []tls.Certificate{served}}, InitializeTimeout: harness.Patience}))
		t.Cleanup(sim.Close)
		agents[name] = sim.NewAgent(simulator.Cloud)
		endpoints[name] = harness.Object{"url": agents[name].URL()}
	}
	rootFile := filepath.Join(t.TempDir(), "root.pem")
	if err := os.WriteFile(rootFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	instance := harness.Serve(t, harness.Options{Env: []string{"SSL_CERT_FILE=" + rootFile}, Config: harness.Object{
		"endpoints":  endpoints,
		"mcpServers": harness.Object{"test": harness.Object{"url": harness.ServeHTTP(t, harness.MCPHandler(harness.NewMCPServer()))}},
	}})

	harness.ExpectCall(t, agents["good"], "echo", `{"text":"鹊桥"}`, "鹊桥")
	harness.Eventually(t, func() error {
		listed, err := v1.NewEndpointServiceClient(instance.Operator).ListEndpoints(harness.Context(t), &v1.ListEndpointsRequest{})
		if len(listed.GetEndpoints()) != len(agents) {
			return fmt.Errorf("got %v, %w", listed, err)
		}
		for _, endpoint := range listed.GetEndpoints() {
			if refused := endpoint.GetStatus().GetCause().GetCode() == "bad_certificate"; refused == (endpoint.GetName() == "good") {
				return fmt.Errorf("%s has the status %v", endpoint.GetName(), endpoint.GetStatus())
			}
		}
		return nil
	})
	for name, agent := range agents {
		if got := agent.Stats(); name != "good" && got.Sockets > 0 {
			t.Errorf("%s got %+v", name, got)
		}
	}
}
