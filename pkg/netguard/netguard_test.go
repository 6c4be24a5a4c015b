package netguard

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"queqiao/pkg/cause"
)

func TestPermits(t *testing.T) {
	guard := Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("10.9.0.0/16")}}
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 10.9.3.4 ::ffff:10.9.3.4",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 " +
			"198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 fe80::1%eth0 fd00::1 ff02::1 " +
			"64:ff9b::a00:1 2002:a00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := guard.Permits(netip.MustParseAddr(address)); got != want {
				t.Errorf("Permits(%s) = %v, want %v", address, got, want)
			}
		}
	}
}

func get(guard Guard, trusted bool, url string) error {
	transport := guard.Transport(trusted)
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestGuardChecksTheAddressDialled(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "127.0.0.2", 1), http.StatusFound)
		}
	}))
	defer server.Close()
	opened := Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

	if err := get(Guard{}, true, server.URL); err != nil {
		t.Errorf("trusted: %v", err)
	}
	if err := get(opened, false, server.URL); err != nil {
		t.Errorf("allowed range: %v", err)
	}
	if err := get(Guard{}, false, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)); !PrivateAddress.Is(err) {
		t.Errorf("by name: %v", err)
	}
	if err := get(opened, false, server.URL+"/away"); !PrivateAddress.Is(err) {
		t.Errorf("by redirect: %v", err)
	}
}

func TestExplainNamesTheCauseAndNotTheURL(t *testing.T) {
	plain, secure := httptest.NewServer(http.NotFoundHandler()), httptest.NewTLSServer(http.NotFoundHandler())
	defer plain.Close()
	defer secure.Close()
	for kind, err := range map[*cause.Kind]error{
		NotTLS:         get(Guard{}, true, strings.Replace(plain.URL, "http", "https", 1)+"?token=secret"),
		BadCertificate: get(Guard{}, true, secure.URL+"?token=secret"),
		Unreachable:    get(Guard{}, true, "http://127.0.0.1:0?token=secret"),
		HostNotFound:   &net.OpError{Op: "dial", Err: &net.DNSError{Name: "secret"}},
	} {
		if got := Explain(err); !kind.Is(got) || strings.Contains(got.Error(), "secret") {
			t.Errorf("Explain(%v) = %v, want %s", err, got, kind.Code)
		}
	}
}

func TestOnlyTrustedTenantsUseTheProxyAndNotForDevices(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test")
	t.Setenv("NO_PROXY", "192.168.0.0/16")
	if (Guard{}).Proxy(false) != nil {
		t.Error("an untrusted tenant has a proxy")
	}
	for host, want := range map[string]bool{
		"api.test": true, "db.svc.cluster.local": true, "10.0.0.1": true,
		"homeassistant.local:8123": false, "NAS.LOCAL.": false, "192.168.1.2": false,
	} {
		proxy, err := Guard{}.Proxy(true)(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host, nil))
		if err != nil || (proxy != nil) != want {
			t.Errorf("%s goes through %v, %v", host, proxy, err)
		}
	}
}
