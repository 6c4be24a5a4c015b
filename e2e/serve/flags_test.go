package serve_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
)

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { taken.Close() })
	broken := filepath.Join(t.TempDir(), "broken.json")
	if err := os.WriteFile(broken, []byte("{\n oops"), 0o600); err != nil {
		t.Fatal(err)
	}
	database := pgtest.NewDB(t)
	const planted = "hunter2"
	for want, args := range map[string][]string{
		"with --listen":            {"--listen", taken.Addr().String()},
		"with --grpc-listen":       {"--grpc-listen", taken.Addr().String()},
		"with --nats-listen":       {"--nats-listen", taken.Addr().String()},
		"with --metrics-listen":    {"--metrics-listen", taken.Addr().String()},
		"--listen needs":           {"--listen", ""},
		"Line 2":                   {"--config", broken},
		"absent.json":              {"--config", "absent.json"},
		"--secret-key is required": {"--secret-key", ""},
		"32 bytes in base64":       {"--secret-key", planted},
		"--database-url is not":    {"--database-url", "postgres://u:" + planted + "/%zz@127.0.0.1/db"},
		"--nats-url is not":        {"--nats-url", "nats://u:" + planted + "/%zz@127.0.0.1"},
		"--api-credential needs":   {"--api-credential", planted},
		"--public-url must":        {"--public-url", "https://example.com/queqiao"},
		"--allow-range":            {"--allow-range", "lan"},
		"--pool must":              {"--pool", "a.b"},
		"--grpc-tls-cert":          {"--grpc-tls-cert", broken},
		"--otlp-endpoint":          {"--otlp-endpoint", "localhost:4318"},
		"--stream-replicas":        {"--stream-replicas", "3"},
		"usage: queqiao serve":     {"config.json"},
		"--demo keeps":             {"--demo"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			base := serveArgs(t.TempDir(), "--database-url", database, "--secret-key", harness.SecretKey)
			if output := refuse(t, want, append(base, args...)...); strings.Contains(output, planted) {
				t.Error("the error repeats a secret")
			}
		})
	}
}

func TestFlagsComeFromVariablesAndFiles(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(file, []byte("https://queqiao.example.com/\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	instance := harness.Serve(t, harness.Options{Env: []string{
		"QUEQIAO_LOG_FORMAT=json", "QUEQIAO_PUBLIC_URL_FILE=" + file, "QUEQIAO_LISTEN=the flag wins",
	}})
	instance.WaitOutput(t, `"msg":"Create admin","value":"https://queqiao.example.com/welcome\?`)
	for line := range strings.Lines(instance.Output()) {
		if !strings.HasPrefix(line, "{") {
			t.Errorf("not JSON: %s", line)
		}
	}
}
