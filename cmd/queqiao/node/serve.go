package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"google.golang.org/grpc"

	"queqiao/cmd/queqiao/cli"
	"queqiao/cmd/queqiao/datadir"
	"queqiao/pkg/bus"
)

// Serve runs every role in this process until ctx ends. They stop in the order that lets
// running calls finish: gateway, api, toolrunner, registry, NATS, PostgreSQL.
func Serve(ctx context.Context, o *Options) error {
	switch {
	case o.Demo && (o.DatabaseURL != "" || o.NATSURL != ""):
		return errors.New(tr("--demo keeps to a throw-away database and NATS, so it cannot be used with --database-url or --nats-url",
			"--demo 只使用临时的数据库和 NATS，不能与 --database-url 或 --nats-url 同时使用"))
	case o.NATSURL == "" && o.StreamReplicas > 1:
		return errors.New(tr("--stream-replicas above 1 needs a NATS cluster, given by --nats-url", "--stream-replicas 大于 1 时，须用 --nats-url 指定 NATS 集群"))
	}
	return run(ctx, o, "queqiao", (*node).serve)
}

func (n *node) serve() error {
	dir, err := n.openDataDir()
	if err != nil {
		return err
	}
	n.FoldersDir = cmp.Or(n.FoldersDir, dir.Folders())
	n.Accounts.TimeZone = cmp.Or(n.Accounts.TimeZone, machineZone(n.LookupEnv, systemZone()))
	own := map[string]string{}
	for _, holder := range CredentialHolders {
		if own[holder], err = dir.Secret(holder + "-credential"); err != nil {
			return err
		}
	}
	if err := n.loadSecretKeys(dir); err != nil {
		return err
	}
	site, err := n.listenForAPI()
	if err != nil {
		return err
	}
	setup, err := n.prepareRegistry()
	if err != nil {
		return err
	}
	if err := n.startPrivateServers(dir, own); err != nil {
		return err
	}
	operator, err := n.startAllRoles(setup, site, own)
	if err != nil {
		return err
	}
	if n.addresses.DatabaseURL != "" {
		if err := dir.RetireKeysUnless(n.SecretKey); err != nil {
			return err
		}
	}
	client := cli.ClientFile{Address: n.addresses.GRPC, Token: own[Operator], Certificate: setup.certificate()}
	if err := client.Write(n.DataDir); err != nil {
		return err
	}
	return n.announceServe(dir, operator)
}

func (n *node) openDataDir() (dir datadir.Dir, err error) {
	if n.Demo {
		if n.DataDir, err = os.MkdirTemp("", "queqiao-demo-"); err != nil {
			return "", err
		}
		n.onStop(func() { _ = os.RemoveAll(n.DataDir) })
	}
	if n.DataDir == "" {
		return "", errors.New(tr("--data-dir is required", "必须提供 --data-dir"))
	}
	if n.DataDir, err = filepath.Abs(n.DataDir); err != nil {
		return "", err
	}
	dir = datadir.Dir(n.DataDir)
	unlock, err := dir.Lock()
	if err != nil {
		return "", err
	}
	n.onStop(unlock)
	return dir, os.RemoveAll(dir.AddressesFile()) // a killed process leaves it behind
}

// loadSecretKeys takes the keys from the data directory, unless the flags give them.
// Only a private database gets a generated key: replicas that share one must share its key too.
func (n *node) loadSecretKeys(dir datadir.Dir) error {
	if n.SecretKey != "" || n.DatabaseURL != "" {
		return nil
	}
	keys, err := dir.EnsureSecretKeys()
	if err != nil {
		return err
	}
	n.SecretKey, n.PreviousSecretKeys = keys[0], append(n.PreviousSecretKeys, keys[1:]...)
	return nil
}

// startAllRoles returns the operator's connection to the registry, once every role is ready.
func (n *node) startAllRoles(setup registrySetup, site net.Listener, own map[string]string) (*grpc.ClientConn, error) {
	route := setup.route()
	registryReady, err := n.startRegistry(setup, own)
	if err != nil {
		return nil, err
	}
	if sharedDatabase := n.addresses.DatabaseURL == ""; sharedDatabase && n.embeddedNATS != nil {
		if err := n.await(registryReady); err != nil {
			return nil, err
		}
		if err := n.claimDatabase(); err != nil {
			return nil, err
		}
	}
	runnerReady, err := n.startToolrunner(route, own[Toolrunner])
	if err != nil {
		return nil, err
	}
	apiReady, err := n.startAPI(route, own[API], site)
	if err != nil {
		return nil, err
	}
	// The file is applied before the gateway starts, so that nothing that left it is dialled.
	operator, err := n.configure(setup, own[Operator], func() error { return cmp.Or(registryReady(), runnerReady()) })
	if err != nil {
		return nil, err
	}
	gatewayReady, err := n.startGateway(route, own[Gateway])
	if err != nil {
		return nil, err
	}
	return operator, n.await(func() error { return cmp.Or(apiReady(), gatewayReady()) })
}

func (n *node) announceServe(dir datadir.Dir, operator *grpc.ClientConn) error {
	facts := []fact{{"Console", "控制台", n.PublicURL}, {"gRPC", "gRPC", n.addresses.GRPC}}
	if n.addresses.Metrics != "" {
		facts = append(facts, fact{"Metrics", "监控指标", "http://" + n.addresses.Metrics + "/metrics"})
	}
	facts = append(facts, fact{"Data", "数据目录", n.DataDir}, fact{"Time zone", "时区", n.Accounts.TimeZone})
	if n.embeddedNATS != nil {
		watch, err := n.publishNATSContext(dir)
		if err != nil {
			return err
		}
		facts = append(facts, watch...)
	}
	wayIn := n.setupLink
	if n.Demo {
		wayIn = n.startDemo
	}
	more, err := wayIn(operator)
	if err != nil {
		return err
	}
	n.started.Store(true)
	if err := n.publish(dir.AddressesFile(), n.addresses); err != nil {
		return err
	}
	n.show("Queqiao "+bus.Version()+" is ready.", "鹊桥 "+bus.Version()+" 已就绪。", append(facts, more...))
	return nil
}

// publish writes a file that is true only while this process runs.
func (n *node) publish(path string, value any) error {
	if err := datadir.WriteJSON(path, value); err != nil {
		return err
	}
	n.onStop(func() { _ = os.Remove(path) })
	return nil
}
