package source

import (
	"context"
	"io"
	"sync"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/netguard"
)

// maxIntakeBytes holds four of the largest API documents or replies, and maxTrustedBytes sixteen.
const maxIntakeBytes, maxTrustedBytes = 128 << 20, 512 << 20

// TooMuchAtOnce ends a reply that would take its tenant past its intake.
var TooMuchAtOnce = &cause.Kind{
	Code: "too_much_at_once",
	EN:   "This account's servers are sending more than %d MiB at once, so the reply was dropped.",
	ZH:   "此账户的服务同时发来的数据超过了 %d MiB，该响应已被丢弃。",
}

// An Intake bounds what each ordinary tenant's running calls, discoveries and sessions have read over HTTP.
// Each reply has its own limit, but thousands can stall just short of it.
// It also bounds any tenant's large results that wait to be fetched. The zero value is ready.
type Intake struct {
	mu     sync.Mutex // also guards every share and job
	shares map[string]*share
}

// A share is one tenant's, and lasts while it has a job.
type share struct {
	intake      *Intake
	tenantID    string
	jobs, bytes int
	turn        chan struct{}
}

type job struct {
	share        *share
	bytes, limit int
	ended        bool
}

type jobKey struct{}

// Begin starts a job: replies to requests in the returned context count until end is called.
func (i *Intake) Begin(ctx context.Context, spec *clusterv1.Spec) (_ context.Context, end func()) {
	if spec.GetTrusted() {
		return ctx, func() {}
	}
	return i.begin(spec.GetTenantId(), maxIntakeBytes).in(ctx)
}

// Hold counts a result until ctx ends. It reports false if that does not fit.
func (i *Intake) Hold(ctx context.Context, spec *clusterv1.Spec, bytes int) bool {
	limit := maxIntakeBytes
	if spec.GetTrusted() {
		limit = maxTrustedBytes
	}
	j := i.begin(spec.GetTenantId(), limit)
	context.AfterFunc(ctx, j.end)
	return j.take(bytes)
}

// BeginBeside is Begin for work that the job in running sets off, and that may outlast it.
func BeginBeside(ctx, running context.Context) (_ context.Context, end func()) {
	if j, ok := running.Value(jobKey{}).(*job); ok {
		return j.share.intake.begin(j.share.tenantID, j.limit).in(ctx)
	}
	return ctx, func() {}
}

func (i *Intake) begin(tenantID string, limit int) *job {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.shares == nil {
		i.shares = map[string]*share{}
	}
	if i.shares[tenantID] == nil {
		i.shares[tenantID] = &share{intake: i, tenantID: tenantID, turn: make(chan struct{}, 1)}
	}
	j := &job{share: i.shares[tenantID], limit: limit}
	j.share.jobs++
	return j
}

func (j *job) in(ctx context.Context) (_ context.Context, end func()) {
	return context.WithValue(ctx, jobKey{}, j), j.end
}

func (j *job) end() {
	s := j.share
	s.intake.mu.Lock()
	defer s.intake.mu.Unlock()
	if j.ended {
		return
	}
	j.ended = true
	s.bytes -= j.bytes
	if s.jobs--; s.jobs == 0 {
		delete(s.intake.shares, s.tenantID)
	}
}

// take counts bytes if they fit. A stream that outlives the job that opened it is not counted.
func (j *job) take(bytes int) bool {
	s := j.share
	s.intake.mu.Lock()
	defer s.intake.mu.Unlock()
	if j.ended {
		return true
	}
	if s.bytes+bytes > j.limit {
		return false
	}
	j.bytes += bytes
	s.bytes += bytes
	return true
}

// Count adds to the intake of the job in ctx some bytes that it holds but did not read itself.
// It reports false if they do not fit.
func Count(ctx context.Context, bytes int) bool {
	j, ok := ctx.Value(jobKey{}).(*job)
	return !ok || j.take(bytes)
}

// TakeTurn waits until no other job of the tenant has the turn. It is for work that holds far more than it has read.
func TakeTurn(ctx context.Context) (release func(), err error) {
	j, ok := ctx.Value(jobKey{}).(*job)
	if !ok {
		return func() {}, nil
	}
	select {
	case j.share.turn <- struct{}{}:
		return func() { <-j.share.turn }, nil
	case <-ctx.Done():
		return nil, netguard.TimedOut.New()
	}
}

// counted returns a body that counts against the job in ctx, or else as a job of its own.
func (c *Client) counted(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	if j, ok := ctx.Value(jobKey{}).(*job); ok {
		return &countedBody{body, j}
	}
	if c.Intake == nil || c.spec.GetTrusted() {
		return body
	}
	return &sessionBody{countedBody{body, c.Intake.begin(c.spec.GetTenantId(), maxIntakeBytes)}}
}

// A sessionBody counts until it is closed, or until MessageRead.
type sessionBody struct{ countedBody }

func (b *sessionBody) Close() error {
	b.job.end()
	return b.ReadCloser.Close()
}

// MessageRead stops counting what has been read of a session's stream, which may last for days.
func MessageRead(stream io.Reader) {
	if b, ok := stream.(*sessionBody); ok {
		b.job.take(-b.job.bytes) // only the reader changes it
	}
}

type countedBody struct {
	io.ReadCloser
	job *job
}

func (b *countedBody) Read(p []byte) (int, error) {
	const step = 32 << 10 // Go fills all of p from one long chunk, and what it holds while that stalls is not counted
	n, err := b.ReadCloser.Read(p[:min(len(p), step)])
	if n > 0 && !b.job.take(n) {
		return 0, TooMuchAtOnce.New(maxIntakeBytes >> 20)
	}
	return n, err
}
