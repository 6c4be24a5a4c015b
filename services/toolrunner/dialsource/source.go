// Package dialsource is a dial-in server as a toolrunner sees it: the merged tools of the sockets
// that are open on its URL, on whichever api replicas took them.
package dialsource

import (
	"context"
	"fmt"
	"sync/atomic"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/dialrelay"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/redact"
	"queqiao/pkg/toolset/schema"
	"queqiao/services/toolrunner/source"
)

var offline = &cause.Kind{
	Code: "dial_in_offline",
	EN:   "The server is not connected. Start the program that dials its dial-in URL.",
	ZH:   "该服务尚未连接，请启动连接其拨入地址的程序。",
}

// A Source is a dial-in server.
type Source struct {
	bus                *bus.Bus
	tenantID, serverID string
	masker             *redact.Masker
	stale              func()
	unwatch, unhear    func()

	changes   atomic.Int64 // counts the api's announcements
	current   atomic.Pointer[survey]
	surveying chan struct{} // held by the one call that surveys
}

// New returns a source that calls stale, which must not block, when the server should be discovered again.
func New(b *bus.Bus, tenantID string, server *v1.Server, stale func()) (*Source, error) {
	s := &Source{bus: b, tenantID: tenantID, serverID: server.GetId(), masker: redact.ForOwner(server), stale: stale, surveying: make(chan struct{}, 1)}
	s.current.Store(&survey{changes: -1})
	var err error
	if s.unwatch, err = dialrelay.OnChange(b.Conn(), s.serverID, func() { s.changes.Add(1) }); err != nil {
		return nil, fmt.Errorf("follow a dial-in server: %w", err)
	}
	if s.unhear, err = dialrelay.OnProgress(b.Conn(), s.serverID, s.progress); err != nil {
		s.unwatch()
		return nil, fmt.Errorf("follow a dial-in server's progress: %w", err)
	}
	return s, nil
}

// progress asks each socket's source, of which only the one that made the token knows it.
func (s *Source) progress(params []byte) {
	for _, p := range s.current.Load().peers {
		p.Progress(params)
	}
}

// Close implements source.Source. The sockets are the api's, and stay.
func (s *Source) Close() {
	s.unwatch()
	s.unhear()
}

// Details implements source.Detailer.
func (s *Source) Details() source.Details {
	if peers := s.current.Load().peers; len(peers) > 0 {
		return source.Details{ProtocolVersion: peers[0].Greeting.Version}
	}
	return source.Details{}
}

// ListTools implements source.Source.
func (s *Source) ListTools(ctx context.Context, _ source.Caller) ([]*v1.Tool, error) {
	found, err := s.resurvey(ctx, nil)
	if err != nil {
		return nil, err
	}
	return found.tools, found.err
}

// Call implements source.Source.
func (s *Source) Call(ctx context.Context, req source.Request) ([]byte, error) {
	var err error
	if req.Params, err = markCall(req.Params, s.serverID); err != nil {
		return nil, err
	}
	known := s.current.Load()
	if known.changes == s.changes.Load() {
		// What we know may be out of date, so a call that found no taker gets a second look.
		if result, err := known.call(ctx, req); err == nil || source.MayHaveRun(err) || !offline.Is(err) && !source.UnknownTool.Is(err) {
			return result, err
		}
	}
	if known, err = s.resurvey(ctx, known); err != nil {
		return nil, err
	}
	return known.call(ctx, req)
}

func (v *survey) call(ctx context.Context, req source.Request) ([]byte, error) {
	name := source.ToolName(req.Params)
	to, ok := v.routes[name]
	switch {
	case !ok && v.err == nil:
		return nil, source.UnknownTool.New(name)
	case !ok:
		return nil, offline.New()
	case to.name != name:
		req.Params = schema.Parse(req.Params).With("name", rawjson.AppendString(nil, to.name)).Encode()
	}
	return to.peer.Call(ctx, req)
}
