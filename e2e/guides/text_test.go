// Package guides follows each guide in docs, in both languages, on the built binary.
package guides

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"queqiao/e2e/harness"
)

// folders holds each language's guides, under docs.
var folders = map[string]string{"en": "guides", "zh": "zh"}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(), filepath.Join(path...)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func guide(t *testing.T, language, name string) string {
	t.Helper()
	return read(t, "docs", folders[language], name+".md")
}

// A block is a fenced part of a page: commands ("sh"), what the last one prints ("text"), or a file.
type block struct {
	kind, text string
	// file is the name that ends the paragraph before it, as in "Save this as `tools.json`:".
	file string
}

var fenced = regexp.MustCompile("(?s)(?:`(\\w+\\.\\w+)`[:：]\n\n)?```(\\w+)\n(.*?)```")

func blocks(page string) (all []block) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		all = append(all, block{file: match[1], kind: match[2], text: match[3]})
	}
	return all
}

var (
	quoted  = regexp.MustCompile(`"[^"\n]*"`)
	chinese = regexp.MustCompile(`\p{Han}`)
	comment = regexp.MustCompile(` +# .*`)
	command = regexp.MustCompile("`(queqiao [^`]+)`")
)

// untranslated returns a Chinese example with the English one's words in place of its quoted Chinese.
func untranslated(zh, en string) string {
	originals, i := quoted.FindAllString(en, -1), -1
	return quoted.ReplaceAllStringFunc(zh, func(text string) string {
		if i++; i < len(originals) && chinese.MatchString(text) {
			return originals[i]
		}
		return text
	})
}

// Only comments and words in double quotes may be translated. What a command prints is checked by running it.
func TestBothLanguagesHaveTheSameCommandsAndExamples(t *testing.T) {
	pages := map[string][2]string{"README": {read(t, "README.md"), read(t, "README.zh-CN.md")}}
	for name := range scenarios {
		pages[name] = [2]string{guide(t, "en", name), guide(t, "zh", name)}
	}
	examples := func(page string) (all []string) {
		for _, b := range blocks(page) {
			if b.kind == "text" {
				b.text = ""
			}
			all = append(all, b.kind+" "+b.file+"\n"+comment.ReplaceAllString(b.text, ""))
		}
		return append(all, command.FindAllString(page, -1)...)
	}
	for name, page := range pages {
		en, zh := examples(page[0]), examples(page[1])
		for i := range min(len(en), len(zh)) {
			zh[i] = untranslated(zh[i], en[i])
		}
		if diff := cmp.Diff(en, zh); diff != "" || len(en) == 0 {
			t.Errorf("%s has %d examples, which differ (-English +Chinese):\n%s", name, len(en), diff)
		}
	}
}

func TestEveryGuideIsFollowedAndListed(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(harness.Root(), "docs", "guides", "[a-z]*.md"))
	if len(paths) != len(scenarios) {
		t.Errorf("the guides are %q, but %d have a scenario", paths, len(scenarios))
	}
	for name := range scenarios {
		for list, folder := range map[string]string{
			"README.md": "docs/guides/", "README.zh-CN.md": "docs/zh/", "docs/guides/README.md": "", "docs/zh/README.md": "",
		} {
			if !strings.Contains(read(t, list), "("+folder+name+".md)") {
				t.Errorf("%s has no link to %s", list, name)
			}
		}
	}
}

func TestEveryCommandThatIsNotRunIsInAGuide(t *testing.T) {
	var all string
	for name := range scenarios {
		all += guide(t, "en", name)
	}
	for line := range notRun {
		if !strings.Contains(all, "\n"+line+"\n") {
			t.Errorf("no guide has %q", line)
		}
	}
}

// A guide sets in bold the words on the console's buttons, tabs and badges, and nothing else.
func TestBoldWordsAreTheConsolesOwn(t *testing.T) {
	labels, translation := map[string][]string{}, regexp.MustCompile(`tr\.T\(ctx, "([^"]+)", "([^"]+)"`)
	console := os.DirFS(filepath.Join(harness.Root(), "services", "api", "console"))
	sources, _ := fs.Glob(console, "*/*.go")
	for _, source := range sources {
		for _, match := range translation.FindAllStringSubmatch(read(t, "services", "api", "console", source), -1) {
			labels["en"], labels["zh"] = append(labels["en"], match[1]), append(labels["zh"], match[2])
		}
	}
	bold := regexp.MustCompile(`\*\*(.+?)\*\*`)
	for language := range folders {
		for name := range scenarios {
			for _, match := range bold.FindAllStringSubmatch(guide(t, language, name), -1) {
				if !slices.Contains(labels[language], match[1]) {
					t.Errorf("%s in %s: the console has no %q", name, language, match[1])
				}
			}
		}
	}
}
