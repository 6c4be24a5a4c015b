package upload

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"queqiao/pkg/limit"
)

func TestARequestIsRefusedForNowOrForGood(t *testing.T) {
	t.Parallel()
	var counter limit.Counter
	newSize := func() *Size { return &Size{Counter: &counter, Identify: func() (string, error) { return "ann", nil }} }
	first, most := newSize(), limit.Large.Free+limit.Large.Shared/2
	if err := first.Add(most + 1); !TooLarge.Is(err) {
		t.Errorf("a request that can never fit: %v", err)
	}
	if largest, second := first.Add(most), newSize().Add(1<<20); largest != nil || !Busy.Is(second) {
		t.Errorf("the largest request: %v; one beside it: %v", largest, second)
	}
	if first.Release(most); counter.Total() != 0 {
		t.Errorf("%d bytes are still held", counter.Total())
	}
}

func TestABodyNeedsAKnownSenderOnlyPastTheFreeBytes(t *testing.T) {
	t.Parallel()
	var counter *limit.Counter
	post := func(size int, sender string) (held int, err error) {
		Meter(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if sender != "" {
				BodyOf(r).Vouch(func() (string, error) { return sender, nil })
			}
			_, err = io.Copy(io.Discard, r.Body)
			counter = BodyOf(r).size.Counter
			held = counter.Total()
		})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size))))
		return held, err
	}
	if held, err := post(limit.Large.Free, ""); held != 0 || err != nil {
		t.Errorf("a small anonymous body held %d bytes: %v", held, err)
	}
	if held, err := post(limit.Large.Free+1, ""); held != 0 || !anonymous.Is(err) {
		t.Errorf("a large anonymous body held %d bytes: %v", held, err)
	}
	if held, err := post(limit.Large.Free+1000, "ann"); held != 1000 || err != nil || counter.Total() != 0 {
		t.Errorf("a user's body held %d bytes, and %d afterwards: %v", held, counter.Total(), err)
	}
}
