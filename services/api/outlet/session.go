package outlet

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// maxLevels bounds the sessions whose log level a replica remembers, at about 200 bytes each.
	maxLevels = 100_000
	kindLevel = "level"
)

// An owner is a key at an endpoint.
type owner struct{ token, endpointID string }

// A request is one HTTP request of a client whose key is good.
type request struct {
	*view
	owner
	// session is empty on 2026-07-28, and for a client that does not send it back.
	session string
	// id and params are empty for a batch.
	id     []byte
	params schema.Object
	stream *stream
	// open ends when the client hangs up.
	open context.Context
}

// name returns a name for something of o's, which no other key or endpoint can make.
func (o owner) name(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range append(parts, o.token, o.endpointID) {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	digest := sha256.Sum256(text)
	return hex.EncodeToString(digest[:16])
}

// newSession returns a session id that holds the client's capabilities, so that no
// replica need remember them. It grants nothing: a client that alters it only changes what it is asked.
func newSession(capabilities []byte) string {
	return fmt.Sprint(rand.Text(), ".", uint8(mcpconn.ReadCapabilities(capabilities)))
}

// isStateless reports whether a request with this _meta is on revision 2026-07-28 or later.
func isStateless(meta []byte) bool { return jsonwalk.Get(meta, mcp.MetaKeyProtocolVersion) != nil }

// features returns what the client takes during a call with this _meta, and false if that is nothing.
func (h *Handler) features(r *request, meta []byte) (mcpconn.ClientFeatures, bool) {
	features := mcpconn.ClientFeatures{Progress: progressToken(meta) != nil}
	if isStateless(meta) {
		features.Capabilities = mcpconn.ReadCapabilities(jsonwalk.Get(meta, mcp.MetaKeyClientCapabilities))
		features.Logs = mcpconn.ReadLevel(jsonwalk.Get(meta, mcp.MetaKeyLogLevel))
	} else if _, declared, ok := strings.Cut(r.session, "."); ok {
		bits, _ := strconv.ParseUint(declared, 10, 8) // then it declares none
		features.Capabilities = mcpconn.Capabilities(bits)
		if h.levels.Len() > 0 { // most clients set none, and a name costs a digest
			features.Logs, _ = h.levels.Get(r.name(kindLevel, r.session))
		}
	}
	if features == (mcpconn.ClientFeatures{}) {
		return features, false
	}
	features.Client = r.client()
	return features, true
}

func (r *request) client() string { return r.name("client", r.session) }

// endSession has the runners close the client's own sessions to servers. Its id stays good, and would open new ones.
func (h *Handler) endSession(r *request) {
	for pool, serverIDs := range r.servers {
		h.bus.Leave(pool, r.client(), serverIDs)
	}
}

func progressToken(meta []byte) []byte {
	const maxBytes = 256 // it is repeated in each notification
	if token := jsonwalk.Get(meta, "progressToken"); len(token) > 0 && len(token) <= maxBytes && strings.IndexByte(`"-0123456789`, token[0]) >= 0 {
		return token
	}
	return nil
}

// setLevel tells every replica, since the session's next call may reach any.
func (h *Handler) setLevel(r *request, level mcpconn.Level) {
	msg := newMessage(allReplicas, r.name(kindLevel, r.session), []byte{byte(level)})
	msg.Header.Set(headerKind, kindLevel)
	h.learnLevel(msg)
	h.router.send(msg)
}

func (h *Handler) learnLevel(msg *nats.Msg) {
	if len(msg.Data) == 1 {
		h.levels.Add(msg.Header.Get(headerName), mcpconn.Level(msg.Data[0]))
	}
}

// cancelName is empty without a session: clients that share a key number their requests alike.
func (r *request) cancelName(requestID []byte) string {
	if r.session == "" || requestID == nil {
		return ""
	}
	return r.name("cancel", r.session, string(requestID))
}
