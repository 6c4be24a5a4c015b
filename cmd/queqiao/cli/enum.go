package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type enum = protoreflect.Enum

// enumWords spells an enum's values by number, as in "token-refused". The first is "unspecified".
func enumWords(of enum) []string {
	values := of.Descriptor().Values()
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	words := make([]string, values.Len())
	for i := range words {
		name := strings.TrimPrefix(string(values.ByNumber(protoreflect.EnumNumber(i)).Name()), prefix)
		words[i] = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	}
	return words
}

func enumWord(value enum) string {
	if words := enumWords(value); int(value.Number()) < len(words) {
		return words[value.Number()]
	}
	return fmt.Sprint(value.Number()) // from a newer registry
}

// enumFlag declares a flag that takes an enum's words, separated by commas, and hands each to set.
func enumFlag[E interface {
	~int32
	enum
}](cmd *cobra.Command, name, help string, set func(E)) {
	words := enumWords(E(0))[1:]
	choices := strings.Join(words, ", ")
	cmd.Flags().Func(name, help+tr(": ", "：")+choices, func(text string) error {
		for word := range strings.SplitSeq(text, ",") {
			index := slices.Index(words, strings.ToLower(word))
			if index < 0 {
				return localize(notAChoice.New(choices))
			}
			set(E(index + 1))
		}
		return nil
	})
	completeFlag(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

var notAChoice = failure("usage", "Choose from: %s.", "可选值：%s。")
