// Package result fits MCP results to Xiaozhi peers, which read little of one and take small frames.
package result

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	nothingReturned = "The tool finished and returned nothing."
	noReasonGiven   = "it gave no reason."
	toolFailed      = "The tool failed: "
	dataLeftOut     = "(not shown)"
	callFailed      = "The call failed: "
)

// Content is a result reduced to what a voice agent can use.
type Content struct {
	Failed bool

	lead  string // what a model is told before the text
	text  []byte
	audio []sound

	// How much more text, and description, may be added, and whether some was left out.
	textRoom, wordsRoom int
	cut                 bool
}

// A sound is a block of audio, which some peers can play.
type sound struct {
	block []byte
	words string
}

// Words returns content that is plain text.
func Words(text []byte, failed bool) Content { return Content{Failed: failed, text: text} }

// Failure returns the content of a call that has no result.
func Failure(reason string) Content {
	return Content{Failed: true, lead: callFailed, text: []byte(reason)}
}

// Encode returns an MCP result with one block of text.
func Encode(text string, failed bool) []byte { return encode(text, nil, failed) }

// ValidUTF8 returns raw with whatever is not UTF-8 replaced.
func ValidUTF8(raw []byte) []byte {
	if utf8.Valid(raw) {
		return raw
	}
	return bytes.ToValidUTF8(raw, []byte("\uFFFD"))
}

type parsed struct {
	content, structured []byte
	failed              bool
}

func parse(result []byte) (p parsed) {
	for key, value := range jsonwalk.Members(result) {
		switch string(key) {
		case "content":
			p.content = value
		case "structuredContent":
			p.structured = value
		case "isError":
			p.failed = string(value) == "true"
		}
	}
	return p
}

// IsError reports whether an MCP result says that its tool failed.
func IsError(result []byte) bool {
	// A search is quickest when its first byte is rare.
	return bytes.Contains(result, []byte(`Error"`)) && parse(result).failed
}

// Flatten gathers all the text of an MCP result, or else its structured content. A block that is JSON is made compact.
// Links, images and other binary data are described, never copied.
func Flatten(result []byte) Content { return flatten(result, math.MaxInt) }

// flatten keeps the first limit bytes of the text, and as many of the words that describe the rest.
func flatten(result []byte, limit int) Content {
	p := parse(result)
	c := Content{Failed: p.failed, textRoom: limit, wordsRoom: limit}
	if p.failed {
		c.lead = toolFailed
	}
	c.add(compact(jsonwalk.Text(p.content)), &c.textRoom) // some servers skip the blocks
	for block := range jsonwalk.Elements(p.content) {
		text, words := c.read(block)
		c.add(compact(text), &c.textRoom)
		c.add([]byte(words), &c.wordsRoom)
	}
	if hasText := c.textRoom < limit; !hasText && p.structured != nil && string(p.structured) != "null" {
		words := c.text
		c.text = nil
		c.add(p.structuredText(), &c.textRoom)
		c.text = appendLine(c.text, words)
	}
	return c
}

// structuredText returns the structured content without the base64 of the blocks, which servers repeat there.
func (p parsed) structuredText() []byte {
	const shortest = 32 // a shorter string may be the same by chance
	quote, binary := []byte(`"`), map[string]bool{}
	for block := range jsonwalk.Elements(p.content) {
		for _, data := range [][]byte{jsonwalk.Get(block, "data"), jsonwalk.Get(jsonwalk.Get(block, "resource"), "blob")} {
			if len(data) >= shortest {
				binary[string(bytes.Trim(jsonwalk.AppendCompact(nil, data), `"`))] = true
			}
		}
	}
	compact := jsonwalk.AppendCompact(nil, p.structured)
	if len(binary) == 0 {
		return compact
	}
	var text []byte
	for piece := range bytes.SplitSeq(compact, quote) {
		if afterURI := piece[bytes.LastIndexByte(piece, ',')+1:]; binary[string(afterURI)] {
			piece = []byte(dataLeftOut)
		}
		text = append(append(text, piece...), quote...)
	}
	return bytes.TrimSuffix(text, quote)
}

// add appends as much of a line as there is room for, to the end of a character.
func (c *Content) add(line []byte, room *int) {
	end := min(len(line), max(*room, 0))
	for end < len(line) && !utf8.RuneStart(line[end]) {
		end++
	}
	c.text, c.cut = appendLine(c.text, line[:end]), c.cut || end < len(line)
	*room -= end
}

// read returns a block's text, or words that stand for it. It keeps audio aside.
func (c *Content) read(block []byte) (text []byte, words string) {
	switch kind := field(block, "type"); kind {
	case "text", "":
		return jsonwalk.Text(jsonwalk.Get(block, "text")), ""
	case "resource":
		resource := jsonwalk.Get(block, "resource")
		if text := jsonwalk.Get(resource, "text"); len(text) > 0 && text[0] == '"' {
			return jsonwalk.Text(text), ""
		}
		return nil, describe("file, not shown", address(resource), field(resource, "mimeType"), size(resource, "blob"))
	case "audio":
		c.audio = append(c.audio, sound{block: block, words: describe("audio", field(block, "mimeType"), size(block, "data"))})
		return nil, ""
	case "resource_link": // a generic peer would take the block for audio, and drop the text
		name := cmp.Or(field(block, "title"), field(block, "name"))
		return nil, describe("link", name, field(block, "description"), address(block))
	default:
		return nil, describe(kind+", not shown", field(block, "mimeType"), size(block, "data"))
	}
}

// Text returns all the text, with audio described in words.
func (c Content) Text() []byte {
	text := c.text[:len(c.text):len(c.text)]
	for _, s := range c.audio {
		text = appendLine(text, []byte(s.words))
	}
	switch {
	case len(text) > 0:
		return text
	case c.Failed:
		return []byte(noReasonGiven)
	}
	return []byte(nothingReturned)
}

// ForModel returns Text after the words that tell a model of a failure.
func (c Content) ForModel() []byte { return c.led(c.Text()) }

func (c Content) led(text []byte) []byte {
	if c.lead == "" {
		return text
	}
	return append([]byte(c.lead), text...)
}

// audioBlocks returns each block of audio after a comma, or nil if they take more than limit bytes.
func (c Content) audioBlocks(limit int) (blocks []byte) {
	for _, s := range c.audio {
		if blocks = jsonwalk.AppendCompact(append(blocks, ','), s.block); len(blocks) > limit {
			return nil
		}
	}
	return blocks
}

func appendLine(text, line []byte) []byte {
	switch {
	case len(line) == 0:
		return text
	case len(text) == 0:
		return line[:len(line):len(line)]
	}
	return append(append(text, '\n'), line...)
}

func field(object []byte, key string) string { return string(jsonwalk.Text(jsonwalk.Get(object, key))) }

// address leaves out a data: URI, which is base64.
func address(object []byte) string {
	if uri := field(object, "uri"); !strings.HasPrefix(strings.ToLower(uri), "data:") {
		return uri
	}
	return ""
}

func size(object []byte, key string) string {
	if encoded := len(jsonwalk.Get(object, key)); encoded > 0 {
		return fmt.Sprintf("%d kB", 1+encoded*3/4/1000)
	}
	return ""
}

func describe(what string, details ...string) string {
	words, separator := "["+what, ": "
	for _, detail := range details {
		if detail != "" {
			words, separator = words+separator+detail, ", "
		}
	}
	return words + "]"
}
