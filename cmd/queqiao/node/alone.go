package node

import (
	"context"
	"errors"
	"fmt"

	"queqiao/cmd/queqiao/cli"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/services/registry/access"
)

// RunGateway runs the gateway role alone, until ctx ends.
func RunGateway(ctx context.Context, o *Options) error {
	return runWorker(ctx, o, Gateway, (*node).startGateway)
}

// RunToolrunner runs the toolrunner role alone, until ctx ends.
func RunToolrunner(ctx context.Context, o *Options) error {
	if pool := access.PoolOf(o.Credential); pool != "" {
		if o.Pool != bus.DefaultPool && o.Pool != pool {
			return fmt.Errorf(tr("this --toolrunner-credential is for the pool %q, not %q; leave --pool out",
				"此 --toolrunner-credential 属于池 %q，而不是 %q；请去掉 --pool"), pool, o.Pool)
		}
		o.Pool = pool
	}
	return runWorker(ctx, o, Toolrunner, (*node).startToolrunner)
}

// runWorker runs a role that listens for nothing but health checks.
func runWorker(ctx context.Context, o *Options, role string, start func(*node, registryRoute, string) (func() error, error)) error {
	return runClient(ctx, o, role, func(n *node, route registryRoute) (ready func() error, err error) {
		if n.addresses.HTTP, err = n.serveHTTP("listen", n.Listen, &n.health); err != nil {
			return nil, err
		}
		return start(n, route, n.Credential)
	})
}

// RunAPI runs the api role alone, until ctx ends.
func RunAPI(ctx context.Context, o *Options) error {
	return runClient(ctx, o, API, func(n *node, route registryRoute) (func() error, error) {
		listener, err := n.listenForAPI()
		if err != nil {
			return nil, err
		}
		return n.startAPI(route, n.Credential, listener)
	})
}

// runClient runs a role whose registry is in another process.
func runClient(ctx context.Context, o *Options, role string, start func(*node, registryRoute) (func() error, error)) error {
	if o.Credential == "" {
		return fmt.Errorf(tr("--%s-credential is required: the token that the registry accepts for this role", "必须提供 --%s-credential，即注册中心为该角色认可的令牌"), role)
	}
	if o.Registry == "" {
		return errors.New(tr("--registry is required", "必须提供 --registry"))
	}
	config, err := cli.RegistryTLS(o.Registry, o.RegistryTLS, o.RegistryCA)
	if err != nil {
		return err
	}
	return run(ctx, o, "queqiao-"+role, func(n *node) error {
		ready, err := start(n, registryRoute{address: o.Registry, tls: config})
		if err != nil {
			return err
		}
		if err := n.announceRole(); err != nil {
			return err
		}
		return n.awaitRole(role, ready)
	})
}

// announceRole says where a lone role listens, which it does before it is ready.
func (n *node) announceRole() error {
	attrs := []any{cause.InChinese("正在监听"), "http", n.addresses.HTTP}
	if n.addresses.GRPC != "" {
		attrs = append(attrs, "grpc", n.addresses.GRPC)
	}
	if n.addresses.Metrics != "" {
		attrs = append(attrs, "metrics", n.addresses.Metrics)
	}
	n.log.Info("listening", attrs...)
	if n.AddressesFile == "" {
		return nil
	}
	return n.publish(n.AddressesFile, n.addresses)
}

func (n *node) awaitRole(role string, ready func() error) error {
	if err := n.await(ready); err != nil {
		return err
	}
	n.started.Store(true)
	n.log.Info("ready", cause.InChinese("已就绪"), "role", role, "version", bus.Version())
	return nil
}
