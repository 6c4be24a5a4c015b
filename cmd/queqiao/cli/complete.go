package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	// completionLimit is as many as anyone reads in a shell's menu.
	completionLimit = 200
	// completionTimeout keeps a registry that is down from freezing the shell.
	completionTimeout = 2 * time.Second
)

// kindsByParam holds the kinds by the word that stands for them in a usage line.
var kindsByParam = map[string]kind{
	"ENDPOINT": endpointKind, "SERVER": serverKind, "GROUP": groupKind, "KEY": keyKind, "CHANNEL": channelKind, "USER": userKind,
	"LISTING": listingKind, "ANY-SERVER": anyServerKind, "TEMPLATE": templateKind, "TENANT": anyTenantKind, "MEMBER": memberKind,
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails only for a flag that was not declared
}

func completeParams(params []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		param := ""
		if last := len(params) - 1; len(args) <= last || last >= 0 && strings.Contains(params[last], "...") {
			param = strings.Trim(params[min(len(args), last)], "[].")
		}
		if of, ok := kindsByParam[param]; ok {
			return of.complete(cmd, args, typed)
		}
		if param == "FILE" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (k kind) complete(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	err := inSession(cmd, func(s *session) error {
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(s.ctx, completionTimeout)
		defer cancel()
		found, err := k.search(s, typed, completionLimit)
		for _, item := range found {
			if strings.HasPrefix(item.name, typed) && item.name == oneLine(item.name) {
				names = append(names, item.name)
			}
		}
		return err
	})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
