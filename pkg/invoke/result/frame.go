package result

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	frameOpening  = `{"jsonrpc":"2.0","id":`
	resultKey     = `,"result":`
	resultOpening = `{"content":[{"type":"text","text":`
	errorFlag     = `,"isError":true`
	// envelopeBytes is the size of a frame without its id, text and flag.
	envelopeBytes = len(frameOpening + resultKey + resultOpening + `}]}}`)
)

// A Recipient is the request that a frame answers, and what its peer accepts.
type Recipient struct {
	// ID is the request's id, as it was sent.
	ID []byte
	// Limit is the largest frame.
	Limit int
	// Relay peers read one text block, and hide from the model a result that says isError.
	Relay bool
}

// Unchanged returns the frame for a result as it is, whatever its size.
func (r Recipient) Unchanged(result []byte) []byte {
	return slices.Concat([]byte(frameOpening), r.ID, []byte(resultKey), result, []byte("}"))
}

// SpeaksUpTo returns the largest result that the peer can be told to speak as it is, which only a relay can.
func (r Recipient) SpeaksUpTo() int {
	if !r.Relay {
		return 0
	}
	return r.Limit - len(frameOpening+resultKey+"}") - len(r.ID)
}

// Quick is Whole for the usual result, one block of text that fits. For any other it returns nil.
// It decodes the text only if that may have to change.
func (r Recipient) Quick(result []byte) []byte {
	text := onlyText(result)
	if len(text) <= len(`""`) || text[0] != '"' {
		return nil
	}
	if bytes.Contains(text, []byte(`\u`)) || !utf8.Valid(text) || mayCompact(text) || mentionsAction(text) {
		return r.fitting(Content{}, compact(jsonwalk.Text(text)), nil)
	}
	size := envelopeBytes + len(r.ID) + len(text)
	if size > r.Limit {
		return nil
	}
	return append(append(r.open(size), text...), `}]}}`...)
}

// onlyText returns the encoded text of a successful result that has no other block, or nil.
func onlyText(result []byte) (text []byte) {
	// Most servers write just this, and then the text is scanned once, not once for each level.
	if rest, usual := bytes.CutPrefix(result, []byte(resultOpening)); usual && len(rest) > 0 && rest[0] == '"' {
		end := rawjson.StringEnd(rest, 0)
		if closing := rest[end:]; string(closing) == `}]}` || string(closing) == `}],"isError":false}` {
			return rest[:end]
		}
	}
	p := parse(result)
	var kind []byte
	blocks := 0
	for block := range jsonwalk.Elements(p.content) {
		if blocks++; blocks > 1 {
			return nil
		}
		for key, value := range jsonwalk.Members(block) {
			switch string(key) {
			case "type":
				kind = value
			case "text":
				text = value
			}
		}
	}
	if p.failed || string(kind) != `"text"` {
		return nil
	}
	return text
}

// Whole returns the frame for all of c, or nil if its text does not fit.
// Audio is put into words on a relay, and when it does not fit as it is.
func (r Recipient) Whole(c Content) []byte {
	text := c.Text()
	if blocks := c.audioBlocks(r.Limit); blocks != nil && !r.Relay {
		beside := c.text
		if len(beside) == 0 { // the first block is never empty
			beside = text
		}
		if frame := r.fitting(c, beside, blocks); frame != nil {
			return frame
		}
	}
	return r.fitting(c, text, nil)
}

func (r Recipient) fitting(c Content, text, blocks []byte) []byte {
	if len(text) > r.Limit {
		return nil
	}
	if frame := r.frame(asData(c.led(text)), blocks, c.Failed); len(frame) <= r.Limit {
		return frame
	}
	return nil
}

// Cut returns the frame for as much of text as fits, to a character boundary, and then a note.
// note is given the number of bytes taken, and must not be longer for a smaller number.
func (r Recipient) Cut(text []byte, failed bool, note func(taken int) string) []byte {
	room := r.Limit - len(r.frame([]byte(note(len(text))), nil, failed))
	taken := 0
	for taken < len(text) {
		char, size := utf8.DecodeRune(text[taken:])
		// One character always goes, so that reading in parts ends whatever the limit.
		if room -= encodedSize(char); room < 0 && taken > 0 {
			break
		}
		taken += size
	}
	return r.frame(append(text[:taken:taken], note(taken)...), nil, failed)
}

func encodedSize(char rune) int {
	switch {
	case char == '"' || char == '\\' || char == '\b' || char == '\f' || char == '\n' || char == '\r' || char == '\t':
		return len(`\n`)
	case char < ' ':
		return len(`\u0000`)
	}
	return utf8.RuneLen(char)
}

func (r Recipient) frame(text, blocks []byte, failed bool) []byte {
	frame := r.open(envelopeBytes + len(r.ID) + len(text) + len(text)/8 + len(blocks) + len(errorFlag))
	frame = append(append(rawjson.AppendString(frame, text), '}'), blocks...)
	return append(closeResult(frame, failed && !r.Relay), '}')
}

func (r Recipient) open(size int) []byte {
	frame := append(append(make([]byte, 0, size), frameOpening...), r.ID...)
	return append(frame, resultKey+resultOpening...)
}

func closeResult(result []byte, failed bool) []byte {
	if result = append(result, ']'); failed {
		result = append(result, errorFlag...)
	}
	return append(result, '}')
}
