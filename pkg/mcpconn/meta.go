package mcpconn

import (
	"bytes"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// statelessMeta is the members of _meta that stand in for a session, up to the value of the last.
const statelessMeta = `"` + mcp.MetaKeyProtocolVersion + `":"` + StatelessVersion + `",` +
	`"` + mcp.MetaKeyClientInfo + `":` + clientInfo + `,"` + mcp.MetaKeyClientCapabilities + `":`

// reservedPrefix starts the keys of _meta that describe one connection, and must not be passed on.
const reservedPrefix = "io.modelcontextprotocol"

// Params returns the JSON object params as this server's revision wants it.
// Only a stateless server learns of the features this way.
func (g Greeting) Params(params []byte, features ClientFeatures) []byte {
	own := ""
	switch {
	case g.Stateless() && features == ClientFeatures{}:
		own = statelessMeta + "{}"
	case g.Stateless():
		if own = statelessMeta + features.Capabilities.declaration(); features.Logs != 0 {
			own += `,"` + mcp.MetaKeyLogLevel + `":"` + levelNames[features.Logs] + `"`
		}
	case !mayHaveMeta(params) || !bytes.Contains(params, []byte(reservedPrefix)):
		return params
	}
	return EditMeta(params, own, func(key string) bool { return strings.HasPrefix(key, reservedPrefix) })
}

// EditMeta returns the JSON object params with members, which is JSON text without braces,
// in its _meta, and without the keys there that drop names.
func EditMeta(params []byte, members string, drop func(key string) bool) []byte {
	out := append(make([]byte, 0, len(params)+len(members)+16), `{"_meta":{`...)
	out = append(out, members...)
	if !mayHaveMeta(params) {
		rest := bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(params), []byte("{")))
		if out = append(out, '}'); len(rest) > 1 {
			out = append(out, ',')
		}
		return append(out, rest...)
	}
	var others []byte
	for key, value := range jsonwalk.Members(params) {
		if string(key) != "_meta" {
			others = appendMember(append(others, ','), key, value)
			continue
		}
		for key, value := range jsonwalk.Members(value) {
			if !drop(string(key)) {
				if out[len(out)-1] != '{' {
					out = append(out, ',')
				}
				out = appendMember(out, key, value)
			}
		}
	}
	return append(append(append(out, '}'), others...), '}')
}

// mayHaveMeta leaves out the opening quote: a search is fast when its first byte is rare.
func mayHaveMeta(params []byte) bool { return bytes.Contains(params, []byte(`_meta"`)) }

func appendMember(dst, key, value []byte) []byte {
	return append(append(rawjson.AppendString(dst, key), ':'), value...)
}
