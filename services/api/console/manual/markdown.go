package manual

import (
	"bytes"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extensionast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

// render turns the page of that name into HTML. Any HTML in the source is left out.
func render(name string, source []byte) (title, html string, err error) {
	// The content security policy would block a cell's style.
	markdown := goldmark.New(goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))))
	document := markdown.Parser().Parse(text.NewReader(source))

	var outside []ast.Node
	uses := map[string]int{}
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it returns no error
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			words := string(node.Lines().Value(source))
			if title == "" {
				title = strings.ReplaceAll(words, "`", "")
			}
			id := anchor(words)
			if uses[id]++; uses[id] > 1 {
				id = fmt.Sprintf("%s-%d", id, uses[id]-1)
			}
			node.SetAttributeString("id", []byte(id))
		case *extensionast.Table:
			node.SetAttributeString("tabindex", []byte("0")) // so that a keyboard can scroll a wide one
		case *ast.Link:
			if leavesManual(name, string(node.Destination)) {
				outside = append(outside, node)
			}
		}
		return ast.WalkContinue, nil
	})
	for _, link := range outside { // its words stay
		for link.HasChildren() {
			link.Parent().InsertBefore(link.Parent(), link, link.FirstChild())
		}
		link.Parent().RemoveChild(link.Parent(), link)
	}

	var out bytes.Buffer
	if err := markdown.Renderer().Render(&out, source, document); err != nil {
		return "", "", fmt.Errorf("render %s: %w", name, err)
	}
	return title, out.String(), nil
}

// anchor names a heading as GitHub does, which the pages' links rely on. goldmark's own names drop Chinese.
func anchor(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case unicode.IsLetter(r), unicode.IsDigit(r), r == '-', r == '_':
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// leavesManual reports whether a page's link is to a file of the repository that the binary does not hold.
func leavesManual(page, link string) bool {
	target, err := url.Parse(link)
	return err == nil && !target.IsAbs() && strings.HasPrefix(path.Join(path.Dir(page), target.Path), "..")
}
