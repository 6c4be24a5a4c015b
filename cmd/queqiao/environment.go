package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"queqiao/pkg/text"
)

func environmentHelp() string {
	return tr(`Each flag is also a variable: --nats-url is QUEQIAO_NATS_URL. Prefer these for secrets,
since other users can see a command line. QUEQIAO_NATS_URL_FILE names a file that holds the value.`,
		`每个选项都可以改用环境变量，如 --nats-url 对应 QUEQIAO_NATS_URL。本机其他用户能看到命令行，
所以机密请用环境变量传入。也可以把值存进文件，再用 QUEQIAO_NATS_URL_FILE 指向它。`)
}

// setFromEnvironment fills in the flags that the command line left out. An empty variable counts as unset.
func setFromEnvironment(flags *pflag.FlagSet, lookup func(string) (string, bool)) error {
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || flag.Name == "help" {
			return
		}
		name := variableName(flag.Name)
		value, _ := lookup(name)
		if path, _ := lookup(name + "_FILE"); value == "" && path != "" {
			data, err := os.ReadFile(path)
			if err != nil {
				failures = append(failures, fmt.Errorf("%s_FILE: %w", name, err))
			}
			value = strings.TrimSpace(string(text.Decode(data, "")))
		}
		if value == "" {
			return
		}
		if err := flag.Value.Set(value); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(failures...)
}

func variableName(flag string) string {
	return "QUEQIAO_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}
