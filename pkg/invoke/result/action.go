package result

import (
	"bytes"

	"queqiao/pkg/rawjson/jsonwalk"
)

// dataLead makes JSON that would be taken as a command unreadable as JSON.
const dataLead = "The tool returned: "

func asData(text []byte) []byte {
	if isCommand(text) {
		return append([]byte(dataLead), text...)
	}
	return text
}

// NoCommand leads text that Queqiao has made from a server's, if Xiaozhi would take it for any action at all.
func NoCommand(text []byte) []byte {
	if jsonwalk.Get(bytes.TrimSpace(text), "action") != nil {
		return append([]byte(dataLead), text...)
	}
	return text
}

// mentionsAction is a quick test on encoded text that has no \u escapes.
func mentionsAction(encoded []byte) bool { return bytes.Contains(encoded, []byte(`"action\"`)) }

// isCommand reports text that Xiaozhi would take for an action that it does not have: a JSON
// object with another "action" at the top. The text is not validated, since Python's parser
// accepts more than JSON, and a needless lead does no harm.
func isCommand(text []byte) bool {
	if text = bytes.TrimSpace(text); !bytes.HasPrefix(text, []byte("{")) || !bytes.HasSuffix(text, []byte("}")) {
		return false
	}
	for key, value := range jsonwalk.Members(text) {
		if string(key) != "action" {
			continue
		}
		switch string(jsonwalk.Text(value)) {
		case "ERROR", "NOTFOUND", "NONE", "RESPONSE", "REQLLM", "RECORD":
		default:
			return true
		}
	}
	return false
}
