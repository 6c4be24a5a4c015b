package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"queqiao/internal/pgtest"
	"queqiao/pkg/rpc"
)

// SecretKey is the key of every instance on a test database.
const SecretKey = "dGVzdC1rZXktdGVzdC1rZXktdGVzdC1rZXktdGVzdCE="

// Object is a JSON object, for writing config files.
type Object = map[string]any

// Options describe a `queqiao serve`. The zero value runs on a fresh test database and free ports.
type Options struct {
	// Config is the config file: a string as it is, or anything else as JSON. Nil means no file.
	Config any
	// PrivateDatabase has serve start its own PostgreSQL, as it does by default.
	PrivateDatabase bool
	// DatabaseURL is a database to use in place of a fresh one.
	DatabaseURL string
	// Args come last, so they override.
	Args []string
	Env  []string
}

// An Instance is a running `queqiao serve`.
type Instance struct {
	*Process
	DataDir, ConfigPath, DatabaseURL string
	// URL is the console's and the REST API's, with no trailing slash.
	URL         string
	GRPCAddress string
	NATSURL     string
	// OperatorToken acts as an admin in the operator's tenant.
	OperatorToken string
	// Operator is a gRPC connection that sends OperatorToken.
	Operator *grpc.ClientConn

	args, env []string
}

// Serve starts `queqiao serve` and waits until it is ready.
func Serve(t testing.TB, options Options) *Instance {
	t.Helper()
	i := &Instance{DataDir: filepath.Join(t.TempDir(), "data"), DatabaseURL: options.DatabaseURL, env: options.Env}
	i.args = []string{
		"serve", "--data-dir", i.DataDir,
		"--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0",
	}
	if !options.PrivateDatabase {
		if i.DatabaseURL == "" {
			i.DatabaseURL = pgtest.NewDB(t)
		}
		i.args = append(i.args, "--database-url", i.DatabaseURL, "--secret-key", SecretKey)
	}
	if options.Config != nil {
		i.ConfigPath = filepath.Join(t.TempDir(), "config.json")
		i.WriteConfig(t, options.Config)
		i.args = append(i.args, "--config", i.ConfigPath)
	}
	i.args = append(i.args, options.Args...)
	i.Restart(t)
	return i
}

// Restart starts the instance again on the same data, after Stop or Kill. Free ports change.
func (i *Instance) Restart(t testing.TB) {
	t.Helper()
	addressesPath := filepath.Join(i.DataDir, "addresses.json")
	if err := os.Remove(addressesPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	cmd := Command(t, i.args...)
	cmd.Env = append(cmd.Env, i.env...)
	i.Process = Start(t, cmd)

	var addresses struct {
		HTTP, GRPC string
		NATSURL    string `json:"nats_url"`
	}
	var client struct{ Token string }
	Eventually(t, func() error {
		select {
		case <-i.Exited():
			t.Fatalf("serve exited: %v", i.err)
		default:
		}
		if err := errors.Join(readJSON(addressesPath, &addresses), readJSON(filepath.Join(i.DataDir, "client.json"), &client)); err != nil {
			return err
		}
		i.URL = "http://" + strings.TrimPrefix(addresses.HTTP, "http://")
		return Ready(i.URL)
	})
	i.GRPCAddress, i.NATSURL, i.OperatorToken = addresses.GRPC, addresses.NATSURL, client.Token
	i.Operator = Dial(t, i.GRPCAddress, i.OperatorToken)
}

// WriteConfig replaces the config file in one step.
func (i *Instance) WriteConfig(t testing.TB, config any) {
	t.Helper()
	text, isText := config.(string)
	if !isText {
		encoded, err := json.MarshalIndent(config, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		text = string(encoded)
	}
	draft := i.ConfigPath + ".draft"
	if err := errors.Join(os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, i.ConfigPath)); err != nil {
		t.Fatal(err)
	}
}

// Command returns a queqiao command whose environment has no Queqiao settings and no locale.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(QUEQIAO_|MCP_ENDPOINT=|LANG=|LC_)`).MatchString)
	cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Dial returns a connection to a registry that sends token, unless that is empty.
func Dial(t testing.TB, address, token string) *grpc.ClientConn {
	t.Helper()
	conn, err := rpc.Dial(address, nil, token)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Ready returns nil if /readyz under baseURL answers 200.
func Ready(baseURL string) error {
	response, err := (&http.Client{Timeout: Patience}).Get(baseURL + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answered %s", response.Status)
	}
	return nil
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
