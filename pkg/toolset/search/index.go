// Package search ranks tools and notes by keywords in Chinese and English, with BM25F and no outside service.
package search

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"unicode/utf8"
)

const (
	// BM25's constants: how soon repeats stop counting, and how much length counts against a text.
	saturation, lengthPenalty = 1.5, 0.6
	// A word says most in a name, then in a description's first sentence, its rest, and the parameters.
	nameWeight, leadWeight, restWeight, detailsWeight = 3, 1.5, 0.4, 0.3
	// A word in the glossary counts by its meaning too. In full, it would drown texts in the other language.
	glossedShare = 0.2
	// Two Chinese characters that the glossary does not know are often the halves of two words.
	pairShare = 0.5
	// A single Chinese character is a weak sign, for words that a phrase splits, as in 抽个签.
	characterShare = 0.05
	// It says more in everyday speech, which has many words of one character, such as 车 and 药.
	spokenCharacterShare = 0.3
	// maxQueryBytes is several sentences. The rest of a longer query is ignored.
	maxQueryBytes = 1024
)

// A Document is the text of one tool.
type Document struct {
	Name, Description, Details string
}

// An Index is safe for concurrent use.
type Index struct {
	size     int
	postings map[string][]posting
}

type posting struct {
	document int
	score    float64
}

// NewIndex indexes documents, which searches then name by position.
func NewIndex(documents []Document) *Index {
	x := &Index{size: len(documents), postings: map[string][]posting{}}
	counts := make([]map[string]float64, len(documents))
	for i := range counts {
		counts[i] = map[string]float64{}
	}
	countField(documents, counts, nameWeight, func(d Document) string { return d.Name })
	countField(documents, counts, leadWeight, func(d Document) string { return lead(d.Description) })
	countField(documents, counts, restWeight, func(d Document) string { return d.Description[len(lead(d.Description)):] })
	countField(documents, counts, detailsWeight, func(d Document) string { return d.Details })
	for i := range counts {
		for term, n := range counts[i] {
			x.postings[term] = append(x.postings[term], posting{i, n / (n + saturation)})
		}
	}
	for _, postings := range x.postings {
		worth := rarity(x.size, len(postings))
		for i := range postings {
			postings[i].score *= worth
		}
	}
	return x
}

// rarity is what a term is worth when some of all the texts have it.
func rarity(all, having int) float64 {
	return math.Log(1 + (float64(all-having)+0.5)/(float64(having)+0.5))
}

// Bytes returns about how much memory the index holds.
func (x *Index) Bytes() int {
	const ownBytes, termBytes, postingBytes = 256, 80, 16
	bytes := ownBytes
	for term, postings := range x.postings {
		bytes += termBytes + len(term) + postingBytes*cap(postings)
	}
	return bytes
}

// countField adds the terms of one field to each document's counts. Length is judged field by
// field, so that a long list of parameters does not weaken a tool's name.
func countField(documents []Document, counts []map[string]float64, weight float64, field func(Document) string) {
	lengths, total, filled := make([]float64, len(documents)), 0.0, 0.0
	for i, d := range documents {
		if lengths[i] = float64(len(Terms(field(d)))); lengths[i] > 0 {
			total, filled = total+lengths[i], filled+1
		}
	}
	for i, d := range documents {
		worth := weight / (1 - lengthPenalty + lengthPenalty*lengths[i]*filled/max(total, 1))
		weighTerms(field(d), characterShare, func(term string, certainty, _ float64) { counts[i][term] += worth * certainty })
	}
}

var sentenceEnd = regexp.MustCompile(`\S(\.\s|[。\n])`)

// lead returns the first sentence, which says what a tool does. The rest tends to say how.
func lead(description string) string {
	if end := sentenceEnd.FindStringIndex(description); end != nil {
		return description[:end[1]]
	}
	return description
}

// Search returns the positions of up to limit documents that share a term with the query, best first.
func (x *Index) Search(query string, limit int) []int {
	terms := queryTerms(query, characterShare)
	scores := make([]float64, x.size)
	var found []int
	for _, term := range slices.Sorted(maps.Keys(terms)) { // in order, so that sums round alike
		for _, p := range x.postings[term] {
			if scores[p.document] == 0 {
				found = append(found, p.document)
			}
			scores[p.document] += p.score * terms[term]
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	return found[:min(len(found), limit)]
}

// queryTerms returns what each term of a query is worth.
func queryTerms(query string, perCharacter float64) map[string]float64 {
	terms := map[string]float64{}
	weighTerms(query[:min(len(query), maxQueryBytes)], perCharacter, func(term string, certainty, share float64) {
		terms[term] = max(terms[term], certainty*share)
	})
	return terms
}

// weighTerms calls found with all that text is matched by: how certain it is that the text means
// that term, and the share of a word that the term is worth.
func weighTerms(text string, perCharacter float64, found func(term string, certainty, share float64)) {
	g := loadGlossary()
	for _, term := range Terms(text) {
		switch first, _ := utf8.DecodeRuneInString(term); {
		case g.meanings[term] != nil:
			found(term, 1, glossedShare)
		case isHan(first):
			found(term, 1, pairShare)
		default:
			found(term, 1, 1)
		}
	}
	g.read(text, func(meanings []string, certainty float64) {
		for _, meaning := range meanings {
			found(meaning, certainty/math.Sqrt(float64(len(meanings))), 1)
		}
	})
	for _, r := range text {
		if isHan(r) {
			found(string(r), 1, perCharacter)
		}
	}
}
