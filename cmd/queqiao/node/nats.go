package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	natsconf "queqiao/deploy/nats"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/services/registry/access"
)

const (
	// pingInterval, with two missed pings, notices a dead NATS node in about three seconds.
	pingInterval = time.Second
	// reconnectWait is the pause after trying every known node.
	reconnectWait = 100 * time.Millisecond
	// complaintInterval keeps an outage from filling the log.
	complaintInterval = 30 * time.Second
	// syncQueueLength holds all of a registry's discovery jobs. Each discovery and held question has such
	// a queue, which at the library's default length takes 512 KiB.
	syncQueueLength = 4096
)

// connectBus gives a role its own connection. It does not wait for NATS, so roles start in any order.
func (n *node) connectBus(role string) (*bus.Bus, error) {
	// NATS permissions keep each role, and each pool with a credential of its own, to its inbox.
	inbox, pool := "_INBOX_"+role, access.PoolOf(n.Credential)
	if pool != "" {
		inbox += "." + natsconf.PoolUser(pool)
	}
	options := append(connectionReports(n.log.With("role", role)),
		nats.Name("queqiao "+role),
		nats.CustomInboxPrefix(inbox),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(reconnectWait, reconnectWait),
		nats.NoCallbacksAfterClientClose(), nats.SyncQueueLen(syncQueueLength),
	)
	address := n.NATSURL
	switch {
	case n.embeddedNATS != nil:
		address = "nats://" + n.natsUsers.own(role).userInfo().String() + "@embedded"
		// A pipe within the process cannot stall as a network does, and a deadline would cost each write a timer.
		options = append(options, nats.InProcessServer(n.embeddedNATS), nats.FlusherTimeout(0))
	case address == "":
		return nil, errors.New(tr("--nats-url is required", "必须提供 --nats-url"))
	default:
		options = append(options, nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(2))
		if n.NATSCA != "" {
			options = append(options, nats.RootCAs(n.NATSCA))
		}
		if n.NATSCert != (KeyPair{}) {
			options = append(options, nats.ClientCert(n.NATSCert.Cert, n.NATSCert.Key))
		} else if n.Credential != "" { // a user in the URL comes first
			login := loginOf(role, n.Credential)
			options = append(options, nats.UserInfo(login.user, login.password))
		}
	}
	conn, err := nats.Connect(address, options...)
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		return nil, errors.New(tr("--nats-url is not a URL such as nats://user:password@host:4222; percent-encode any symbols in the password",
			"--nats-url 应形如 nats://user:password@host:4222；密码中的符号须做百分号编码"))
	} else if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	n.onStop(conn.Close)
	cfg := bus.Config{Conn: conn, Replicas: n.StreamReplicas, Guest: pool != "", Metrics: n.metrics.Role(role), Tracer: n.tracer, Log: n.log}
	if n.embeddedNATS == nil && !cfg.Guest { // the embedded NATS has room enough, and no elections
		cfg.Streams = streamsOf(role)
	}
	b, err := bus.New(cfg)
	if err == nil {
		n.spawn(b.KeepStreams)
	}
	return b, err
}

// streamsOf returns the streams that a role needs. deploy/nats/roles.conf lets it create and delete them.
func streamsOf(role string) []bus.Stream {
	own := map[string][]bus.Stream{Gateway: {bus.Leases}, Toolrunner: {bus.Calls}, Registry: bus.Events}
	return append([]bus.Stream{bus.Tickets}, own[role]...)
}

// connectionReports log what becomes of a connection.
func connectionReports(log *slog.Logger) []nats.Option {
	var lastComplaint atomic.Int64
	complain := func(message, messageZH string, err error) {
		now := time.Now().UnixNano()
		if last := lastComplaint.Load(); err != nil && now-last > int64(complaintInterval) && lastComplaint.CompareAndSwap(last, now) {
			log.Warn(message, cause.InChinese(messageZH), "err", err)
		}
	}
	return []nats.Option{
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			complain("lost NATS; reconnecting", "与 NATS 的连接已断开，正在重连", err)
		}),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			complain("cannot connect to NATS; retrying", "连不上 NATS，正在重试", err)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			complain("NATS reports a problem", "NATS 报告了问题", err)
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			lastComplaint.Store(0)
			log.Info("connected to NATS again", cause.InChinese("已重新连上 NATS"))
		}),
	}
}
