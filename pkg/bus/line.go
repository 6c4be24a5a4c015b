package bus

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"queqiao/pkg/cause"
)

const (
	// MaxNoticeBytes holds a log message with a stack trace.
	MaxNoticeBytes = 64 << 10
	// A call's notices may come in a burst, and then faster than anyone reads them.
	noticeBurstBytes     = 256 << 10
	noticeBytesPerSecond = 64 << 10
	// minNoticeBytes is what the smallest notice counts as, which bounds their number too.
	minNoticeBytes = 1 << 10
	// maxQuestions is far more than a person answers, and ends a loop between two programs.
	maxQuestions = 100
)

// AskedTooMuch is the failure of a question that is over a limit.
var AskedTooMuch = &cause.Kind{
	Code: "asked_too_much",
	EN:   "The tool asked the client too much: a call may ask 100 questions, of up to 1 MB each.",
	ZH:   "工具向客户端提出的请求过多：每次调用最多 100 个，每个不超过 1 MB。",
}

// A Line leads from a running call to its Client. It is safe for concurrent use.
type Line struct {
	runner  *runner
	call    callKey
	notices *rate.Limiter
	turn    chan struct{} // held by the one open question
	asked   uint64        // guarded by turn
	open    atomic.Pointer[question]
}

type question struct {
	number uint64
	answer chan []byte
}

func (r *runner) openLine(j *job) *Line {
	line := &Line{runner: r, call: j.key, notices: rate.NewLimiter(noticeBytesPerSecond, noticeBurstBytes), turn: make(chan struct{}, 1)}
	j.line.Store(line)
	return line
}

// Tell sends a notice, unless it is too large or comes too fast. It does not block.
func (l *Line) Tell(body []byte) {
	if len(body) <= MaxNoticeBytes && l.notices.AllowN(time.Now(), max(len(body), minNoticeBytes)) {
		l.send(0, body)
	}
}

// Ask waits until no other question is open, sends this one, and waits for its answer.
func (l *Line) Ask(ctx context.Context, body []byte) ([]byte, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.asked++; l.asked > maxQuestions || len(body) > MaxAsideBytes {
		return nil, AskedTooMuch.New()
	}
	q := &question{number: l.asked, answer: make(chan []byte, 1)}
	l.open.Store(q)
	defer l.open.Store(nil)
	l.send(q.number, body)
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *Line) send(question uint64, body []byte) {
	l.runner.bus.send(asideMsg(replySubject(l.call.caller, kindAside), l.runner.id, l.call.id, question, body))
}

func (r *runner) receiveAnswer(msg *nats.Msg) {
	caller, id, number := readAside(msg)
	r.mu.Lock()
	j := r.jobs[callKey{caller, id}]
	r.mu.Unlock()
	if j == nil {
		return
	}
	if line := j.line.Load(); line != nil {
		if q := line.open.Load(); q != nil && q.number == number && line.open.CompareAndSwap(q, nil) {
			q.answer <- msg.Data
		}
	}
}
