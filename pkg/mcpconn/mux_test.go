package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
)

// newTestMux returns a Mux and what it sends.
func newTestMux() (*Mux, <-chan string) {
	sent := make(chan string, 8)
	m := NewMux(func(_ context.Context, _ Caller, message []byte) error {
		sent <- string(message)
		return nil
	}, func(Message) {})
	m.lastID = 0
	return m, sent
}

func start(ctx context.Context, m *Mux, sent <-chan string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := m.Request(ctx, Request{Method: MethodCallTool, Params: []byte("{}")})
		done <- outcome{result, err}
	}()
	<-sent
	return done
}

func TestMuxMatchesAnswersInAnyOrder(t *testing.T) {
	m, sent := newTestMux()
	first, second, third := start(t.Context(), m, sent), start(t.Context(), m, sent), start(t.Context(), m, sent)
	for _, message := range []string{
		"a banner", `{"id":1,"method":"ping"}`, `{"id":99,"result":{}}`, `{"id":1,"lamp":"on"}`,
		"\uFEFF" + `{"id":2,"error":{"code":-1,"message":"no"}}`, `working... {"jsonrpc":"2.0","id":1,"result":{"n":1}}`, `{"id":1,"result":{"n":2}}`,
	} {
		m.Receive([]byte(message))
	}
	m.End(io.EOF)

	if got := <-first; string(got.result) != `{"n":1}` {
		t.Errorf("first = %s, %v", got.result, got.err)
	}
	if refusal, ok := errors.AsType[*Error]((<-second).err); !ok || refusal.Message != "no" {
		t.Errorf("second = %v, want the server's error", refusal)
	}
	if got := <-third; !errors.Is(got.err, ErrUnanswered) {
		t.Errorf("third = %v, want it unanswered", got.err)
	}
	if _, err := m.Request(t.Context(), Request{Method: MethodCallTool, Params: nil}); !errors.Is(err, io.EOF) || errors.Is(err, ErrUnanswered) {
		t.Errorf("a request after the end = %v, want it unsent", err)
	}
}

func TestMuxPassesCancellationOn(t *testing.T) {
	m, sent := newTestMux()
	ctx, cancel := context.WithCancel(t.Context())
	done := start(ctx, m, sent)
	cancel()
	if got := <-done; !errors.Is(got.err, ErrUnanswered) {
		t.Errorf("err = %v, want it unanswered", got.err)
	}
	if got, want := <-sent, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`; got != want {
		t.Errorf("sent %s, want %s", got, want)
	}
}

func TestHandshakeRefusesAnUnknownRevision(t *testing.T) {
	var m *Mux
	m = NewMux(func(_ context.Context, _ Caller, message []byte) error {
		request, _ := Parse(message)
		m.Receive(fmt.Appendf(nil, `{"id":%s,"result":{"protocolVersion":"2099-01-01"}}`, request.ID))
		return nil
	}, nil)
	if _, err := Handshake(t.Context(), m, 0); !unsupportedVersion.Is(err) {
		t.Errorf("err = %v", err)
	}
}
