package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/cmd/queqiao/node"
	"queqiao/pkg/bus"
	"queqiao/services/registry/access"
)

func poolCredentialCommand() *cobra.Command {
	var parent string
	cmd := newCommand("pool-credential POOL", tr("Print a toolrunner credential that is good for one pool alone", "生成只对一个池有效的执行器凭据"),
		func(_ context.Context, o *node.Options, args []string) (err error) {
			if !bus.ValidToken(args[0]) || args[0] == bus.DefaultPool {
				return errors.New(tr(`a pool's name is 1 to 64 letters, digits, hyphens or underscores, other than "default", which runs every user's servers`,
					`池名须为 1 到 64 个字母、数字、连字符或下划线，且不能是 "default"（它运行所有用户的服务）`))
			}
			if parent == "" {
				if parent, err = datadir.Dir(o.DataDir).ExistingSecret(node.Toolrunner + "-credential"); err != nil {
					return fmt.Errorf(tr("%w; give the --data-dir of serve, or the registry's --toolrunner-credential",
						"%w；请提供 serve 的 --data-dir，或注册中心的 --toolrunner-credential"), err)
				}
			}
			fmt.Fprintln(o.Stdout, access.PoolCredential(parent, args[0]))
			return nil
		}, dataDirFlag)
	cmd.Flags().StringVar(&parent, "toolrunner-credential", "", tr("a `token` that the registry accepts, in place of the data directory's",
		"注册中心认可的`令牌`，代替数据目录中的"))
	return cmd
}
