package cli

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strconv"

	"queqiao/pkg/text"
)

var (
	noCertificate = failure("bad_ca", "%s holds no PEM certificate.", "%s 中没有 PEM 证书。")
	notFlag       = failure("usage", "%s must be true or false.", "%s 必须是 true 或 false。")
)

// RegistryTLS returns how to reach a registry, given the values of --tls and --tls-ca. It returns
// nil for plain text, which another machine gets only when that is asked for.
func RegistryTLS(address, useTLS, caFile string) (*tls.Config, error) {
	host, _, _ := net.SplitHostPort(address)
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	wanted, err := strconv.ParseBool(cmp.Or(useTLS, strconv.FormatBool(!local || caFile != "")))
	switch {
	case err != nil:
		return nil, notFlag.New("QUEQIAO_TLS")
	case !wanted:
		return nil, nil
	case caFile == "":
		return &tls.Config{}, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, cannotRead.New(caFile, err.Error())
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text.Decode(pem, "")) {
		return nil, noCertificate.New(caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// TrustOnly accepts one certificate, given in DER, whatever names it has: a local registry is reached
// by an address that its certificate need not hold. With no certificate it returns nil, for plain text.
func TrustOnly(certificate []byte) *tls.Config {
	if certificate == nil {
		return nil
	}
	return &tls.Config{
		InsecureSkipVerify: true, // replaced by the stricter check below
		VerifyConnection: func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, certificate) {
				return errors.New("the certificate is not the local registry's")
			}
			return nil
		},
	}
}
