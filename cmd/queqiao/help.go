package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"queqiao/pkg/cause"
)

// tr picks a text by the locale. In a flag's help, the word in backquotes names the flag's value.
func tr(en, zh string) string { return cause.Translate(en, zh) }

// takesPath reports whether a flag's help calls its value a file or a directory.
func takesPath(flag *pflag.Flag) bool {
	value, _ := pflag.UnquoteUsage(flag)
	return value == tr("file", "文件") || value == tr("directory", "目录")
}

func init() { cobra.AddTemplateFunc("flagLines", flagLines) }

// translateHelp has the headings, commands and flags that cobra adds follow the locale too.
func translateHelp(root *cobra.Command) {
	template := root.UsageTemplate()
	root.SetUsageTemplate(tr(template, strings.NewReplacer(
		"Usage:", "用法：", "Aliases:", "别名：", "Examples:", "示例：", "Available Commands:", "命令：", "Additional Commands:", "其他命令：",
		"Global Flags:", "通用选项：", "Flags:", "选项：", ".FlagUsages", " | flagLines",
		`Use "`, `用 "`, `" for more information about a command.`, `" 查看某个命令的详细说明。`,
	).Replace(template)))

	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	const load = "把这一行加入它的启动文件，即可启用：\n\n\t"
	commands := map[string]struct{ short, long string }{
		"help":                  {short: "查看任意命令的帮助"},
		"completion":            {short: "生成 shell 的自动补全脚本"},
		"completion bash":       {"生成 bash 的补全脚本", load + "source <(queqiao completion bash)\n\n需要先安装 bash-completion 软件包。"},
		"completion zsh":        {"生成 zsh 的补全脚本", load + "autoload -U compinit; compinit; source <(queqiao completion zsh)"},
		"completion fish":       {"生成 fish 的补全脚本", load + "queqiao completion fish | source"},
		"completion powershell": {"生成 PowerShell 的补全脚本", load + "queqiao completion powershell | Out-String | Invoke-Expression"},
	}
	flags := map[string]string{"help": "显示帮助", "version": "显示版本", "no-descriptions": "补全时不显示说明"}
	for _, cmd := range withDescendants(root) {
		if zh, ok := commands[strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")]; ok {
			cmd.Short, cmd.Long = tr(cmd.Short, zh.short), tr(cmd.Long, zh.short+"。"+zh.long)
		}
		cmd.InitDefaultHelpFlag()
		for name, zh := range flags {
			if flag := cmd.Flags().Lookup(name); flag != nil {
				flag.Usage = tr(flag.Usage, zh)
			}
		}
	}
}

func withDescendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, withDescendants(child)...)
	}
	return all
}

// flagLines stands in for pflag's list, which pads by bytes and says "default" in English.
func flagLines(flags *pflag.FlagSet) string {
	var names, meanings []string
	width := 0
	flags.VisitAll(func(flag *pflag.Flag) {
		name, meaning := describeFlag(flag)
		if flag.Shorthand == "" {
			name = "    " + name
		}
		names, meanings, width = append(names, name), append(meanings, meaning), max(width, uniseg.StringWidth(name))
	})
	var lines strings.Builder
	for i, name := range names {
		fmt.Fprintf(&lines, "  %s%*s   %s\n", name, width-uniseg.StringWidth(name), "", meanings[i])
	}
	return lines.String()
}

// describeFlag returns how a flag is written, as in "-c, --config file", and its help with any default.
func describeFlag(flag *pflag.Flag) (name, meaning string) {
	value, meaning := pflag.UnquoteUsage(flag)
	if name = "--" + flag.Name; flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	switch {
	case value == "":
	case flag.NoOptDefVal != "":
		name += "[=" + value + "]"
	default:
		name += " " + value
	}
	if fallback := flag.DefValue; !slices.Contains([]string{"", "0", "0s", "false", "[]"}, fallback) {
		if flag.Value.Type() == "string" {
			fallback = `"` + fallback + `"`
		}
		meaning += fmt.Sprintf(tr(" (default %s)", "（默认 %s）"), fallback)
	}
	return name, meaning
}
