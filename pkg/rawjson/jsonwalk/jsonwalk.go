// Package jsonwalk steps through JSON that rawjson.Valid has accepted. It neither copies
// nor unescapes the values that it passes, which would be most of the cost of a large call.
// On invalid JSON it yields nonsense, but it ends, and no value is ever empty.
package jsonwalk

import (
	"bytes"
	"iter"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"queqiao/pkg/rawjson"
)

// Members yields each decoded key of an object, repeats included, with its encoded value.
// Anything but an object has none.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		rest := inside(object, '{')
		for {
			var key, value []byte
			key, rest = next(rest)
			if value, rest = next(rest); value == nil || !yield(Text(key), value) {
				return
			}
		}
	}
}

// Elements yields each encoded element of an array. Anything but an array has none.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for value, rest := next(inside(array, '[')); value != nil && yield(value); {
			value, rest = next(rest)
		}
	}
}

// Get returns the last value of key, as most decoders do, or nil.
func Get(object []byte, key string) (last []byte) {
	for name, value := range Members(object) {
		if string(name) == key {
			last = value
		}
	}
	return last
}

// At follows a path of keys through nested objects, and returns nil if one is missing.
func At(value []byte, path ...string) []byte {
	for _, key := range path {
		value = Get(value, key)
	}
	return value
}

// String returns the string at path, or "" if there is none.
func String(value []byte, path ...string) string { return string(Text(At(value, path...))) }

// Plain returns the value at path as a person would write it: a string without quotes,
// nothing for null, and anything else as JSON.
func Plain(value []byte, path ...string) string {
	value = At(value, path...)
	if len(value) == 0 || value[0] == '"' || value[0] == 'n' {
		return string(Text(value))
	}
	return string(value)
}

// Int returns the whole part of the number at path, which may be quoted, or 0.
func Int(value []byte, path ...string) int64 {
	text := Plain(value, path...)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && -1<<63 < f && f < 1<<63 {
		return int64(f)
	}
	return 0
}

// Text decodes a string into valid UTF-8, which may share its bytes. Anything but a string is nil.
func Text(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
		return value[1 : len(value)-1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(value)), value) // the only error reports a replacement
	return text
}

// AppendCompact appends value without spaces or needless escapes, and as valid UTF-8.
func AppendCompact(dst, value []byte) []byte {
	for i := 0; i < len(value); {
		if value[i] == '"' {
			end := rawjson.StringEnd(value, i)
			dst, i = rawjson.AppendString(dst, Text(value[i:end])), end
			continue
		}
		if value[i] > ' ' {
			dst = append(dst, value[i])
		}
		i++
	}
	return dst
}

// Depth returns how deeply value nests: 0 for a scalar.
func Depth(value []byte) int {
	if len(value) == 0 || value[0] != '{' && value[0] != '[' {
		return 0
	}
	_, deepest := containerEnd(value)
	return deepest
}

func inside(container []byte, opening byte) []byte {
	if container = skipSeparators(container); len(container) == 0 || container[0] != opening {
		return nil
	}
	return container[1:]
}

func skipSeparators(data []byte) []byte {
	for len(data) > 0 && isSeparator(data[0]) {
		data = data[1:]
	}
	return data
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// next splits off the first value in data. It is nil at the end of the container.
func next(data []byte) (value, rest []byte) {
	if data = skipSeparators(data); len(data) == 0 {
		return nil, nil
	}
	end := 0
	switch data[0] {
	case '}', ']':
		return nil, nil
	case '"':
		end = rawjson.StringEnd(data, 0)
	case '{', '[':
		end, _ = containerEnd(data)
	default:
		for end < len(data) && !isSeparator(data[end]) && data[end] != '}' && data[end] != ']' {
			end++
		}
	}
	return data[:end:end], data[end:]
}

func containerEnd(data []byte) (end, deepest int) {
	for depth := 0; end < len(data); {
		switch data[end] {
		case '"':
			end = rawjson.StringEnd(data, end)
			continue
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
		if end++; depth == 0 {
			break
		}
	}
	return end, deepest
}
