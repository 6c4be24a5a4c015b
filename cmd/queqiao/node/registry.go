package node

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc"

	"queqiao/cmd/queqiao/cli"
	"queqiao/pkg/bus"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry"
)

// A registrySetup is what a registry needs that can be checked before anything slow starts.
type registrySetup struct {
	listener net.Listener
	tls      *tls.Config
	keys     [][]byte
	// config is nil without --config.
	config *configWatch
	// applied is closed once that file has been applied, and is nil without one.
	applied chan struct{}
}

func (n *node) prepareRegistry() (s registrySetup, err error) {
	if s.keys, err = n.decodeKeys(); err != nil {
		return s, err
	}
	if s.tls, err = n.GRPCCert.serverTLS("grpc-tls"); err != nil {
		return s, err
	}
	if n.ConfigFile != "" {
		if s.config, err = loadConfig(n.ConfigFile, n.LookupEnv, n.log); err != nil {
			return s, err
		}
		s.applied = make(chan struct{})
	}
	if s.listener, err = n.listen("grpc-listen", n.GRPCListen); err != nil {
		return s, err
	}
	n.addresses.GRPC = reachable(s.listener.Addr().String())
	return s, nil
}

// route leads to the registry from inside its own process.
func (s registrySetup) route() registryRoute {
	return registryRoute{address: reachable(s.listener.Addr().String()), tls: cli.TrustOnly(s.certificate())}
}

// certificate returns the registry's own in DER, or nil without TLS.
func (s registrySetup) certificate() []byte {
	if s.tls == nil {
		return nil
	}
	return s.tls.Certificates[0].Certificate[0]
}

func (n *node) startRegistry(setup registrySetup, own map[string]string) (func() error, error) {
	if err := n.openDatabase(); err != nil {
		return nil, err
	}
	accounts := n.Accounts
	accounts.DefaultQuota, accounts.PreviousSecretKeys = &n.DefaultQuota, setup.keys[1:]
	return n.startRole(Registry, func(b *bus.Bus) (service, error) {
		return registry.New(registry.Config{
			Log: n.log, Bus: b, Metrics: n.metrics.Role(Registry), Guard: n.guard,
			DB: n.database, Listener: setup.listener, TLS: setup.tls, SecretKey: setup.keys[0],
			PublicURL: n.PublicURL, Accounts: accounts, ConfigApplied: setup.applied,
			Credentials: n.credentials(own),
		})
	})
}

// RunRegistry runs the registry role alone, until ctx ends.
func RunRegistry(ctx context.Context, o *Options) error {
	switch {
	case o.DatabaseURL == "":
		return errors.New(tr("--database-url is required", "必须提供 --database-url"))
	case o.PublicURL == "":
		return errors.New(tr("--public-url is required: the registry makes links to the console", "必须提供 --public-url：注册中心要用它生成控制台链接"))
	}
	return run(ctx, o, "queqiao-"+Registry, func(n *node) error {
		setup, err := n.prepareRegistry()
		if err != nil {
			return err
		}
		if n.addresses.HTTP, err = n.serveHTTP("listen", n.Listen, &n.health); err != nil {
			return err
		}
		own := map[string]string{Operator: rand.Text()}
		ready, err := n.startRegistry(setup, own)
		if err != nil {
			return err
		}
		if err := n.announceRole(); err != nil {
			return err
		}
		operator, err := n.configure(setup, own[Operator], ready)
		if err != nil {
			return err
		}
		link, err := n.setupLink(operator)
		if err != nil {
			return err
		}
		if link != nil {
			n.show("There is no admin yet.", "还没有管理员。", link)
		}
		return n.awaitRole(Registry, ready)
	})
}

// configure waits until ready, applies the config file and keeps doing so.
// It returns the operator's connection to the registry.
func (n *node) configure(setup registrySetup, credential string, ready func() error) (*grpc.ClientConn, error) {
	if err := n.await(ready); err != nil {
		return nil, err
	}
	operator, err := n.dialRegistry(setup.route(), credential)
	if err != nil || setup.config == nil {
		return operator, err
	}
	setup.config.registry = v1.NewConfigServiceClient(operator)
	if err := setup.config.apply(n.ctx, true); err != nil {
		return nil, fmt.Errorf("apply %s: %w", n.ConfigFile, err)
	}
	close(setup.applied)
	n.spawn(setup.config.follow)
	return operator, nil
}
