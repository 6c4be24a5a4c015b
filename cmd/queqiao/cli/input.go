package cli

import (
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/configfile"
	"queqiao/pkg/humanjson"
)

// secretHelp ends the help of each flag whose value should stay out of the shell's history.
func secretHelp() string {
	return tr("; - reads standard input, @FILE a file", "；写 - 从标准输入读取，写 @文件 从文件读取")
}

var (
	stdinTwice      = failure("usage", "Standard input can give one value only. Use @FILE for the others.", "标准输入只能提供一个值，其余请用 @FILE。")
	inputTooLarge   = failure("too_large", "%s is larger than the limit of %d MiB.", "%s 超过 %d MiB 的上限。")
	emptyInput      = failure("usage", "%s is empty.", "%s 是空的。")
	notPair         = failure("usage", "Write each %s as NAME%sVALUE.", "每个 %s 都应写成 名称%s值。")
	pairTwice       = failure("usage", "%q is given twice.", "%q 出现了两次。")
	nothingToChange = failure("usage", "Give a flag for what to change. See --help.", "请用参数指明要修改的内容，详见 --help。")
)

// readFile returns the text of a file, or of standard input for "-".
func (s *session) readFile(path string) ([]byte, error) {
	source := s.cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, cannotRead.New(path, err.Error())
		}
		defer file.Close()
		source = file
	} else if s.readStdin {
		return nil, stdinTwice.New()
	}
	s.readStdin = s.readStdin || path == "-"
	data, err := io.ReadAll(io.LimitReader(source, configfile.MaxBytes+1))
	if err != nil {
		return nil, cannotRead.New(path, err.Error())
	}
	if len(data) > configfile.MaxBytes {
		return nil, inputTooLarge.New(path, configfile.MaxBytes>>20)
	}
	text, problem := humanjson.Decode(data)
	if problem != nil {
		return nil, cannotRead.New(path, problem)
	}
	return text, nil
}

// secret returns text, or what it points at: "-" or "@FILE". A leading "@@" stands for "@".
func (s *session) secret(text string) (string, error) {
	path, isFile := strings.CutPrefix(text, "@")
	if text != "-" && (!isFile || strings.HasPrefix(path, "@")) {
		return path, nil
	}
	data, err := s.readFile(path)
	value := strings.TrimSpace(string(data))
	if err == nil && value == "" {
		err = emptyInput.New(text)
	}
	return value, err
}

func (s *session) readSecretFlags() (err error) {
	s.cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Annotations["secret"] == nil || err != nil {
			return
		}
		var value string
		switch value, err = s.secret(flag.Value.String()); {
		case err != nil:
		case value == "": // an unset shell variable, which the registry would take for "none" or "unchanged"
			err = emptyInput.New("--" + flag.Name)
		default:
			err = flag.Value.Set(value)
		}
	})
	return err
}

// pairs reads the values of a repeated NAME=VALUE flag. Each value may be a secret.
func (s *session) pairs(what string, texts []string, separator string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, text := range texts {
		name, value, found := strings.Cut(text, separator)
		if name = strings.TrimSpace(name); !found || name == "" {
			return nil, notPair.New(what, separator)
		}
		if _, twice := pairs[name]; twice {
			return nil, pairTwice.New(name)
		}
		var err error
		if pairs[name], err = s.secret(strings.TrimSpace(value)); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

// fields declares flags that each set a field of a message, so that an update can name those given.
type fields struct{ *pflag.FlagSet }

func (f fields) sets(name string, paths ...string) { f.annotate(name, "paths", paths...) }

func (f fields) annotate(name, key string, values ...string) {
	_ = f.SetAnnotation(name, key, values) // fails only for a flag that was not declared
}

func (f fields) text(target *string, name, path, help string) {
	f.StringVar(target, name, "", help)
	f.sets(name, path)
}

func (f fields) secret(target *string, name, path, help string) {
	f.text(target, name, path, help+secretHelp())
	f.annotate(name, "secret", "true")
}

func (f fields) flag(target *bool, name, path, help string) {
	f.BoolVar(target, name, false, help)
	f.sets(name, path)
}

func (f fields) count(target *int32, name, path, help string) {
	f.Int32Var(target, name, 0, help)
	f.sets(name, path)
}

func (f fields) list(target *[]string, name, path, help string) {
	f.StringSliceVar(target, name, nil, help)
	f.sets(name, path)
}

// repeated is for values that may hold commas.
func (f fields) repeated(target *[]string, name, path, help string) {
	f.StringArrayVar(target, name, nil, help+tr(" (repeatable)", "（可重复）"))
	f.sets(name, path)
}

func (f fields) duration(target **durationpb.Duration, name, path, help string) {
	f.Func(name, help, func(text string) error {
		value, err := time.ParseDuration(text)
		if *target = nil; value != 0 {
			*target = durationpb.New(value)
		}
		return err
	})
	f.sets(name, path)
}

// mask names the fields whose flags were given, and any others.
func (s *session) mask(others ...string) (*fieldmaskpb.FieldMask, error) {
	mask := &fieldmaskpb.FieldMask{Paths: others}
	s.cmd.Flags().Visit(func(flag *pflag.Flag) { mask.Paths = append(mask.Paths, flag.Annotations["paths"]...) })
	if mask.Normalize(); len(mask.Paths) == 0 {
		return nil, nothingToChange.New()
	}
	return mask, nil
}

func (s *session) given(flag string) bool { return s.cmd.Flags().Changed(flag) }
