package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"queqiao/cmd/queqiao/cli"
	"queqiao/cmd/queqiao/node"
	"queqiao/pkg/bus"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "queqiao",
		Short:         tr("Give Xiaozhi voice agents the tools of any MCP server or HTTP API", "让小智语音智能体用上任意 MCP 服务或 HTTP 接口的工具"),
		Example:       "  queqiao serve --demo\n  queqiao serve --config mcp_config.json",
		Version:       bus.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf(tr("%w; see `%s --help`", "选项有误（%w），请查看 `%s --help`"), err, cmd.CommandPath())
	})
	addGroup(root, tr("Run:", "运行："), serveCommand(), serviceCommand())
	addGroup(root, tr("Write a config file:", "编写配置文件："), cli.FileCommands()...)
	addGroup(root, tr("Run one role of a cluster:", "运行集群中的一个角色："), append(roleCommands(), poolCredentialCommand())...)
	addGroup(root, tr("Manage a running Queqiao:", "管理运行中的鹊桥："), cli.Commands()...)
	addGroup(root, tr("Look after the data:", "维护数据："), backupCommand(), restoreCommand(), rotateKeyCommand())
	root.AddCommand(versionCommand())
	translateHelp(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// newCommand returns a command whose flags can also be set from the environment.
func newCommand(use, short string, run func(ctx context.Context, o *node.Options, args []string) error, groups ...flagGroup) *cobra.Command {
	o := &node.Options{LookupEnv: os.LookupEnv}
	cmd := &cobra.Command{
		Use: use, Short: short, Long: short + tr(".\n\n", "。\n\n") + environmentHelp(),
		Args: argsAsInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := setFromEnvironment(cmd.Flags(), os.LookupEnv); err != nil {
				return err
			}
			o.Stdout, o.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return run(cmd.Context(), o, args)
		},
	}
	cmd.Flags().SortFlags = false
	for _, add := range groups {
		add(cmd.Flags(), o)
	}
	return cmd
}

// argsAsInUsage expects one argument for each word after the command's name in its usage line.
func argsAsInUsage(cmd *cobra.Command, args []string) error {
	if len(args) != len(strings.Fields(cmd.Use))-1 {
		return fmt.Errorf(tr("usage: %s; see `%s --help`", "用法：%s，详见 `%s --help`"), cmd.UseLine(), cmd.CommandPath())
	}
	return nil
}

// nodeCommand returns a command that runs until it is told to stop.
func nodeCommand(use, short string, run func(context.Context, *node.Options) error, groups ...flagGroup) *cobra.Command {
	withoutArgs := func(ctx context.Context, o *node.Options, _ []string) error {
		// In `queqiao serve | tee`, Ctrl-C ends the log's reader first. The drain must go on without it.
		survive(syscall.SIGPIPE)
		return run(ctx, o)
	}
	return newCommand(use, short, withoutArgs, append(groups, busFlags, telemetryFlags)...)
}

func serveCommand() *cobra.Command {
	return nodeCommand("serve", tr("Run everything in one process, with its own NATS and PostgreSQL", "在一个进程中运行全部功能，自带 NATS 和 PostgreSQL"), node.Serve,
		configFlag, demoFlag, dataDirFlag, siteFlags, grpcFlags, embeddedNATSFlag, databaseFlags, privateDatabaseFlags,
		outletFlag, toolrunnerFlags, foldersFlag, accountFlags, acceptedCredentialFlags)
}

func roleCommands() []*cobra.Command {
	return []*cobra.Command{
		nodeCommand(node.Gateway, tr("Hold Xiaozhi sockets", "网关：保持与小智的连接"), node.RunGateway,
			registryClientFlags(node.Gateway), healthFlag, addressesFlag),
		nodeCommand(node.Toolrunner, tr("Call the servers of one pool", "执行器：调用一个池中的服务"), node.RunToolrunner,
			registryClientFlags(node.Toolrunner), toolrunnerFlags, foldersFlag, healthFlag, addressesFlag),
		nodeCommand(node.Registry, tr("Keep the configuration in PostgreSQL and serve it over gRPC", "注册中心：把配置存入 PostgreSQL，并通过 gRPC 提供"), node.RunRegistry,
			configFlag, grpcFlags, databaseFlags, publicURLFlag, accountFlags, acceptedCredentialFlags, healthFlag, addressesFlag),
		nodeCommand(node.API, tr("Serve the console, the REST API, MCP outlets and dial-in URLs", "API 节点：提供控制台、REST API、MCP 出口和拨入地址"), node.RunAPI,
			registryClientFlags(node.API), siteFlags, outletFlag, addressesFlag),
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: tr("Print the version", "显示版本"), Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "queqiao %s %s %s/%s\n", bus.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
