package tr

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	templparser "github.com/a-h/templ/parser/v2"
	"github.com/a-h/templ/parser/v2/visitor"
)

var (
	verbs   = regexp.MustCompile(`%[.0-9]*[a-z]`)
	han     = regexp.MustCompile(`\p{Han}`)
	letters = regexp.MustCompile(`\pL`)
	// ASCII punctuation after a Chinese character is a translator's slip.
	halfWidth = regexp.MustCompile(`\p{Han}[,.:;?!]`)
	// prose is a capitalised word, alone or leading others, or any Chinese.
	prose = regexp.MustCompile(`^[A-Z][a-z]+($|[ .,…])|\p{Han}`)
)

// sameInBoth are names, and each language's name for itself.
var sameInBoth = []string{"Streamable HTTP", "Webhook", "Bark", "Telegram", "Slack", "Claude Code, Cursor", "English", "简体中文", "Location"}

// A wording checks the texts of Go source, which includes the code generated from templates.
type wording struct {
	files    *token.FileSet
	chinese  map[string]string // by English
	problems []string
}

func (w *wording) reportf(node ast.Node, format string, args ...any) {
	w.problems = append(w.problems, fmt.Sprintf("%s: ", w.files.Position(node.Pos()))+fmt.Sprintf(format, args...))
}

func literal(node ast.Node) (string, bool) {
	basic, ok := node.(*ast.BasicLit)
	if !ok || basic.Kind != token.STRING {
		return "", false
	}
	text, err := strconv.Unquote(basic.Value)
	return text, err == nil
}

func (w *wording) Visit(node ast.Node) ast.Visitor {
	switch node := node.(type) {
	case *ast.CallExpr:
		switch strings.TrimPrefix(types.ExprString(node.Fun), "tr.") {
		case "T":
			w.checkTexts(node, node.Args[1:3], len(node.Args)-3)
			return nil
		case "N":
			w.checkTexts(node, node.Args[2:5], 1)
			return nil
		case "Pick":
			return nil
		}
	case *ast.CompositeLit:
		if node.Type != nil && types.ExprString(node.Type) == "cause.Kind" {
			return nil // has both languages by its type
		}
	case *ast.KeyValueExpr:
		ast.Walk(w, node.Value) // a key is not shown
		return nil
	case *ast.BasicLit:
		if text, ok := literal(node); ok && prose.MatchString(text) && !slices.Contains(sameInBoth, text) {
			w.reportf(node, "%q is in one language only", text)
		}
	}
	return w
}

// checkTexts checks one or two English texts followed by their Chinese.
func (w *wording) checkTexts(call ast.Node, expressions []ast.Expr, arguments int) {
	var texts []string
	for _, expression := range expressions {
		text, ok := literal(expression)
		if !ok {
			w.reportf(call, "the texts must be literals")
			return
		}
		texts = append(texts, text)
	}
	english, chinese := texts[0], texts[len(texts)-1]
	if !han.MatchString(chinese) || halfWidth.MatchString(chinese) || !letters.MatchString(han.ReplaceAllString(english, "")) {
		w.reportf(call, "%q and %q are not English and Chinese", english, chinese)
	}
	for _, text := range texts {
		if found := verbs.FindAllString(text, -1); len(found) != arguments || !slices.Equal(found, verbs.FindAllString(chinese, -1)) {
			w.reportf(call, "%q does not take the same %d arguments as %q", text, arguments, chinese)
		}
	}
	if earlier, ok := w.chinese[english]; ok && earlier != chinese {
		w.reportf(call, "%q is %q here and %q elsewhere", english, chinese, earlier)
	}
	w.chinese[english] = chinese
}

func newWording() *wording { return &wording{files: token.NewFileSet(), chinese: map[string]string{}} }

func (w *wording) read(t *testing.T, name string, source any) {
	file, err := parser.ParseFile(w.files, name, source, 0)
	if err != nil {
		t.Fatal(err)
	}
	ast.Walk(w, file)
}

// bareText returns the words that a template writes without translating them.
func bareText(t *testing.T, source string) (bare []string) {
	file, err := templparser.ParseString(source)
	if err != nil {
		t.Fatal(err)
	}
	v := visitor.New()
	v.Text = func(text *templparser.Text) error {
		bare = append(bare, text.Value)
		return nil
	}
	v.ConstantAttribute = func(attribute *templparser.ConstantAttribute) error {
		if slices.Contains([]string{"aria-label", "placeholder", "title", "alt"}, attribute.Key.String()) {
			bare = append(bare, attribute.Value)
		}
		return nil
	}
	if err := file.Visit(v); err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(bare, func(text string) bool { return !letters.MatchString(text) })
}

func TestNoTranslationIsMissing(t *testing.T) {
	t.Parallel()
	w := newWording()
	paths, _ := filepath.Glob("../*/*") // the pattern is well formed
	for _, path := range paths {
		switch {
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			w.read(t, path, nil)
		case strings.HasSuffix(path, ".templ"):
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for _, text := range bareText(t, string(source)) {
				t.Errorf("%s: %q is in one language only", path, text)
			}
		}
	}
	for _, problem := range w.problems {
		t.Error(problem)
	}
	if _, ok := w.chinese["Sign in"]; !ok {
		t.Error("the console's source was not read")
	}
}

func TestTheCheckFindsEachSlip(t *testing.T) {
	t.Parallel()
	for _, slip := range []string{
		`tr.T(ctx, "Save", "")`,
		`tr.T(ctx, "Save", "Save")`,
		`tr.T(ctx, "保存", "保存")`,
		`tr.T(ctx, "Saved.", "已保存.")`,
		`tr.T(ctx, "Save", chinese)`,
		`tr.T(ctx, "Delete %s", "删除", name)`,
		`tr.T(ctx, "Delete %s", "删除 %s")`,
		`tr.N(ctx, n, "one tool", "%s tools", "%s 个工具")`,
		`tr.T(ctx, "Save", "保存") + tr.T(ctx, "Save", "储存")`,
		`ui.Submit("Save")`,
		`ui.Field{Label: "名称"}`,
	} {
		w := newWording()
		if w.read(t, "slip.go", "package p; var _ = "+slip); len(w.problems) == 0 {
			t.Errorf("%s passes", slip)
		}
	}
	source := "package p\n\ntempl p() {\n<p>Hello</p>\n<input placeholder=\"name\"/>\n}\n"
	if got, want := bareText(t, source), []string{"Hello", "name"}; !slices.Equal(got, want) {
		t.Errorf("bare text = %q, want %q", got, want)
	}
}
