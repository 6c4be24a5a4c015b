package access

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
	"queqiao/services/registry/store/feed"
)

// accessChanged means that a tenant lost a credential or a member, was disabled, or that a member's rights changed.
// An expired session counts once it has been swept away.
const accessChanged feed.Topic = "access"

// maxTenantStreams allows a full set of console tabs on eight api replicas. Each stream queries the database at every change.
const maxTenantStreams = 256

var tooManyStreams = &cause.Kind{
	Code: "too_many_streams", Status: codes.ResourceExhausted,
	EN: "You have %d watches open, which is the limit. Close one first.",
	ZH: "你已打开 %d 个监听，达到上限，请先关闭一个。",
}

// RoleChanged ends a request that was admitted under another role.
var RoleChanged = &cause.Kind{
	Code: "role_changed", Status: codes.PermissionDenied,
	EN: "Your role in this tenant has changed. Try again.",
	ZH: "你在此租户中的角色已变更，请重试。",
}

// Stream is a gRPC interceptor. A user's stream ends when its credential would no longer open it,
// or would open it with other rights.
func (g *Gate) Stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	p, err := g.admit(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(With(stream.Context(), p))
	defer cancel()
	if p.CredentialID == "" {
		return handle(srv, StreamIn(ctx, stream))
	}
	if !g.forOutlet(ctx, info.FullMethod) { // the api opens one for each key and endpoint, which quotas bound
		if !g.streams.Take(p.TenantID, 1, limit.Cap{PerKey: maxTenantStreams}) {
			return tooManyStreams.New(maxTenantStreams)
		}
		defer g.streams.Release(p.TenantID, 1)
	}

	watch, err := g.feed.Watch(ctx, p.TenantID, accessChanged)
	if err != nil {
		return err
	}
	defer watch.Close()
	lost := make(chan error, 1)
	go func() {
		lost <- g.awaitLoss(ctx, watch, info.FullMethod, p)
		cancel()
	}()
	err = handle(srv, StreamIn(ctx, stream))
	cutShort := ctx.Err() != nil
	cancel()
	if reason := <-lost; cutShort {
		return reason
	}
	return err
}

// awaitLoss checks before it first waits, to cover the time before the watch began.
func (g *Gate) awaitLoss(ctx context.Context, watch *feed.Watch, fullMethod string, opener Principal) error {
	for {
		p, err := g.admit(ctx, fullMethod)
		if err != nil {
			return err
		}
		if p.ReadOnly != opener.ReadOnly {
			return RoleChanged.New()
		}
		if _, err := watch.Next(ctx); err != nil {
			return err
		}
	}
}

// StreamIn returns stream with another context.
func StreamIn(ctx context.Context, stream grpc.ServerStream) grpc.ServerStream {
	return &contextStream{stream, ctx}
}

type contextStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *contextStream) Context() context.Context { return s.ctx }
