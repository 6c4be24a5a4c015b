package registry_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
)

func TestWithTLSOnlyClientsThatTrustTheCertificateAreServed(t *testing.T) {
	t.Parallel()
	site := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	site.Close()
	roots := x509.NewCertPool()
	roots.AddCert(site.Certificate())
	var address string
	registrytest.Start(t, func(cfg *registry.Config) {
		cfg.TLS, address = &tls.Config{Certificates: site.TLS.Certificates}, cfg.Listener.Addr().String()
	})
	call := func(config *tls.Config, token string) codes.Code {
		conn := try(rpc.Dial(address, config, token)).ok(t)
		defer conn.Close()
		_, err := v1.NewAccountServiceClient(conn).GetMe(patient(t), &v1.GetMeRequest{})
		return status.Code(err)
	}
	same(t, "trusting it", call(&tls.Config{RootCAs: roots}, registrytest.OperatorToken), codes.OK)
	same(t, "with no token", call(&tls.Config{RootCAs: roots}, ""), codes.Unauthenticated)
	same(t, "not trusting it", call(&tls.Config{RootCAs: x509.NewCertPool()}, registrytest.OperatorToken), codes.Unavailable)
	same(t, "in plain text", call(nil, registrytest.OperatorToken), codes.Unavailable)
}

func TestOnlyAKnownSenderIsReadPastTheFreeBytes(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, ctx := r.AddTenant(t, "ann@example.com"), patient(t)
	large := &v1.CreateServerRequest{Server: &v1.Server{Name: "shop", Openapi: &v1.OpenApiSource{Document: strings.Repeat("x", 1<<20)}}}
	for _, token := range []string{"", "unknown"} {
		_, err := v1.NewServerServiceClient(r.Dial(t, token)).CreateServer(ctx, large)
		same(t, "a stranger's large request", status.Code(err), codes.Unavailable)
	}
	try(ann.CreateServer(ctx, large)).ok(t)

	// A connection is not charged for requests that have ended, although a watch stays open on it.
	stranger := r.Dial(t, "")
	health := try(grpc_health_v1.NewHealthClient(stranger).Watch(ctx, &grpc_health_v1.HealthCheckRequest{})).ok(t)
	try(health.Recv()).ok(t)
	for range 10 {
		try(v1.NewAccountServiceClient(stranger).GetLink(ctx, &v1.GetLinkRequest{Token: strings.Repeat("x", 40<<10)})).fails(t, "link_invalid")
	}

	flood := &v1.BindServerRequest{EndpointIds: make([]string, 900_000)}
	try(ann.BindServer(ctx, flood)).fails(t, "request_too_complex")
}

func TestABusyConnectionIsNotChargedForItsFraming(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	// A stranger's share is the smallest. These requests overlap, and their framing is several times that.
	stranger, ctx := v1.NewAccountServiceClient(r.Dial(t, "")), patient(t)
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for i := range 20 {
				padded := metadata.AppendToOutgoingContext(ctx, "x-note", strings.Repeat(rand.Text(), 40))
				if _, err := stranger.GetLink(padded, &v1.GetLinkRequest{Token: "none"}); cause.Of(err).GetCode() != "link_invalid" {
					t.Errorf("request %d: %v", i, err)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestATenantsWatchesAreCounted(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	watch := func(ctx context.Context, tenant *registrytest.Tenant) result[*v1.WatchStateResponse] {
		return try(try(tenant.WatchState(ctx, &v1.WatchStateRequest{})).ok(t).Recv())
	}
	first, closeFirst := context.WithCancel(patient(t))
	defer closeFirst()
	watch(first, ann).ok(t)
	for range 255 {
		watch(patient(t), ann).ok(t)
	}
	watch(patient(t), ann).fails(t, "too_many_streams")
	watch(patient(t), r.AddTenant(t, "bob@example.com")).ok(t)
	closeFirst()
	registrytest.Eventually(t, func() error { return watch(patient(t), ann).err })
}
