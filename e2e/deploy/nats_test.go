package deploy_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"queqiao/e2e/harness"
)

// environment is held while NATS reads a configuration, whose variables are this process's.
var environment sync.Mutex

// startNATS runs a server from a configuration file, and passes it each permission that it refuses.
func startNATS(t *testing.T, file string, env map[string]string, refused func(string)) {
	t.Helper()
	environment.Lock()
	for name, value := range env {
		os.Setenv(name, value)
	}
	options, err := server.ProcessConfigFile(file)
	for name := range env {
		os.Unsetenv(name)
	}
	environment.Unlock()
	check(t, err)

	options.NoSigs = true
	node, err := server.NewServer(options)
	check(t, err)
	node.SetLogger(refusalLog(refused), false, false)
	node.Start()
	t.Cleanup(func() {
		node.Shutdown()
		node.WaitForShutdown()
	})
	if !node.ReadyForConnections(harness.Patience) {
		t.Fatal("NATS did not start")
	}
}

type refusalLog func(string)

func (l refusalLog) Errorf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); strings.Contains(line, "Violation") {
		l(line)
	}
}

func (l refusalLog) Fatalf(format string, args ...any) { l(fmt.Sprintf(format, args...)) }
func (refusalLog) Warnf(string, ...any)                {}
func (refusalLog) Noticef(string, ...any)              {}
func (refusalLog) Debugf(string, ...any)               {}
func (refusalLog) Tracef(string, ...any)               {}

// singleNATS starts one server with TLS and the roles' permissions, configured as the docs show.
// It returns each user's URL.
func singleNATS(t *testing.T, cert, key string, refused func(string)) map[string]string {
	t.Helper()
	dir, address := t.TempDir(), harness.FreeAddress(t)
	check(t, os.Symlink(deployFile("nats/roles.conf"), dir+"/roles.conf"))
	config := fmt.Sprintf("listen: %q\njetstream { store_dir: %q }\ntls { cert_file: %q, key_file: %q, timeout: 10 }\ninclude roles.conf\n", address, dir, cert, key)
	check(t, os.WriteFile(dir+"/nats.conf", []byte(config), 0o600))
	env, urls := map[string]string{}, map[string]string{}
	for _, user := range append([]string{"observer"}, roles...) {
		password := "password-of-" + user
		env["NATS_"+strings.ToUpper(user)+"_PASSWORD"] = password
		urls[user] = "tls://" + user + ":" + password + "@" + address
	}
	startNATS(t, dir+"/nats.conf", env, refused)
	return urls
}

func TestRolesAreKeptToTheirSubjects(t *testing.T) {
	t.Parallel()
	cert, key := harness.Certificate(t)
	urls := singleNATS(t, cert, key, func(string) {})
	publish := func(conn *nats.Conn, subject string) error { return conn.Publish(subject, nil) }
	subscribe := func(conn *nats.Conn, subject string) error {
		_, err := conn.SubscribeSync(subject)
		return err
	}
	for _, denied := range []struct {
		user    string
		do      func(*nats.Conn, string) error
		subject string
	}{
		{"toolrunner", publish, "$KV.qq_leases.shard"},
		{"toolrunner", publish, "qq.call.default.tenant.server"},
		{"toolrunner", publish, "qq.event.endpoints"},
		{"gateway", subscribe, "qq.call.>"},
		{"gateway", subscribe, "qq.peer.>"},
		{"gateway", subscribe, "_INBOX_toolrunner.>"},
		{"gateway", publish, "$JS.API.CONSUMER.MSG.NEXT.qq_calls.default"},
		{"api", publish, "$JS.API.STREAM.DELETE.qq_calls"},
		{"registry", publish, "$KV.qq_leases.shard"},
		{"observer", publish, "$JS.API.CONSUMER.MSG.NEXT.qq_calls.default"},
	} {
		conn, err := nats.Connect(urls[denied.user], nats.RootCAs(cert), nats.Timeout(time.Minute),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		check(t, err)
		check(t, errors.Join(denied.do(conn, denied.subject), conn.Flush()))
		if !errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
			t.Errorf("the %s may use %s", denied.user, denied.subject)
		}
		conn.Close()
	}
}
