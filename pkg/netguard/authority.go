package netguard

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

var (
	notCertificate = &cause.Kind{
		Code: "ca_not_pem", Status: codes.InvalidArgument,
		EN: "The CA certificate must be whole and in PEM form, from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----.",
		ZH: "CA 证书必须是完整的 PEM 格式，以 -----BEGIN CERTIFICATE----- 开头，以 -----END CERTIFICATE----- 结尾。",
	}
	privateKeyGiven = &cause.Kind{
		Code: "ca_private_key", Status: codes.InvalidArgument,
		EN: "This holds a private key, which must stay with its owner. Give the CA certificate alone.",
		ZH: "其中含有私钥，私钥不应交给他人。请只提供 CA 证书。",
	}
)

// ReadAuthority returns the PEM certificates in text, without what stands around them.
// It refuses text that has none, or any block that is not a whole certificate.
func ReadAuthority(text string) (string, *cause.Error) {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return "", privateKeyGiven.New()
	}
	var rest, clean []byte
	for line := range strings.Lines(text) { // pasted text is often indented
		rest = append(append(rest, strings.Trim(line, " \t\r\n\uFEFF")...), '\n')
	}
	// Decode passes over a damaged block, so the blocks are counted here.
	for range max(strings.Count(text, "-----BEGIN"), strings.Count(text, "-----END"), 1) {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return "", notCertificate.New()
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", notCertificate.New()
		}
		clean = append(clean, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})...)
	}
	return string(clean), nil
}

// WithAuthority returns a transport like shared that also trusts the certificates that ReadAuthority
// returned. It has none of shared's connections or TLS sessions. With no certificates, it returns shared.
func WithAuthority(shared *http.Transport, certificates string) *http.Transport {
	if certificates == "" {
		return shared
	}
	// The system's authorities stay: a private server may have a public sign-in provider.
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(certificates))
	own := shared.Clone()
	own.TLSClientConfig = &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	return own
}
