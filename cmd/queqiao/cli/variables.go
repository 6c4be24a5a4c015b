package cli

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var notSet = failure("not_found", "%q is not set.", "%q 没有设置。")

// valueFlags set an endpoint's variables and secrets.
type valueFlags struct{ vars, secrets, removeVars, removeSecrets []string }

func (flags *valueFlags) declare(cmd *cobra.Command, inUpdate bool) {
	f := cmd.Flags()
	f.StringArrayVar(&flags.vars, "var", nil, tr("set `NAME=VALUE` for ${endpoint.vars.NAME} (repeatable)",
		"设置变量 `名称=值`，用 ${endpoint.vars.名称} 引用（可重复）")+secretHelp())
	f.StringArrayVar(&flags.secrets, "secret", nil, tr("set `NAME=VALUE` for ${endpoint.secrets.NAME} (repeatable)",
		"设置机密变量 `名称=值`，用 ${endpoint.secrets.名称} 引用（可重复）")+secretHelp())
	if inUpdate {
		f.StringSliceVar(&flags.removeVars, "remove-var", nil, tr("remove this variable", "移除此变量"))
		f.StringSliceVar(&flags.removeSecrets, "remove-secret", nil, tr("remove this secret", "移除此机密变量"))
	}
}

// read gives endpoint the values, and returns the paths that an update's mask needs.
func (flags *valueFlags) read(s *session, endpoint *v1.Endpoint) (paths []string, err error) {
	if endpoint.Vars, err = s.values("--var", flags.vars); err != nil {
		return nil, err
	}
	if endpoint.Secrets, err = s.values("--secret", flags.secrets); err != nil {
		return nil, err
	}
	if len(flags.removeVars)+len(flags.removeSecrets) > 0 {
		stored, err := s.endpoints().GetEndpoint(s.ctx, &v1.GetEndpointRequest{Id: endpoint.GetId()})
		if err != nil {
			return nil, err
		}
		if name := cmp.Or(firstAbsent(flags.removeVars, stored.GetVars()), firstAbsent(flags.removeSecrets, stored.GetSecrets())); name != "" {
			return nil, notSet.New(name)
		}
	}
	return slices.Concat(entryPaths("vars", endpoint.Vars, flags.removeVars), entryPaths("secrets", endpoint.Secrets, flags.removeSecrets)), nil
}

// values refuses an empty one, which an unset shell variable gives and the registry would take for "none" or "unchanged".
func (s *session) values(flag string, texts []string) (map[string]string, error) {
	values, err := s.pairs(flag, texts, "=")
	for name, value := range values {
		if value == "" {
			return nil, emptyInput.New(flag + " " + name)
		}
	}
	return values, err
}

// pinFlags set the pins of a whole server or binding.
type pinFlags struct{ pin, unpin []string }

func (flags *pinFlags) declare(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&flags.pin, "pin", nil, tr("fix an argument in every tool that takes it, as `NAME=TEXT` or NAME:=JSON (repeatable)",
		"在所有带此参数的工具中固定它，写成 `名称=文本` 或 名称:=JSON（可重复）"))
}

func (flags *pinFlags) declareUnpin(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&flags.unpin, "unpin", nil, tr("let the model give these arguments again", "取消固定，这些参数重新由模型填写"))
}

// read returns the new pins, and the paths that an update's mask needs.
func (flags *pinFlags) read() (pin map[string]string, paths []string, err error) {
	values, err := namedValues(flags.pin)
	pin = map[string]string{}
	for name, value := range values {
		pin[name] = string(value)
	}
	return pin, entryPaths("pin", pin, flags.unpin), err
}

// checkUnpin refuses to lift a pin that is not among those stored.
func (flags *pinFlags) checkUnpin(stored map[string]string) error {
	if name := firstAbsent(flags.unpin, stored); name != "" {
		return notPinned.New(name)
	}
	return nil
}

func firstAbsent(names []string, stored map[string]string) string {
	for _, name := range names {
		if _, found := stored[name]; !found {
			return name
		}
	}
	return ""
}

// entryPaths names the entries of a map field that an update sets or removes.
func entryPaths(field string, set map[string]string, removed []string) (paths []string) {
	for _, name := range slices.AppendSeq(slices.Clone(removed), maps.Keys(set)) {
		paths = append(paths, field+"."+name)
	}
	return paths
}

// assignments returns NAME=VALUE for each entry, in order of name.
func assignments(values map[string]string) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, name+"="+values[name])
	}
	return all
}
