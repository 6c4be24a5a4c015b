// Package upload bounds the memory that the bodies of HTTP and gRPC requests take in one role.
//
// Bytes count as they arrive, so a slow sender holds only what it has sent. Anyone may send
// limit.Large.Free bytes, so nobody can crowd out ordinary requests. More is for known senders alone.
package upload

import (
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
)

// PartBytes is what to charge for one value of a list or message, which decoding makes of two bytes.
const PartBytes = 128

var (
	// Busy refuses a request that would fit once others have ended.
	Busy = &cause.Kind{
		Code: "uploads_busy", Status: codes.ResourceExhausted,
		EN: "Too many large requests are under way. Try again shortly.",
		ZH: "正在处理的大请求过多，请稍后重试。",
	}
	// TooLarge refuses one that never would.
	TooLarge = &cause.Kind{
		Code: "request_too_complex", Status: codes.InvalidArgument,
		EN: "The request would take over %d MiB to decode. Split it into smaller ones.",
		ZH: "解析此请求需要超过 %d MiB 的内存，请拆分成多个较小的请求。",
	}
)

// A Size is what one request, or one connection, holds. One goroutine at a time may use it.
type Size struct {
	Counter *limit.Counter
	// Identify names the sender, or says why it is not known. It is called once the free bytes are passed.
	Identify func() (string, error)

	hold  *limit.Hold // nil until then
	bytes int
}

// Add charges n more bytes, or fails and charges none.
func (s *Size) Add(n int) error {
	counted := s.bytes + n - limit.Large.Free
	if counted > 0 && s.hold == nil {
		sender, err := s.Identify()
		if err != nil {
			return err
		}
		s.hold = s.Counter.Hold(sender, limit.Large)
		s.hold.Add(s.bytes) // which are free
	}
	if most := limit.Large.Shared / 2; counted > most {
		return TooLarge.New(most >> 20)
	}
	if !s.hold.Add(n) {
		return Busy.New()
	}
	s.bytes += n
	return nil
}

// Release gives back n bytes.
func (s *Size) Release(n int) { _ = s.Add(-n) } // only an increase can fail
