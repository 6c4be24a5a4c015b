// Package cli holds the commands that manage a running Queqiao through the registry's gRPC API.
// They hold no rules of their own: the registry checks every request, and `check` runs its code.
package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

var noSuchCommand = failure("usage", "`%s` has no command %q. Choose from: %s.", "`%s` 没有 %q 这个命令，可选：%s。")

// Commands returns the client commands, for the root command to add.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{
		statusCommand(), watchCommand(), callCommand(), importCommand(), applyCommand(), exportCommand(),
		endpointCommand(), serverCommand(), bindingCommand(), groupCommand(), ruleCommand(), templateCommand(), marketCommand(),
		noteCommand(), scheduleCommand(), historyCommand(), usageCommand(), channelCommand(), webhookCommand(), keyCommand(), tenantCommand(), memberCommand(), userCommand(), nodeCommand(),
	}
	for _, cmd := range commands {
		addSessionFlags(cmd.PersistentFlags())
		completeFlag(cmd, "tenant", tenantKind.complete)
	}
	return commands
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Aliases: []string{name + "s"},
		// Cobra checks the arguments of a runnable command only, and a mistyped one must fail.
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var names []string
			for _, known := range cmd.Commands() {
				names = append(names, known.Name())
			}
			return localize(noSuchCommand.New(cmd.CommandPath(), args[0], strings.Join(names, ", ")))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// command returns a command that runs in a session. Its usage line is also its grammar: NAME is a
// required argument, [NAME] an optional one and NAME... any number. An argument that is named after
// a kind of thing, such as SERVER, is completed by the shell.
func command(use, short string, run func(s *session, args []string) error) *cobra.Command {
	params := strings.Fields(use)[1:]
	required := 0
	for required < len(params) && !strings.HasPrefix(params[required], "[") {
		required++
	}
	arity := cobra.RangeArgs(required, len(params))
	if strings.Contains(use, "...") {
		arity = cobra.MinimumNArgs(required)
	}
	return &cobra.Command{
		Use: use, Short: short, SilenceUsage: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if arity(cmd, args) != nil {
				return localize(wrongArguments.New(cmd.UseLine()))
			}
			return nil
		},
		ValidArgsFunction: completeParams(params),
		RunE: func(cmd *cobra.Command, args []string) error {
			return localize(inSession(cmd, func(s *session) error {
				if err := s.readSecretFlags(); err != nil {
					return err
				}
				return run(s, args)
			}))
		},
	}
}

// switches returns the "enable" and "disable" commands of a thing that params names.
func switches(params, enableHelp, disableHelp string, set func(on bool) func(*session, []string) error) []*cobra.Command {
	return []*cobra.Command{command("enable "+params, enableHelp, set(true)), command("disable "+params, disableHelp, set(false))}
}
