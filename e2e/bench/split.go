package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"queqiao/e2e/harness"
	"queqiao/internal/embednats"
	"queqiao/internal/privatepg"
)

// runSplit is a bridge made of one process for each role, with this one as their NATS, over TCP.
func runSplit(ctx context.Context, binary, config string) (err error) {
	dir := filepath.Dir(config)
	nats, err := embednats.Start(embednats.Config{Listen: "127.0.0.1:0", StoreDir: filepath.Join(dir, "nats"), Password: rand.Text()})
	if err != nil {
		return err
	}
	defer nats.Stop()
	postgres, err := privatepg.Start(ctx, privatepg.Config{Dir: filepath.Join(dir, "postgres")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Stop()) }()
	registry, err := freeAddress()
	if err != nil {
		return err
	}

	env := append(os.Environ(),
		"QUEQIAO_LISTEN=127.0.0.1:0", "QUEQIAO_NATS_URL="+nats.URL(), "QUEQIAO_CONFIG="+config,
		"QUEQIAO_GRPC_LISTEN="+registry, "QUEQIAO_REGISTRY="+registry, "QUEQIAO_PUBLIC_URL=http://localhost",
		"QUEQIAO_DATABASE_URL="+postgres.URL("postgres"), "QUEQIAO_SECRET_KEY="+harness.SecretKey)
	for _, holder := range []string{"GATEWAY", "TOOLRUNNER", "API", "OPERATOR"} {
		env = append(env, "QUEQIAO_"+holder+"_CREDENTIAL="+rand.Text())
	}
	roles, ctx := errgroup.WithContext(ctx)
	for _, role := range []string{"registry", "toolrunner", "gateway", "api"} {
		cmd := exec.CommandContext(ctx, binary, role)
		cmd.Env, cmd.Stderr, cmd.WaitDelay = env, os.Stderr, 40*time.Second
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		roles.Go(cmd.Run)
	}
	return roles.Wait()
}
