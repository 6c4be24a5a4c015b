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
		Use: "service", Short: tr("Keep serve running, and start it with this machine", "把 serve 装成系统服务，常驻运行、开机自启"), Args: cobra.NoArgs,
		Example: "  queqiao service install --config mcp_config.json\n  queqiao service status",
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		installCommand(),
		serviceStep("uninstall", tr("Stop and remove the service, and keep its data",
			"停止并卸载系统服务，数据保留"), func(_ context.Context, s autostart.Service) error { return s.Uninstall() }),
		serviceStep("status", tr("Say whether the service is running, and fail unless it is ready",
			"查看系统服务的状态，未就绪则以失败退出"), func(ctx context.Context, s autostart.Service) error { return s.Status(ctx) }),
	)
	internal := []*cobra.Command{
		serviceStep("run", tr("What the system starts", "由系统启动的命令"), func(ctx context.Context, s autostart.Service) error { return s.Run(ctx, serveWith) }),
		newCommand("register DIRECTORY USER", tr("The step of install that sudo runs",
			"install 中通过 sudo 执行的步骤"), func(_ context.Context, _ *node.Options, args []string) error {
			return autostart.Register(datadir.Dir(args[0]), args[1])
		}),
		newCommand("unregister", tr("The step of uninstall that sudo runs",
			"uninstall 中通过 sudo 执行的步骤"), func(context.Context, *node.Options, []string) error { return autostart.Unregister() }),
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
	cmd := serviceStep("install", tr("Run serve as a service, with these flags and your PATH",
		"安装并启动系统服务，沿用这些选项和你的 PATH"), func(ctx context.Context, s autostart.Service) error {
		settings, err := serviceSettings(serveFlags, os.LookupEnv)
		if err != nil {
			return err
		}
		return s.Install(ctx, settings, asSystem)
	})
	cmd.Flags().BoolVar(&asSystem, "as-system", false, tr("run as root or LocalSystem, and not as you", "以 root 或 LocalSystem 而不是当前用户运行"))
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
// from variables, with absolute paths, its folder, and the variables that its config file and its commands use.
func serviceSettings(flags *pflag.FlagSet, lookupEnv func(string) (string, bool)) (autostart.Settings, error) {
	workDir, err := os.Getwd()
	failures := []error{err}
	settings := autostart.Settings{Env: map[string]string{}, WorkDir: workDir}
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
			if takesPath(flag) {
				value, err = filepath.Abs(value)
			}
			settings.Args, failures = append(settings.Args, "--"+flag.Name+"="+value), append(failures, err)
		}
	})
	if slices.Contains(settings.Args, "--demo=true") {
		failures = append(failures, errors.New(tr("--demo keeps nothing, so it cannot be a service", "--demo 不保存任何数据，不能装成系统服务")))
	}
	if path := flags.Lookup("config").Value.String(); path != "" {
		keep("MCP_ENDPOINT") // which a later edit may fall back on
		if _, err := configfile.Load(path, keep); err != nil {
			failures = append(failures, errors.New("--config: "+cause.Local(cause.Of(err))))
		}
	}
	return settings, errors.Join(failures...)
}
