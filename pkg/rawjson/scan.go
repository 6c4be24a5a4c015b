package rawjson

import "bytes"

// This file is the one place that knows where a JSON string ends. None of it needs valid JSON.

// StringEnd returns the index after the string that opens at data[start], or len(data) if it never closes.
func StringEnd(data []byte, start int) int {
	if quote := closingQuote(data[start+1:]); quote >= 0 {
		return start + quote + 2
	}
	return len(data)
}

// closingQuote returns the index of the first quote in content that is not escaped, or -1.
func closingQuote(content []byte) int {
	for i := 0; ; i++ {
		next := bytes.IndexByte(content[i:], '"')
		if next < 0 {
			return -1
		}
		if i += next; !escapesNext(content[:i]) {
			return i
		}
	}
}

// escapesNext reports whether text ends in an odd number of backslashes.
func escapesNext(text []byte) (odd bool) {
	for i := len(text) - 1; i >= 0 && text[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

// LastObject returns what looks like a JSON object at the end of text, or nil. It reads backwards, since
// what comes before may hold any quotes and braces.
func LastObject(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if !bytes.HasSuffix(text, []byte("}")) {
		return nil
	}
	depth, inString := 0, false
	for i := len(text) - 1; i >= 0; i-- {
		switch c := text[i]; {
		case c == '"' && !escapesNext(text[:i]):
			inString = !inString
		case inString:
		case c == '}':
			depth++
		case c == '{':
			if depth--; depth == 0 {
				return text[i:]
			}
		}
	}
	return nil
}

// A PartCounter counts the members and elements of JSON that arrives in pieces. The zero value is ready.
type PartCounter struct{ inString, escaped bool }

// Count returns how many begin in the next piece. An empty object or array counts as having one.
func (p *PartCounter) Count(piece []byte) (parts int) {
	for i := 0; i < len(piece); i++ {
		switch c := piece[i]; {
		case p.escaped:
			p.escaped = false
		case p.inString:
			quote := closingQuote(piece[i:])
			if quote < 0 {
				p.escaped = escapesNext(piece[i:])
				return parts
			}
			i, p.inString = i+quote, false
		case c == '"':
			p.inString = true
		case c == ',', c == '{', c == '[':
			parts++
		}
	}
	return parts
}
