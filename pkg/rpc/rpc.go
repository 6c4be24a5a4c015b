// Package rpc connects clients to the registry, and holds what both ends must agree on.
package rpc

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

const (
	// MaxMessageBytes holds the largest tool catalog or uploaded API document.
	MaxMessageBytes = 64 << 20
	// KeepaliveInterval is how often clients ping, and gRPC's minimum. The registry must permit it.
	KeepaliveInterval = 10 * time.Second
	// ProxyKey is the metadata in which the api role gives its own credential, beside a user's.
	ProxyKey = "x-queqiao-proxy"
	// TenantKey is the metadata in which a request names, by id, the tenant to act in.
	TenantKey = "x-queqiao-tenant"
)

// Dial returns a lazy connection that spreads calls over every address of target.
// A nil tlsConfig means plain text. A non-empty token is sent with every call.
func Dial(target string, tlsConfig *tls.Config, token string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if tlsConfig != nil {
		transport = credentials.NewTLS(tlsConfig)
	}
	options := append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageBytes)),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: KeepaliveInterval, Timeout: 5 * time.Second}),
		// gRPC's own backoff reaches two minutes, long after a registry is back.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
	}, extra...)
	if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
	}
	conn, err := grpc.NewClient(target, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to the registry: %w", err)
	}
	return conn, nil
}

// WithToken makes calls in ctx carry token, on a connection that has none of its own.
func WithToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

// WithTenant makes calls in ctx act in a tenant other than their credential's default.
func WithTenant(ctx context.Context, tenantID string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, TenantKey, tenantID)
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
