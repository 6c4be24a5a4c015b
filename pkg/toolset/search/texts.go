package search

import (
	"cmp"
	"maps"
	"slices"
)

// Texts is an index of plain texts that grows one at a time. Unlike an Index, it leaves scoring to the
// search, so adding a text costs the same however many there are. The zero value is empty.
type Texts struct {
	lengths  []float32
	total    float64
	postings map[string]*[]textPosting
	bytes    int
}

type textPosting struct {
	text  int32
	count float32
}

// Add indexes a text, which searches then name by its position.
func (x *Texts) Add(text string) {
	const termBytes, postingBytes = 96, 12 // with the room that maps and slices keep spare
	if x.postings == nil {
		x.postings = map[string]*[]textPosting{}
	}
	at, length := int32(len(x.lengths)), float32(0)
	weighTerms(text, spokenCharacterShare, func(term string, certainty, _ float64) {
		list := x.postings[term]
		if list == nil {
			list = new([]textPosting)
			x.postings[term], x.bytes = list, x.bytes+termBytes
		}
		if len(*list) == 0 || (*list)[len(*list)-1].text != at {
			*list, x.bytes = append(*list, textPosting{text: at}), x.bytes+postingBytes
		}
		(*list)[len(*list)-1].count += float32(certainty)
		length++
	})
	x.lengths, x.total = append(x.lengths, length), x.total+float64(length)
}

// Bytes returns about how much memory the index holds.
func (x *Texts) Bytes() int { return x.bytes }

// A Hit is the position of a text in one of the indexes that were searched.
type Hit struct {
	Index, Text int
	Score       float64
}

// SearchTexts ranks the texts of several indexes as one collection. It returns up to limit of those that
// share a term with the query and that keep accepts, best first. Of two that are equal, the later comes first.
func SearchTexts(indexes []*Texts, query string, limit int, keep func(Hit) bool) []Hit {
	size, total := 0, 0.0
	scores := make([][]float64, len(indexes))
	for i, x := range indexes {
		size, total, scores[i] = size+len(x.lengths), total+x.total, make([]float64, len(x.lengths))
	}
	perLength := saturation * lengthPenalty * float64(size) / max(total, 1)
	terms := queryTerms(query, spokenCharacterShare)
	for _, term := range slices.Sorted(maps.Keys(terms)) { // in order, so that sums round alike
		having := 0
		for _, x := range indexes {
			having += len(x.having(term))
		}
		worth := terms[term] * rarity(size, having)
		for i, x := range indexes {
			for _, p := range x.having(term) {
				n := float64(p.count)
				scores[i][p.text] += worth * n / (n + saturation*(1-lengthPenalty) + perLength*float64(x.lengths[p.text]))
			}
		}
	}
	var best []Hit
	for i := range scores {
		for text, score := range scores[i] {
			hit := Hit{i, text, score}
			if score == 0 || len(best) == limit && score < best[limit-1].Score || !keep(hit) {
				continue
			}
			at, _ := slices.BinarySearchFunc(best, hit, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
			best = slices.Insert(best, at, hit)[:min(len(best)+1, limit)]
		}
	}
	return best
}

func (x *Texts) having(term string) []textPosting {
	if list := x.postings[term]; list != nil {
		return *list
	}
	return nil
}
