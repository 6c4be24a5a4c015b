package redact

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

const hidden = "***"

// A Masker hides a server's settings in what the server says. It is safe for concurrent use.
//
// Its owner's results lose only the keys in its URLs, which APIs repeat in their links. A subscriber's lose
// every credential, and the server's hosts and paths. Errors and logs also lose the other write-only values.
type Masker struct {
	subscriber, everyLink bool
	current               atomic.Pointer[masks]

	mu      sync.Mutex // guards the fields below
	secrets secrets
	tokens  [2]string // the OAuth token in use, and the one before
}

// masks hide one set of secrets. result is nil when it would change nothing.
type masks struct {
	result, failure func(string) string
	places          *addresses // nil for the owner
}

// ForOwner returns the masker for the tenant that set the server up.
func ForOwner(server *v1.Server) *Masker { return &Masker{secrets: secretsOf(server)} }

// ForSubscriber returns the masker for anyone else, to whom the server's pins are settings like its headers.
func ForSubscriber(server *v1.Server) *Masker {
	m := &Masker{subscriber: true, secrets: secretsOf(server)}
	for argument, value := range server.GetPin() {
		m.secrets.addValue(argument, jsonwalk.Plain([]byte(strings.TrimSpace(value))))
	}
	return m
}

// ForListing is ForSubscriber for one that does not read the server's OpenAPI document.
// Where only that says which host the API is on, every link is hidden.
func ForListing(server *v1.Server) *Masker {
	m := ForSubscriber(server)
	m.everyLink = server.GetKind() == v1.ServerKind_SERVER_KIND_OPENAPI && server.GetOpenapi().GetBaseUrl() == ""
	return m
}

// AddURL adds an address that the settings do not give, such as the one in an OpenAPI document.
func (m *Masker) AddURL(address string) {
	m.change(func() bool {
		known := slices.Contains(m.secrets.urls, address)
		if !known {
			m.secrets.addURL(address)
		}
		return !known
	})
}

// AddKey adds a credential that the settings do not give, and that requests may carry in their URL.
func (m *Masker) AddKey(key string) {
	m.change(func() bool {
		known := slices.Contains(m.secrets.urlKeys, key)
		if !known {
			m.secrets.urlKeys = append(m.secrets.urlKeys, key)
		}
		return !known
	})
}

// SetToken gives the OAuth access token that is now in use.
func (m *Masker) SetToken(token string) {
	m.change(func() bool {
		m.tokens = [2]string{token, m.tokens[0]}
		return true
	})
}

func (m *Masker) change(edit func() (changed bool)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if edit() {
		m.current.Store(nil)
	}
}

func (m *Masker) masks() *masks {
	if current := m.current.Load(); current != nil {
		return current
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.secrets
	keys := slices.Concat(s.urlKeys, s.maybeID, s.keys, m.tokens[:])
	var made masks
	if m.subscriber {
		places := newAddresses(slices.Concat(s.urls, s.hosts), s.paths)
		made.places, places.everyLink = places, m.everyLink
		inResults, inFailures := resultReplacer(keys, nil), replacer(keys, s.values, s.files)
		made.result = func(text string) string { return inResults(places.replace(text)) }
		made.failure = func(text string) string { return inFailures(places.replace(text)) }
	} else {
		made.failure = replacer(keys, s.values, s.urls)
		if len(s.urlKeys)+len(s.maybeID) > 0 {
			made.result = resultReplacer(s.urlKeys, s.maybeID)
		}
	}
	m.current.Store(&made)
	return &made
}

// Error masks the text of an error or of a log. Mask a text before cutting it, or half a secret may stay.
func (m *Masker) Error(text string) string { return m.masks().failure(text) }

// Notice masks the params of a log or progress message, which are valid JSON.
func (m *Masker) Notice(params []byte) []byte { return maskStrings(params, m.masks().failure) }

// Result masks an MCP result, which is valid JSON.
func (m *Masker) Result(result []byte) []byte {
	masks := m.masks()
	if bytes.Contains(result, []byte(`"isError"`)) && string(jsonwalk.Get(result, "isError")) == "true" {
		return maskStrings(result, masks.failure)
	}
	if masks.result == nil {
		return result
	}
	return maskStrings(result, masks.result)
}

// Cause masks a cause for a subscriber, since it may quote the server or its document.
func (m *Masker) Cause(why *v1.Cause) *v1.Cause {
	if why == nil || !m.subscriber {
		return why
	}
	mask := m.masks().result
	why = proto.CloneOf(why)
	why.Message, why.MessageZh = mask(why.GetMessage()), mask(why.GetMessageZh())
	return why
}

// Tools masks definitions for a subscriber. A name must stay as it is, so a tool whose name holds a secret is left out.
func (m *Masker) Tools(tools []*v1.Tool) []*v1.Tool {
	if !m.subscriber {
		return tools
	}
	masks := m.masks()
	mask := masks.result
	masked := make([]*v1.Tool, 0, len(tools))
	for _, tool := range tools {
		if mask(tool.GetName()) != tool.GetName() || tool.GetResource() && masks.places.inName(tool.GetName()) {
			continue
		}
		tool = proto.CloneOf(tool)
		tool.Title, tool.Description = mask(tool.GetTitle()), mask(tool.GetDescription())
		for _, field := range []*string{&tool.InputSchema, &tool.OutputSchema, &tool.Annotations} {
			*field = string(maskStrings([]byte(*field), mask))
		}
		masked = append(masked, tool)
	}
	return masked
}

// protocolWords give a message or a schema its shape. A setting may be spelled the same, as in LOG_LEVEL=warning.
var protocolWords = []string{
	"content", "structuredContent", "isError", "mimeType", "resource", "resource_link", "annotations", "description",
	"progress", "progressToken", "message", "logger", "notice", "warning", "critical", "emergency",
	"properties", "required", "default", "string", "number", "integer", "boolean", "object",
}

// maskStrings masks each string of a JSON value as it reads, whatever its escapes. All else keeps its bytes.
func maskStrings(value []byte, mask func(string) string) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	copied := 0
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() != '"' {
			continue
		}
		text := token.String()
		if masked := mask(text); masked != text && !slices.Contains(protocolWords, text) {
			start += bytes.IndexByte(value[start:], '"')
			out, copied = rawjson.AppendString(append(out, value[copied:start]...), masked), int(decoder.InputOffset())
		}
	}
	if copied == 0 {
		return value
	}
	return append(out, value[copied:]...)
}
