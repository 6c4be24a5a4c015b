package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"queqiao/cmd/queqiao/autostart"
	"queqiao/cmd/queqiao/datadir"
	"queqiao/cmd/queqiao/node"
	"queqiao/pkg/cause"
	"queqiao/pkg/configfile"
	"queqiao/services/toolrunner/mcpsource"
)

// sessionVariables name things that end when the user signs out.
var sessionVariables = []string{"TERM", "TMPDIR", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"}

func serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "service", Short: "Keep serve running, and start it with this machine", Args: cobra.NoArgs,
		Example: "  queqiao service install --config mcp_config.json\n  queqiao service status",
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		installCommand(),
		serviceStep("uninstall", "Stop and remove the service, and keep its data", func(_ context.Context, s autostart.Service) error { return s.Uninstall() }),
		serviceStep("status", "Say whether the service is running, and fail unless it is ready", func(ctx context.Context, s autostart.Service) error { return s.Status(ctx) }),
	)
	internal := []*cobra.Command{
		serviceStep("run", "What the system starts", func(ctx context.Context, s autostart.Service) error { return s.Run(ctx, serveWith) }),
		newCommand("register DIRECTORY USER", "The step of install that sudo runs", func(_ context.Context, _ *node.Options, args []string) error {
			return autostart.Register(datadir.Dir(args[0]), args[1])
		}),
		newCommand("unregister", "The step of uninstall that sudo runs", func(context.Context, *node.Options, []string) error { return autostart.Unregister() }),
	}
	for _, step := range internal {
		step.Hidden = true
		cmd.AddCommand(step)
	}
	return cmd
}

func serviceStep(use, short string, run func(context.Context, autostart.Service) error) *cobra.Command {
	return newCommand(use, short, func(ctx context.Context, o *node.Options, _ []string) error {
		dir, err := filepath.Abs(o.DataDir)
		if err != nil {
			return err
		}
		return run(ctx, autostart.Service{Dir: datadir.Dir(dir), Out: o.Stdout})
	}, dataDirFlag)
}

func installCommand() *cobra.Command {
	var asSystem bool
	serveFlags := serveCommand().Flags()
	cmd := serviceStep("install", "Run serve as a service, with these flags and your PATH", func(ctx context.Context, s autostart.Service) error {
		settings, err := serviceSettings(serveFlags, os.LookupEnv)
		if err != nil {
			return err
		}
		return s.Install(ctx, settings, asSystem)
	})
	cmd.Flags().BoolVar(&asSystem, "as-system", false, "run as root or LocalSystem, and not as you")
	cmd.Flags().AddFlagSet(serveFlags) // all but --data-dir, which it has
	return cmd
}

func serveWith(ctx context.Context, args []string, log io.Writer) error {
	serve := serveCommand()
	serve.SilenceUsage, serve.SilenceErrors = true, true
	serve.SetArgs(args)
	serve.SetOut(log)
	serve.SetErr(log)
	return serve.ExecuteContext(ctx)
}

// serviceSettings returns what makes `serve` behave in a service as it would here: its flags, whether typed or
// from variables, with absolute paths, and the variables that its config file and its commands use.
func serviceSettings(flags *pflag.FlagSet, lookupEnv func(string) (string, bool)) (autostart.Settings, error) {
	settings := autostart.Settings{Env: map[string]string{}}
	keep := func(name string) (string, bool) {
		value, set := lookupEnv(name)
		if set {
			settings.Env[name] = value
		}
		return value, set
	}
	for _, name := range append(mcpsource.InheritedVariables(), "QUEQIAO_LANG", "LC_MESSAGES") {
		if !slices.Contains(sessionVariables, name) {
			keep(name)
		}
	}
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if flag.Name == "data-dir" || values[0] == flag.DefValue {
			return
		}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			var err error
			if kind, _ := pflag.UnquoteUsage(flag); kind == "file" || kind == "directory" {
				value, err = filepath.Abs(value)
			}
			settings.Args, failures = append(settings.Args, "--"+flag.Name+"="+value), append(failures, err)
		}
	})
	if slices.Contains(settings.Args, "--demo=true") {
		failures = append(failures, errors.New("--demo keeps nothing, so it cannot be a service"))
	}
	if path := flags.Lookup("config").Value.String(); path != "" {
		keep("MCP_ENDPOINT") // which a later edit may fall back on
		if _, err := configfile.Load(path, keep); err != nil {
			failures = append(failures, errors.New("--config: "+cause.Local(cause.Of(err))))
		}
	}
	return settings, errors.Join(failures...)
}
