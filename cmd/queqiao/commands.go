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
		Short:         "Give Xiaozhi voice agents the tools of any MCP server or HTTP API",
		Example:       "  queqiao serve --demo\n  queqiao serve --config mcp_config.json",
		Version:       bus.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	addGroup(root, "Run:", serveCommand(), serviceCommand())
	addGroup(root, "Write a config file:", cli.FileCommands()...)
	addGroup(root, "Run one role of a cluster:", append(roleCommands(), poolCredentialCommand())...)
	addGroup(root, "Manage a running Queqiao:", cli.Commands()...)
	addGroup(root, "Look after the data:", backupCommand(), restoreCommand(), rotateKeyCommand())
	root.AddCommand(versionCommand())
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
		Use: use, Short: short, Long: short + ".\n\n" + environmentHelp,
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
		return fmt.Errorf("usage: %s; see `%s --help`", cmd.UseLine(), cmd.CommandPath())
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
	return nodeCommand("serve", "Run everything in one process, with its own NATS and PostgreSQL", node.Serve,
		configFlag, demoFlag, dataDirFlag, siteFlags, grpcFlags, embeddedNATSFlag, databaseFlags, privateDatabaseFlags,
		outletFlag, toolrunnerFlags, foldersFlag, accountFlags, acceptedCredentialFlags)
}

func roleCommands() []*cobra.Command {
	return []*cobra.Command{
		nodeCommand(node.Gateway, "Hold Xiaozhi sockets", node.RunGateway,
			registryClientFlags(node.Gateway), healthFlag, addressesFlag),
		nodeCommand(node.Toolrunner, "Call the servers of one pool", node.RunToolrunner,
			registryClientFlags(node.Toolrunner), toolrunnerFlags, foldersFlag, healthFlag, addressesFlag),
		nodeCommand(node.Registry, "Keep the configuration in PostgreSQL and serve it over gRPC", node.RunRegistry,
			configFlag, grpcFlags, databaseFlags, publicURLFlag, accountFlags, acceptedCredentialFlags, healthFlag, addressesFlag),
		nodeCommand(node.API, "Serve the console, the REST API, MCP outlets and dial-in URLs", node.RunAPI,
			registryClientFlags(node.API), siteFlags, outletFlag, addressesFlag),
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "queqiao %s %s %s/%s\n", bus.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
