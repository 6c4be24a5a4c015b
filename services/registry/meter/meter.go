// Package meter charges the registry's gRPC connections for the requests that they hold. gRPC reads
// and decodes a whole request before any interceptor can refuse it, so the bytes are counted below it.
package meter

import (
	"container/list"
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/limit"
	"queqiao/pkg/rpc"
	"queqiao/pkg/upload"
	"queqiao/services/registry/access"
)

const (
	// identifyTimeout bounds the one lookup for which a connection stands still.
	identifyTimeout = 10 * time.Second
	// maxHeaderBytes holds whatever header the api passes on.
	maxHeaderBytes = 128 << 10
)

// A Meter closes a connection that passes its share. Queqiao's own roles and the operator have no limit.
type Meter struct {
	Gate *access.Gate
	Log  *slog.Logger

	bytes limit.Counter
}

// Options returns what a server needs to bound the requests of connections that came from Listener.
func (m *Meter) Options() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(rpc.MaxMessageBytes), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ForceServerCodecV2(boundedCodec{encoding.GetCodecV2("proto")}),
		grpc.InTapHandle(m.begin), grpc.ChainUnaryInterceptor(unary), grpc.ChainStreamInterceptor(stream),
	}
}

// A request is arriving from its headers until its message is in.
type request struct {
	conn    *conn
	place   *list.Element
	tooSlow *time.Timer
}

type requestKey struct{}

// begin runs in the connection's reader, before any of the request's message is handed on.
func (m *Meter) begin(ctx context.Context, _ *tap.Info) (context.Context, error) {
	from, _ := peer.FromContext(ctx)
	c := from.Addr.(remoteAddr).conn
	if c.exempt.Load() {
		return ctx, nil
	}
	if m.Gate.IsOwn(ctx) {
		c.exempt.Store(true)
		c.from.open.Remove(c)
		return ctx, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size.Identify = func() (string, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), identifyTimeout)
		defer cancel()
		return m.Gate.Tenant(ctx)
	}
	limited, cancel := context.WithCancel(ctx)
	r := &request{conn: c, place: c.arriving.PushBack(c.received), tooSlow: time.AfterFunc(upload.BodyTimeout, cancel)}
	context.AfterFunc(limited, func() { r.arrived(0) })
	return context.WithValue(limited, requestKey{}, r), nil
}

func (r *request) arrived(bytes int) {
	r.tooSlow.Stop()
	r.conn.arrived(r.place, bytes)
}

// unary charges for the message, and for what decoding has made of it, for as long as its handler runs.
func unary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	r, metered := ctx.Value(requestKey{}).(*request)
	if !metered {
		return handle(ctx, req)
	}
	message := req.(proto.Message)
	encoded, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	r.arrived(len(encoded))
	err = r.conn.run(len(encoded)+upload.PartBytes*countParts(encoded, message.ProtoReflect().Descriptor()), func() error {
		reply, err = handle(ctx, req)
		return err
	})
	return reply, err
}

// stream notes the arrival of a watch's one message, since the watch may last for days.
// A stream of requests, which only reflection takes, is always arriving, and so ends at upload.BodyTimeout.
func stream(srv any, s grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	r, metered := s.Context().Value(requestKey{}).(*request)
	if !metered || info.IsClientStream {
		return handle(srv, s)
	}
	return r.conn.run(0, func() error { return handle(srv, watchStream{s, r}) })
}

type watchStream struct {
	grpc.ServerStream
	request *request
}

func (w watchStream) RecvMsg(m any) error {
	defer w.request.arrived(0)
	return w.ServerStream.RecvMsg(m)
}
