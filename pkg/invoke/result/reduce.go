package result

import (
	"fmt"

	"queqiao/pkg/rawjson"
)

const (
	// MaxTextBytes is the most text that a model can collect by ticket: about a million tokens.
	MaxTextBytes = 4 << 20
	// slackBytes more are not cut, so that a reduced result keeps its descriptions if it is reduced again.
	slackBytes = 64 << 10

	textLeftOut = "\n\n[Only the first %d MiB of this result's text are given. To get the rest, ask the tool for less at a time.]"
)

// Reduce returns an MCP result that holds only what Flatten reads of this one: one block with its first
// maxText bytes of text, and a note if there was more. Audio follows if all then fits in limit bytes.
func Reduce(result []byte, limit, maxText int) []byte {
	c := flatten(result, maxText+slackBytes)
	if c.cut {
		c = flatten(result, maxText)
	}
	if blocks := c.audioBlocks(limit); blocks != nil && !c.cut {
		if reduced := encode(c.text, blocks, c.Failed); len(reduced) <= limit {
			return reduced
		}
	}
	for _, s := range c.audio {
		c.add([]byte(s.words), &c.wordsRoom)
	}
	if c.cut {
		c.text = fmt.Appendf(c.text, textLeftOut, maxText>>20)
	}
	return encode(c.text, nil, c.Failed)
}

// encode returns an MCP result: one block of text, and then blocks, each of which follows a comma.
func encode[Text string | []byte](text Text, blocks []byte, failed bool) []byte {
	result := make([]byte, 0, envelopeBytes+len(text)+len(text)/8+len(blocks))
	result = rawjson.AppendString(append(result, resultOpening...), text)
	return closeResult(append(append(result, '}'), blocks...), failed)
}
