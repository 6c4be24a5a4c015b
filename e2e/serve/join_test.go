package serve_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestRemoteToolrunnerJoinsOverTLS(t *testing.T) {
	t.Parallel()
	cert, key := harness.Certificate(t)
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	dataDir, config := t.TempDir(), filepath.Join(t.TempDir(), "config.json")
	text, _ := json.Marshal(configFor(agent, harness.Object{"url": echoURL(t), "pool": "home"}))
	if err := os.WriteFile(config, text, 0o600); err != nil {
		t.Fatal(err)
	}
	natsAddress := harness.FreeAddress(t)
	serve := harness.Start(t, harness.Command(t, serveArgs(dataDir,
		"--config", config, "--database-url", pgtest.NewDB(t), "--secret-key", harness.SecretKey, "--nats-listen", natsAddress,
		"--grpc-tls-cert", cert, "--grpc-tls-key", key, "--nats-tls-cert", cert, "--nats-tls-key", key)...))
	registry := serve.WaitOutput(t, `gRPC: +(\S+)\n`)[1]

	join := harness.Command(t, "toolrunner", "--registry", registry, "--nats-url", "tls://"+natsAddress, "--tls-ca", cert, "--nats-tls-ca", cert)
	join.Env = append(join.Env, "QUEQIAO_TOOLRUNNER_CREDENTIAL="+strings.TrimSpace(succeed(t, "pool-credential", "home", "--data-dir", dataDir)))
	runner := harness.Start(t, join)
	health := "http://" + runner.WaitOutput(t, `listening http=(\S+)\n`)[1]
	checkEcho(t, agent)
	if err := contains(succeed(t, "node", "list", "--data-dir", dataDir), "home"); err != nil {
		t.Error(err)
	}
	harness.Eventually(t, func() error { return harness.Ready(health) })
	if strings.Contains(serve.Output(), "Violation") {
		t.Error("a role lacks a permission on the embedded NATS")
	}

	if err := serve.Stop(t); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, func() error {
		_, body := get(t, http.DefaultClient, health+"/readyz")
		return contains(body, "not connected to NATS")
	})
}

func TestAPIWithAWrongCredentialIsNotReady(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, natstest.NewServer(t).URL(), pgtest.NewDB(t))
	wrong, right := cluster.Start(t, "api", "--api-credential", "not-the-one-that-it-accepts"), cluster.Start(t, "api")
	wrong.WaitOutput(t, "listening")
	cluster.Start(t, "registry")
	right.WaitReady(t)
	harness.Eventually(t, func() error {
		_, body := get(t, http.DefaultClient, wrong.URL+"/readyz")
		return contains(body, "refuses this --api-credential")
	})
}

func TestASecondServeWithItsOwnNATSIsRefused(t *testing.T) {
	t.Parallel()
	first := harness.Serve(t, harness.Options{})
	second := harness.Command(t, serveArgs(t.TempDir(), "--database-url", first.DatabaseURL, "--secret-key", harness.SecretKey)...)
	output, _ := second.CombinedOutput()
	if err := contains(string(output), "give every replica the same --nats-url"); err != nil {
		t.Error(err)
	}
}
