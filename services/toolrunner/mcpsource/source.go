// Package mcpsource reaches MCP servers: over Streamable HTTP, SSE or stdio.
// It keeps one shared session for a server, and opens another when that one is lost.
// What a server says during a call goes to that call's client, if it has one and the call is certain.
package mcpsource

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/source"
)

// Failures of any MCP server.
var (
	// Rejected is a JSON-RPC error, so the server is in working order.
	Rejected = &cause.Kind{
		Code: "server_rejected",
		EN:   "The server answered with an error: %s",
		ZH:   "服务返回错误：%s",
	}
	noAnswer = &cause.Kind{
		Code: "no_answer",
		EN:   "The server did not answer in time. Check that it is an MCP server and is not stuck.",
		ZH:   "服务未及时响应，请确认它是 MCP 服务且没有卡住。",
	}
)

// A Source is an MCP server.
type Source struct {
	dialer Dialer
	masker *redact.Masker
	stale  func()

	shared   slot
	privates privates
	end      context.CancelFunc // ends every slot
	closing  sync.WaitGroup

	catalog atomic.Pointer[catalog] // nil until listed, and after a change
	listing chan struct{}           // held by the one call that fills catalog
	version atomic.Value            // string
	byToken sync.Map                // the *client of each progress token in use
}

// New returns a source that hides secrets in the server's words with masker.
// It calls stale, which must not block, when the server should be discovered again.
func New(dialer Dialer, masker *redact.Masker, stale func()) *Source {
	s := &Source{dialer: dialer, masker: masker, stale: stale, listing: make(chan struct{}, 1)}
	s.shared.life, s.end = context.WithCancel(context.Background())
	s.shared.dial, s.shared.closing = s.dial, &s.closing
	s.shared.lost = s.changed // whatever answers next may be a newer build
	return s
}

// Over returns a source on a session that another keeps open. It needs no Close.
func Over(conn mcpconn.Requester, greeting mcpconn.Greeting, masker *redact.Masker) *Source {
	s := New(nil, masker, nil)
	o := &opening{ready: make(chan struct{}), session: &Session{Requester: conn, Greeting: greeting}, over: s.shared.life, retire: func() {}}
	close(o.ready)
	s.shared.current.Store(o)
	s.version.Store(greeting.Version)
	return s
}

// Close implements source.Source.
func (s *Source) Close() {
	s.end()
	s.closing.Wait()
}

// Details implements source.Detailer.
func (s *Source) Details() source.Details {
	var details source.Details
	details.ProtocolVersion, _ = s.version.Load().(string)
	if child, ok := s.dialer.(*Stdio); ok {
		details.StderrTail = child.stderr.String()
	}
	return details
}

func (s *Source) dial(ctx context.Context, lost func()) (*Session, error) {
	session, err := s.dialer.Dial(ctx, Events{Notified: s.notified, Lost: lost})
	if err != nil {
		return nil, explain(err, s.masker)
	}
	s.version.Store(session.Version)
	return session, nil
}

func (s *Source) notified(msg mcpconn.Message) {
	if msg.ChangesTools() {
		s.changed()
	} else if msg.Method == mcpconn.MethodProgress {
		s.Progress(msg.Params)
	}
}

func (s *Source) changed() {
	s.catalog.Store(nil)
	s.stale()
}

// hold returns the session for c, which may be nil. It stays open until the caller releases inUse.
func (s *Source) hold(ctx context.Context, c *client) (*opening, error) {
	for {
		o, err := s.openFor(ctx, c)
		if err != nil || o.inUse.TryRLock() { // or else it was retired this instant
			return o, err
		}
	}
}

// request sends a request, and once more on a new session if the first was lost before it acted.
// Its error is as the session gave it. c may be nil.
func (s *Source) request(ctx context.Context, c *client, req mcpconn.Request) (result []byte, stateless bool, err error) {
	var features mcpconn.ClientFeatures
	if c != nil {
		features = c.ClientFeatures
	}
	for range 2 {
		var o *opening
		if o, err = s.hold(ctx, c); err != nil {
			return nil, false, err
		}
		if sent := req.With(req.Method, o.session.Params(req.Params, features)); req.Method == callAsTask {
			result, err = s.runTask(ctx, o.session, sent)
		} else {
			result, err = o.session.Request(ctx, sent)
		}
		if err == nil {
			o.inUse.RUnlock()
			return result, o.session.Stateless(), nil
		}
		if o.session.child.stuck() { // a discovery makes sure, and replaces it
			s.stale()
		}
		lost, resend := o.session.check(ctx, req.Caller, err)
		o.inUse.RUnlock()
		if lost {
			o.retire()
		}
		if !resend {
			break
		}
	}
	return nil, false, err
}

func mayHaveRun(err error) bool {
	return errors.Is(err, mcpconn.ErrUnanswered) || source.MayHaveRun(err)
}

// explain returns the bare cause of a session's error.
func explain(err error, masker *redact.Masker) *cause.Error {
	if step, ok := errors.AsType[stepError](err); ok {
		return step.explain(masker)
	}
	if known, ok := errors.AsType[*cause.Error](err); ok {
		return known
	}
	if said, ok := errors.AsType[*mcpconn.Error](err); ok {
		return Rejected.New(masker.Error(said.Message))
	}
	return noAnswer.New() // only a context's error is left
}
