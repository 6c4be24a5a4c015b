package xiaozhi

import (
	"encoding/base64"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	// maxAgentIDBytes is well above a UUID, the longest id that a peer uses.
	maxAgentIDBytes = 128
	// maxExpiry is the last second of the year 9999, where protobuf's timestamps end.
	maxExpiry = 253402300799
)

// claims are what a JWT says of itself. Its signature is the peer's to check.
type claims struct {
	agentID string
	expiry  time.Time
	// cloudShaped is true for the cloud's set of claims. Its imitators use a string as agent id.
	cloudShaped bool
}

// readClaims returns zero claims for anything but a JWT.
func readClaims(token string) claims {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return claims{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil {
		return claims{}
	}
	var found claims
	agent, expiry := jsontext.Value(jsonwalk.Get(payload, "agentId")), jsonwalk.Int(payload, "exp")
	if id := jsonwalk.Plain(agent); jsonwalk.Depth(agent) == 0 && utf8.Valid(agent) && len(id) <= maxAgentIDBytes && isText(id) {
		found.agentID = id
	}
	if expiry > 0 && expiry <= maxExpiry {
		found.expiry = time.Unix(expiry, 0).UTC()
	}
	found.cloudShaped = agent.Kind() == '0' && jsonwalk.Get(payload, "endpointId") != nil
	return found
}

// isText reports whether s can be stored and shown as it is.
func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl) }
