package notes

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// partRunes is a paragraph. Three such in Chinese fit one reply of recall.
	partRunes = 300
	// shortRunes is too little to stand alone, as a question is without its answer.
	shortRunes = 40
	// titleRunes bounds each heading or table header that is repeated before a part.
	titleRunes = 80
)

var (
	heading   = regexp.MustCompile(`^(#{1,6})(?:[\s\x{3000}]+|(\p{Han}))(.*)$`) // Chinese is often typed with no space after the #
	rule      = regexp.MustCompile(`^[-=*_\s]{3,}$`)
	tableRule = regexp.MustCompile(`^[-:\s]*\|[-:|\s]*$`)
	// embedded is a picture that an editor has exported into the text.
	embedded = regexp.MustCompile(`data:[\w/+.-]+;base64,[\w+/=]+`)
	// leadIn ends a question, or a line that announces the next.
	leadIn = regexp.MustCompile(`[?？:：][*_]*$`)
)

// isOtherFormat reports documents that can be valid text, but are not meant to be read as that.
func isOtherFormat(text []byte) bool {
	start := bytes.ToLower(bytes.TrimSpace(text[:min(len(text), 64)]))
	return slices.ContainsFunc([]string{"%pdf-", `{\rtf`, "<!doctype html", "<html"}, func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) })
}

// split cuts text or Markdown into parts that can each be read alone. A part is a paragraph, or some lines or
// sentences of a long one, after the headings that it stands under and the header of its table.
func split(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		s := splitter{yield: yield}
		for line := range strings.Lines(text) {
			if s.read(strings.TrimSpace(embedded.ReplaceAllString(line, ""))); s.stopped {
				return
			}
		}
		s.endSection(0)
	}
}

type splitter struct {
	yield   func(string) bool
	stopped bool

	headings    [6]string
	bare        int // the level of the last heading, until a part has carried it
	tableHeader string
	inCode      bool
	lines       []string
	runes       int
}

func (s *splitter) read(line string) {
	match := heading.FindStringSubmatch(line)
	switch {
	case strings.HasPrefix(line, "```") && strings.Count(line, "```") == 1:
		s.inCode = !s.inCode
	case match != nil && !s.inCode:
		level, title := len(match[1]), match[2]+match[3]
		s.endSection(level)
		clear(s.headings[level-1:])
		s.headings[level-1], s.bare = clip(title), level
		if clip(title) != title {
			s.add(title)
		}
	case line == "" || rule.MatchString(line):
		if s.tableHeader != "" {
			s.flush()
		} else if s.runes >= shortRunes {
			s.cut()
		}
		s.tableHeader = ""
	case tableRule.MatchString(line) && len(s.lines) > 0 && !s.inCode:
		if header := s.lines[len(s.lines)-1]; clip(header) == header {
			s.tableHeader = header
		}
	default:
		s.add(line)
	}
}

func clip(title string) string { return fmt.Sprintf("%.*s", titleRunes, title) }

// endSection comes before a heading of a level, or the end. A heading with nothing under it is a part itself.
func (s *splitter) endSection(level int) {
	if s.flush(); s.bare > 0 && level <= s.bare {
		s.emit()
	}
	s.tableHeader = ""
}

func (s *splitter) add(line string) {
	for line != "" && !s.stopped {
		piece := firstPiece(line)
		size := utf8.RuneCountInString(piece) + 1
		if s.runes+size > partRunes && s.runes >= shortRunes {
			s.cut()
		}
		s.lines, s.runes = append(s.lines, piece), s.runes+size
		line = strings.TrimLeftFunc(line[len(piece):], unicode.IsSpace)
	}
}

// firstPiece returns as much of a line as fits a part, up to the end of a sentence or else of a word.
func firstPiece(line string) string {
	fits := fmt.Sprintf("%.*s", partRunes, line)
	if len(fits) == len(line) {
		return line
	}
	for _, ends := range [][]string{{"。", "！", "？", "；", ". ", "! ", "? "}, {"，", " "}} {
		cut := 0
		for _, end := range ends {
			if at := strings.LastIndex(fits, end); at >= 0 {
				cut = max(cut, at+len(end))
			}
		}
		if cut > len(fits)/3 {
			return strings.TrimSpace(fits[:cut])
		}
	}
	return fits
}

// cut ends a part that more text may follow. A question at its end goes into the next, with its answer.
func (s *splitter) cut() {
	last := s.lines[len(s.lines)-1]
	if clip(last) != last || !leadIn.MatchString(last) {
		s.flush()
		return
	}
	s.lines = s.lines[:len(s.lines)-1]
	s.flush()
	s.lines, s.runes = []string{last}, utf8.RuneCountInString(last)+1
}

func (s *splitter) flush() {
	if len(s.lines) > 0 {
		s.emit()
	}
	s.lines, s.runes = nil, 0
}

func (s *splitter) emit() {
	isEmpty := func(text string) bool { return text == "" }
	title := strings.Join(slices.DeleteFunc(slices.Clone(s.headings[:]), isEmpty), " > ")
	before := []string{title}
	if !slices.Contains(s.lines, s.tableHeader) {
		before = append(before, s.tableHeader)
	}
	part := strings.Join(slices.DeleteFunc(append(before, s.lines...), isEmpty), "\n")
	s.stopped, s.bare = s.stopped || !s.yield(part), 0
}
