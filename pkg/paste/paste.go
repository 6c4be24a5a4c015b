// Package paste removes what comes along when people copy a value from a guide, a shell or a chat.
// Cleaning a value twice changes nothing more.
package paste

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// assignment starts a line for sh, cmd or PowerShell.
	assignment = regexp.MustCompile(`^(?i:export\s+|set\s+|\$env:)\w+\s*=`)
	// dotenvName starts a line of a .env file. A token may look like one, but an address cannot.
	dotenvName = regexp.MustCompile(`^\w+\s*=`)
	bearer     = regexp.MustCompile(`^(?i:(authorization\s*:\s*)?bearer\s+)`)

	// commandLine tells a program with arguments from a path that has spaces. It starts with a bare
	// name, a quoted path or a file in a bin folder, or else its second word is an option.
	commandLine = regexp.MustCompile(`^(?:(?:[\w.-]+|"[^"]+"|'[^']+'|\S*/bin/[\w.-]+)\s+\S|[^\s=]+\s+--?\w)`)
	word        = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'|&;<>])+`)
	quotedPart  = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

var closingQuote = map[rune]string{'"': `"`, '\'': `'`, '`': "`", '<': ">", '“': "”", '‘': "’", '「': "」"}

// Line returns text without the spaces and zero-width spaces around it.
func Line(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}

// URL returns the address in a text such as `export MCP_ENDPOINT="wss://host/"`.
func URL(text string) string { return unwrap(text, assignment, dotenvName) }

// Token returns a key without quotes, invisible characters, an `export NAME=` or a Chinese full stop.
func Token(text string) string { return unwrap(text, assignment) }

// BearerToken is Token, and also drops "Bearer " or "Authorization: Bearer ".
func BearerToken(text string) string { return unwrap(text, assignment, bearer) }

// maxLayers is more wrappings than any real paste has. It keeps the work linear.
const maxLayers = 8

func unwrap(text string, prefixes ...*regexp.Regexp) string {
	text = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
	for range maxLayers {
		before := text
		text = unquote(strings.TrimRight(strings.TrimSpace(text), "。，；、"))
		for _, prefix := range prefixes {
			text = text[len(prefix.FindString(text)):]
		}
		if text == before {
			break
		}
	}
	return text
}

// unquote also drops a comma or semicolon after the closing quote.
func unquote(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if closing, quoted := closingQuote[first]; quoted {
		if inside, ok := strings.CutSuffix(strings.TrimRight(text[size:], ",;"), closing); ok && !strings.Contains(inside, closing) {
			return inside
		}
	}
	return text
}

// Command splits a whole command line into its program and arguments. Backslashes stay, for Windows paths.
// Anything else, such as a path with spaces or a line that needs a shell, is returned as the program.
func Command(text string) (program string, args []string) {
	text = unquote(Line(text))
	if !commandLine.MatchString(text) || strings.TrimSpace(word.ReplaceAllString(text, "")) != "" {
		return text, nil
	}
	words := word.FindAllString(text, -1)
	for i := range words {
		words[i] = quotedPart.ReplaceAllString(words[i], "$1$2")
	}
	return words[0], words[1:]
}
