package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"queqiao/internal/embednats"
	"queqiao/pkg/bus"
	"queqiao/services/registry/access"
)

const runnerCredential, gatewayCredential = "the toolrunners' credential", "the gateways' credential"

var homeLogin = loginOf(Toolrunner, access.PoolCredential(runnerCredential, "home"))

// startNATS returns a way to connect to a NATS as serve runs it.
func startNATS(t *testing.T) func(login) (*nats.Conn, error) {
	n := &node{Options: &Options{}}
	users, err := n.newNATSUsers(map[string]string{Toolrunner: runnerCredential, Gateway: gatewayCredential}, "password")
	if err != nil {
		t.Fatal(err)
	}
	server, err := embednats.Start(embednats.Config{Listen: "127.0.0.1:0", StoreDir: t.TempDir(), Password: "password", Others: users.permissions})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return func(l login) (*nats.Conn, error) {
		inbox := "_INBOX_" + l.user
		if l.password == homeLogin.password {
			inbox = "_INBOX_toolrunner." + homeLogin.user
		}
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

func TestAPoolReachesNothingOfOthers(t *testing.T) {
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
		"$KV.qq_tickets.bytes.tenant", "$JS.API.STREAM.MSG.GET.KV_qq_tickets", "$JS.API.DIRECT.GET.KV_qq_tickets.key", "qq.finished.key",
		"qq.event.calls", "_INBOX_registry.inbox", "qq.reply.caller.echo", "$JS.API.CONSUMER.DELETE.qq_calls.default",
	} {
		if !refused(func(conn *nats.Conn) error { return conn.Publish(subject, nil) }) {
			t.Errorf("the pool may publish to %s", subject)
		}
	}
}

func TestAPoolAnswersItsOwnCallsAloneAndParksNone(t *testing.T) {
	t.Parallel()
	connect := startNATS(t)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	join := func(l login) *bus.Bus {
		conn, err := connect(l)
		if err != nil {
			t.Fatal(err)
		}
		b, err := bus.New(bus.Config{Conn: conn, Guest: l == homeLogin})
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	started, release := make(chan struct{}, 2), make(chan struct{})
	work := func(b *bus.Bus, pool string) {
		running.Go(func() {
			_ = b.Work(ctx, bus.Worker{Pool: pool, Park: func(context.Context, string, bus.Call, bus.Reply) {}, Handle: func(context.Context, bus.Call) bus.Reply {
				started <- struct{}{}
				select {
				case <-release:
				case <-ctx.Done():
				}
				return bus.Reply{Result: []byte(`"true"`)}
			}})
		})
	}
	home, caller := join(homeLogin), join(loginOf(Gateway, gatewayCredential)).NewCaller()
	work(join(loginOf(Toolrunner, runnerCredential)), bus.DefaultPool)
	work(home, "home")
	running.Go(func() { _ = caller.Run(ctx) })
	watcher := join(loginOf(observer, "password")).Conn()
	homeCalls, err := watcher.SubscribeSync("qq.call.home.>")
	if err = errors.Join(err, watcher.Flush()); err != nil {
		t.Fatal(err)
	}
	start := func(pool string) *bus.Pending {
		for {
			p := caller.Start(ctx, bus.Call{Pool: pool, TenantID: "t", ServerID: "s", Params: []byte(`{}`), Deadline: time.Now().Add(time.Minute)})
			select {
			case <-started:
				return p
			case <-p.Done(): // its runner is not there yet
			case <-ctx.Done():
				t.Fatal("the call did not start")
			}
		}
	}
	other, own := start(bus.DefaultPool), start("home")
	if own.Park(ctx, "ticket") || !other.Park(ctx, "ticket") {
		t.Error("want only the runner with the role's credential to park a reply")
	}

	// The pool answers the ids around its own.
	seen, err := homeCalls.NextMsgWithContext(ctx)
	if err != nil {
		t.Fatal(err)
	}
	id := gjson.GetBytes(seen.Data, "id").Uint()
	for guess := id - 100; guess != id+100; guess++ {
		_ = home.Conn().Publish(seen.Header.Get("Qq-Reply"), fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"result":"guessed"}`, guess))
	}
	if err := home.Conn().Flush(); err != nil {
		t.Fatal(err)
	}
	close(release)
	if got := other.Reply(); !strings.Contains(string(got.Result), "true") {
		t.Errorf("another pool's call was answered %s, %v", got.Result, got.Cause)
	}
	if got := own.Reply(); got.Cause != nil {
		t.Errorf("the pool's own call failed: %v", got.Cause)
	}
}
