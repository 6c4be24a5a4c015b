package node

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/internal/embednats"
	"queqiao/internal/privatepg"
)

// privatePool closes the connections of a burst soon, and renews the others, where pgx would keep them for
// up to an hour. Each is a process on this machine that grows to ten megabytes with the plans that it keeps.
const privatePool = "&pool_max_conn_idle_time=20s&pool_health_check_period=10s&pool_max_conn_lifetime=1m&pool_max_conn_lifetime_jitter=20s"

// startPrivateServers starts the PostgreSQL and the NATS that no URL was given for.
func (n *node) startPrivateServers(dir datadir.Dir, own map[string]string) error {
	if n.DatabaseURL == "" {
		if err := n.startPostgres(); err != nil {
			return err
		}
	}
	if n.NATSURL == "" {
		return n.startNATS(dir, own)
	}
	return nil
}

func (n *node) startPostgres() error {
	server, err := privatepg.Start(n.ctx, n.PrivateDatabase(n.log))
	if err != nil {
		return fmt.Errorf(tr("%w (see --postgres-bin-dir, --postgres-mirror and --database-url)", "%w（参见 --postgres-bin-dir、--postgres-mirror 和 --database-url）"), err)
	}
	n.addresses.DatabaseURL = server.URL(privatepg.Database)
	n.DatabaseURL = n.addresses.DatabaseURL + privatePool
	n.spawn(func(ctx context.Context) error {
		select {
		case <-server.Exited():
			return server.Err()
		case <-ctx.Done():
			return server.Stop()
		}
	})
	return nil
}

func (n *node) startNATS(dir datadir.Dir, own map[string]string) error {
	password, err := dir.Secret("nats-password")
	if err != nil {
		return err
	}
	config, err := n.NATSCert.serverTLS("nats-tls")
	if err != nil {
		return err
	}
	if n.natsUsers, err = n.newNATSUsers(own, password); err != nil {
		return err
	}
	server, err := embednats.Start(embednats.Config{
		Listen: n.NATSListen, StoreDir: dir.NATS(), Password: password, Others: n.natsUsers.permissions, TLS: config, Log: n.log,
	})
	if err != nil {
		return fmt.Errorf(tr("%w; choose another address with --nats-listen", "%w；请用 --nats-listen 换一个地址"), err)
	}
	n.onStop(server.Stop)
	n.embeddedNATS = server
	n.addresses.NATSURL = strings.Replace(server.URL(), server.Addr(), reachable(server.Addr()), 1)
	return nil
}

// publishNATSContext lets the nats CLI watch. It returns the command for that, unless there
// is TLS: the CLI would then need the certificate's name and authority.
func (n *node) publishNATSContext(dir datadir.Dir) ([]fact, error) {
	address, err := url.Parse(n.addresses.NATSURL)
	if err != nil {
		return nil, err
	}
	address.User = n.natsUsers.own(observer).userInfo()
	if err := n.publish(dir.NATSContext(), map[string]string{"url": address.String()}); err != nil || n.NATSCert != (KeyPair{}) {
		return nil, err
	}
	return []fact{{"Watch calls", "观察调用", `nats --context "` + dir.NATSContext() + `" sub "qq.call.>" "qq.reply.*.result"`}}, nil
}
