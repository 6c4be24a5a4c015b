package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

var (
	han = regexp.MustCompile(`\p{Han}`)
	// english is a piece of a sentence that was joined to a Chinese one untranslated, or one of cobra's headings.
	english = regexp.MustCompile(`(?m) (the|of|for) |\((default|repeatable)|^[A-Z][A-Za-z ]+:$`)
)

func TestEveryCommandAndFlagHasChinese(t *testing.T) {
	t.Setenv("QUEQIAO_LANG", "zh")
	for _, cmd := range withDescendants(newRoot()) {
		check := func(what, text string) {
			if !han.MatchString(text) {
				t.Errorf(`%s %s has no Chinese; write tr(%q, "…")`, cmd.CommandPath(), what, text)
			}
		}
		check("help", cmd.Short)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			first, _, _ := strings.Cut(flag.Usage, "；") // what follows may be shared with other flags
			check("--"+flag.Name, strings.TrimSuffix(first, "（可重复）"))
		})
		cmd.Example = ""
		if help := cmd.Long + "\n" + cmd.UsageString(); english.MatchString(help) || !strings.Contains(help, "-h, --help") {
			t.Errorf("%s has English in its help, %q, or lists no flags:\n%s", cmd.CommandPath(), english.FindString(help), help)
		}
	}
}

func TestAServiceKnowsTheSamePathsInBothLanguages(t *testing.T) {
	paths := map[string][]string{}
	for _, language := range []string{"en", "zh"} {
		t.Setenv("QUEQIAO_LANG", language)
		serveCommand().Flags().VisitAll(func(flag *pflag.Flag) {
			if takesPath(flag) {
				paths[language] = append(paths[language], flag.Name)
			}
		})
	}
	if diff := cmp.Diff(paths["en"], paths["zh"]); diff != "" || !slices.Contains(paths["zh"], "config") {
		t.Errorf("got %q\n%s", paths["zh"], diff)
	}
}

// go vet cannot check a format that is chosen at run time.
func TestBothLanguagesTakeTheSameArguments(t *testing.T) {
	const literal = "(\"(?:[^\"\\\\\n]|\\\\.)*\"|`[^`]*`)"
	pair, verb := regexp.MustCompile(`\b(?:tr|Translate)\(`+literal+`,\s*`+literal), regexp.MustCompile(`%[][.0-9]*[a-z]`)
	checked := 0
	visit := func(path string, _ fs.DirEntry, err error) error {
		source, _ := os.ReadFile(path) // a folder has none
		for _, texts := range pair.FindAllStringSubmatch(string(source), -1) {
			if checked++; !slices.Equal(verb.FindAllString(texts[1], -1), verb.FindAllString(texts[2], -1)) {
				t.Errorf("%s: %s and %s take different arguments", path, texts[1], texts[2])
			}
		}
		return err
	}
	for _, root := range []string{".", "../../internal"} {
		if err := filepath.WalkDir(root, visit); err != nil || checked == 0 {
			t.Fatalf("checked %d texts: %v", checked, err)
		}
	}
}
