package embednats_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"queqiao/internal/embednats"
	"queqiao/internal/natstest"
)

func TestClientsNeedThePassword(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	if _, err := server.Connect(t).RTT(); err != nil {
		t.Errorf("with the password: %v", err)
	}
	if _, err := nats.Connect(server.Addr()); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("without the password: %v, want %v", err, nats.ErrAuthorization)
	}
}

func TestTakenPortIsAnError(t *testing.T) {
	t.Parallel()
	taken := natstest.NewServer(t).Addr()
	_, err := embednats.Start(embednats.Config{Listen: taken, StoreDir: t.TempDir(), Password: "secret"})
	if err == nil || !strings.Contains(err.Error(), taken) {
		t.Errorf("Start = %v, want an error that names %s", err, taken)
	}
}

func TestWrongPasswordsDoNotFloodTheLog(t *testing.T) {
	t.Parallel()
	const attempts = 50
	var log strings.Builder
	server, err := embednats.Start(embednats.Config{
		Listen: "127.0.0.1:0", StoreDir: t.TempDir(), Password: "secret", Log: slog.New(slog.NewTextHandler(&log, nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	for range attempts {
		_, _ = nats.Connect(server.Addr())
	}
	server.Stop()
	if lines := strings.Count(log.String(), "authentication error"); lines == 0 || lines > attempts/2 {
		t.Errorf("%d refusals made %d lines", attempts, lines)
	}
}
