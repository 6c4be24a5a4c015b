package upload

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
)

// BodyTimeout is how long a request's body may take to arrive: a large document over a slow line.
const BodyTimeout = 2 * time.Minute

var (
	anonymous = &cause.Kind{
		Code: "request_needs_sign_in", Status: codes.InvalidArgument,
		EN: "Without signing in, a request can be at most %d KiB.",
		ZH: "未登录时，请求不能超过 %d KiB。",
	}
	tooSlow = &cause.Kind{
		Code: "request_too_slow", Status: codes.InvalidArgument,
		EN: "The request did not arrive within %d minutes.",
		ZH: "请求未能在 %d 分钟内传完。",
	}
)

// A Body is a request's body, charged as it is read.
type Body struct {
	io.ReadCloser
	size    Size
	refusal error
}

type bodyKey struct{}

// Meter counts the bodies that next reads, until it returns. A body ends
// at the free bytes unless its handler has called Vouch.
func Meter(next http.Handler) http.Handler {
	counter := new(limit.Counter)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := &Body{ReadCloser: r.Body, size: Size{Counter: counter, Identify: nobody}}
		defer func() { body.size.hold.Close() }()
		r = r.WithContext(context.WithValue(r.Context(), bodyKey{}, body))
		r.Body = body
		next.ServeHTTP(w, r)
	})
}

func nobody() (string, error) { return "", anonymous.New(limit.Large.Free >> 10) }

// BodyOf returns the body of a request that came through Meter.
func BodyOf(r *http.Request) *Body { return r.Context().Value(bodyKey{}).(*Body) }

// Vouch lets the body pass the free bytes if identify, which is not called before then, names its sender.
func (b *Body) Vouch(identify func() (string, error)) { b.size.Identify = identify }

// Charge adds what decoding the body will take, beyond its bytes.
func (b *Body) Charge(bytes int) error {
	if b.refusal == nil {
		b.refusal = b.size.Add(bytes)
	}
	return b.refusal
}

// Refusal returns why the body was cut short, or nil. Decoders do not pass that on whole.
func (b *Body) Refusal() error { return b.refusal }

func (b *Body) Read(p []byte) (int, error) {
	if b.refusal != nil {
		return 0, b.refusal
	}
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) { // whose text holds this replica's address
		b.refusal = tooSlow.New(int(BodyTimeout.Minutes()))
	}
	if refusal := b.Charge(n); refusal != nil {
		return 0, refusal
	}
	return n, err
}
