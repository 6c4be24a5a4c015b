package search

import (
	"slices"
	"strings"
)

// maxWords is more than anyone types, and bounds the passes over each text.
const maxWords = 32

// Words are what a person typed into a search box.
type Words []string

// Split returns the words of a query.
func Split(query string) Words {
	words := strings.Fields(strings.ToLower(query))
	return words[:min(len(words), maxWords)]
}

// In reports whether each word is part of one of the texts, in any letter case.
func (w Words) In(texts ...string) bool {
	if len(w) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join(texts, "\n"))
	return !slices.ContainsFunc(w, func(word string) bool { return !strings.Contains(text, word) })
}
