package node

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/internal/embednats"
	"queqiao/pkg/bus"
	"queqiao/pkg/ticket"
	"queqiao/services/registry/access"
)

const runnerCredential = "the toolrunners' credential"

var homeLogin = loginOf(Toolrunner, access.PoolCredential(runnerCredential, "home"))

// startNATS returns a way to connect to a NATS as serve runs it.
func startNATS(t *testing.T) func(login) (*nats.Conn, error) {
	n := &node{Options: &Options{}}
	users, err := n.newNATSUsers(map[string]string{Toolrunner: runnerCredential}, "password")
	if err != nil {
		t.Fatal(err)
	}
	server, err := embednats.Start(embednats.Config{Listen: "127.0.0.1:0", StoreDir: t.TempDir(), Password: "password", Others: users.permissions})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return func(l login) (*nats.Conn, error) {
		inbox := "_INBOX_toolrunner." + homeLogin.user
		conn, err := nats.Connect(server.Addr(), nats.UserInfo(l.user, l.password), nats.Timeout(time.Minute), nats.CustomInboxPrefix(inbox),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		t.Cleanup(conn.Close)
		return conn, err
	}
}

func TestALoginIsGoodForItsOwnUserAlone(t *testing.T) {
	t.Parallel()
	connect := startNATS(t)
	for _, user := range []string{"queqiao", Toolrunner, Gateway, observer, "pool_default", "pool_*", ""} {
		if _, err := connect(login{user, homeLogin.password}); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%q with the pool's password: %v", user, err)
		}
	}
}

func TestAPoolHearsNoOtherPool(t *testing.T) {
	t.Parallel()
	connect := startNATS(t)
	refused := func(use func(*nats.Conn) error) bool {
		conn, err := connect(homeLogin)
		if err == nil {
			err = errors.Join(use(conn), conn.Flush())
		}
		if err != nil {
			t.Fatal(err)
		}
		return errors.Is(conn.LastError(), nats.ErrPermissionViolation)
	}
	for _, subject := range []string{">", "qq.call.>", "qq.reply.>", "qq.runner.default.>", "qq.discover.default", "_INBOX_toolrunner.>", "qq.event.calls"} {
		if !refused(func(conn *nats.Conn) error { _, err := conn.SubscribeSync(subject); return err }) {
			t.Errorf("the pool may subscribe to %s", subject)
		}
	}
	for _, subject := range []string{
		"qq.call.default.tenant.server", "qq.dialin.server.who", "$KV.qq_leases.shard.0",
		"$JS.API.CONSUMER.MSG.NEXT.qq_calls.default", "$JS.API.CONSUMER.CREATE.qq_calls.home", "$JS.API.CONSUMER.CREATE.qq_calls.home.qq.call.>",
		"$JS.API.STREAM.UPDATE.qq_calls", "$JS.API.STREAM.UPDATE.KV_qq_tickets", "$JS.API.STREAM.MSG.GET.qq_calls",
	} {
		if !refused(func(conn *nats.Conn) error { return conn.Publish(subject, nil) }) {
			t.Errorf("the pool may publish to %s", subject)
		}
	}
}

func TestAPoolCanUseTheTicketsThatOthersDeclared(t *testing.T) {
	t.Parallel()
	connect := startNATS(t)
	for _, l := range []login{loginOf(Toolrunner, runnerCredential), homeLogin} {
		conn, err := connect(l)
		if err != nil {
			t.Fatal(err)
		}
		b, err := bus.New(bus.Config{Conn: conn, Guest: l == homeLogin})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := ticket.NewStore(b, slog.Default()).IssueCode(t.Context(), ticket.Owner{TenantID: "t", EndpointID: "e"}, "action"); err != nil {
			t.Errorf("%s: %v", l.user, err)
		}
	}
}
