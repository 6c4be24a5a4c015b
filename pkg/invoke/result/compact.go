package result

import (
	"bytes"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// compact returns text that is JSON without its spaces and needless escapes, and any other text as it is.
func compact(text []byte) []byte {
	if trimmed := bytes.TrimSpace(text); len(trimmed) > 0 && (isContainer(trimmed) || trimmed[0] == '"') && rawjson.Valid(trimmed) {
		return jsonwalk.AppendCompact(make([]byte, 0, len(trimmed)), trimmed)
	}
	return text
}

func isContainer(value []byte) bool { return len(value) > 0 && (value[0] == '{' || value[0] == '[') }

// mayCompact is a quick test on a JSON string that is not empty and has no \u escapes. When it is false, compact would change nothing.
func mayCompact(encoded []byte) bool {
	if first := encoded[1]; first != '{' && first != '[' {
		return first == ' ' || first == '\\'
	}
	inString := false
	for i := 2; i < len(encoded)-2; i++ {
		switch c := encoded[i]; {
		case c == ' ' && !inString:
			return true
		case c != '\\':
		case encoded[i+1] == '"':
			inString, i = !inString, i+1
		case !inString || encoded[i+1] != '\\' || encoded[i+2] == '/' || encoded[i+2] == '\\' && encoded[i+3] == '/':
			return true // a line break or a tab, or the text's own \/
		case encoded[i+2] == '\\':
			i += 3 // the text's own \" or \\
		default:
			i++
		}
	}
	return encoded[len(encoded)-2] == ' '
}
