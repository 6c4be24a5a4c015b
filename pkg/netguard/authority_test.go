package netguard

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"queqiao/pkg/cause"
)

// privateSite returns the URL of a site that no system trusts, and its certificate.
func privateSite(t *testing.T) (url, certificate string) {
	site := httptest.NewUnstartedServer(http.NotFoundHandler())
	site.Config.ErrorLog = log.New(io.Discard, "", 0)
	site.StartTLS()
	t.Cleanup(site.Close)
	return site.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))
}

func TestAnAuthorityIsReadAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	_, clean := privateSite(t)
	for text, want := range map[string]string{
		strings.TrimSpace(clean):                           clean,
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"): clean,
		"  " + strings.ReplaceAll(clean, "\n", "\n  "):     clean,
		"subject=CN = home\n" + clean + "\n" + clean:       clean + clean,
	} {
		if got, problem := ReadAuthority(text); got != want || problem != nil {
			t.Errorf("ReadAuthority(%q) = %q, %v", text, got, problem)
		}
	}
	for text, want := range map[string]*cause.Kind{
		"":                  notCertificate,
		"/etc/ssl/ca.pem":   notCertificate,
		clean[:200]:         notCertificate,
		clean[:200] + clean: notCertificate,
		clean + clean[200:]: notCertificate,
		"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----":               notCertificate,
		clean + "-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----": privateKeyGiven,
	} {
		if _, problem := ReadAuthority(text); problem == nil || !want.Is(problem) {
			t.Errorf("ReadAuthority(%q) = %v, want %s", text, problem, want.Code)
		}
	}
}

func TestAnAuthorityIsTrustedByItsOwnTransportAlone(t *testing.T) {
	t.Parallel()
	url, certificate := privateSite(t)
	fetch := func(transport *http.Transport) error {
		resp, err := (&http.Client{Transport: transport}).Get(url)
		if err != nil {
			return Explain(err)
		}
		return resp.Body.Close()
	}
	shared := Guard{}.Transport(true)
	if err := fetch(WithAuthority(shared, certificate)); err != nil {
		t.Errorf("with the authority: %v", err)
	}
	if err := fetch(shared); !BadCertificate.Is(err) {
		t.Errorf("without it, while that connection is idle: %v", err)
	}
	if err := fetch(WithAuthority(Guard{}.Transport(false), certificate)); !PrivateAddress.Is(err) {
		t.Errorf("for an untrusted tenant: %v", err)
	}
}
