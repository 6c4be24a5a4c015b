package mcpconn

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	mirrorKeyword = "x-mcp-header"
	// maxMirrorDepth keeps the search linear; arguments for a voice model are nearly flat.
	maxMirrorDepth = 16
)

// A Mirror is an argument that a stateless server wants repeated in a header.
type Mirror struct {
	path   []string // in the params
	Header string
}

// FindMirrors returns a schema's mirrors, and whether they all follow MCP's rules.
func FindMirrors(schema string) (mirrors []Mirror, valid bool) {
	if !strings.Contains(schema, mirrorKeyword) {
		return nil, true
	}
	valid = true
	seen := map[string]bool{}
	var walk func(node []byte, path []string)
	walk = func(node []byte, path []string) {
		for name, property := range jsonwalk.Members(jsonwalk.Get(node, "properties")) {
			path := append(slices.Clip(path), string(name))
			if label := jsonwalk.Get(property, mirrorKeyword); label != nil {
				kind := jsonwalk.String(property, "type")
				header := http.CanonicalHeaderKey("Mcp-Param-" + jsonwalk.String(label))
				valid = valid && httpguts.ValidHeaderFieldName(jsonwalk.String(label)) && !seen[header] &&
					(kind == "string" || kind == "integer" || kind == "boolean")
				seen[header] = true
				mirrors = append(mirrors, Mirror{path, header})
			}
			if len(path) <= maxMirrorDepth {
				walk(property, path)
			}
		}
	}
	walk([]byte(schema), []string{"arguments"})
	return mirrors, valid
}

// Text returns the argument in a call's params, and false if there is none that a header could repeat.
func (m Mirror) Text(params []byte) (string, bool) {
	switch value := jsonwalk.At(params, m.path...); jsontext.Value(value).Kind() {
	case '"', 't', 'f':
		return jsonwalk.Plain(value), true
	case '0':
		return strconv.FormatInt(jsonwalk.Int(value), 10), true
	}
	return "", false
}

// Matches reports whether a request's headers say what its params do.
func (m Mirror) Matches(header http.Header, params []byte) bool {
	text, given := m.Text(params)
	values := header[m.Header]
	if !given || len(values) != 1 {
		return !given && len(values) == 0
	}
	return values[0] == HeaderText(text) || values[0] == wrap(text)
}

const wrapPrefix, wrapSuffix = "=?base64?", "?="

// HeaderText wraps, as MCP prescribes, text that a header could not carry as it is.
func HeaderText(text string) string {
	plain := text == strings.TrimSpace(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if looksWrapped := strings.HasPrefix(text, wrapPrefix) && strings.HasSuffix(text, wrapSuffix); plain && !looksWrapped {
		return text
	}
	return wrap(text)
}

func wrap(text string) string {
	return wrapPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + wrapSuffix
}
