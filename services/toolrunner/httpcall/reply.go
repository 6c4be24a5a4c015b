package httpcall

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/toolrunner/source"
)

// A Reply is an API's answer.
type Reply struct {
	Status    int
	MediaType string
	// Body is UTF-8 if it is text.
	Body []byte
	// JSON tells that Body is valid JSON, whatever its media type claims.
	JSON bool
}

// Send sends req once.
// A 401 is an error, since the server's owner must act on it; any other status is a reply.
func Send(client *source.Client, req *http.Request) (Reply, error) {
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	resp, err := client.Do(req)
	if err != nil {
		return Reply{}, err
	}
	if resp.StatusCode == http.StatusUnauthorized {
		resp.Body.Close()
		return Reply{}, client.Refusal(resp)
	}
	body, err := source.ReadBody(resp, mcpconn.MaxMessageBytes)
	if err != nil {
		return Reply{}, err
	}
	mediaType, parameters, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	// Servers often claim Latin-1 for UTF-8, so the label counts only where the bytes rule that out.
	if charset, err := htmlindex.Get(parameters["charset"]); err == nil && !utf8.Valid(body) {
		if decoded, err := charset.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	reply := Reply{Status: resp.StatusCode, MediaType: mediaType, Body: bytes.TrimPrefix(body, []byte("\ufeff"))}
	if reply.JSON = rawjson.Valid(reply.Body); reply.JSON {
		reply.Body = bytes.TrimSpace(reply.Body)
	}
	return reply, nil
}

// OK reports a 2xx status.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// Result returns the whole of a successful reply as an MCP result.
func (r Reply) Result() []byte {
	kind, _, _ := strings.Cut(r.MediaType, "/")
	switch {
	case r.JSON:
		return ValueResult(r.Body)
	case len(bytes.TrimSpace(r.Body)) == 0:
		return ValueResult([]byte(`""`))
	case kind == "image" || kind == "audio":
		return fmt.Appendf(nil, `{"content":[{"type":%q,"mimeType":%q,"data":"%s"}]}`, kind, r.MediaType, base64.StdEncoding.EncodeToString(r.Body))
	case kind != "text" && (!utf8.Valid(r.Body) || bytes.IndexByte(r.Body, 0) >= 0):
		return source.TextResult(fmt.Sprintf("The API answered with %d bytes that are not text (%s).", len(r.Body), r.MediaType), false)
	}
	return source.TextResult(strings.ToValidUTF8(string(r.Body), "\uFFFD"), false)
}

// ValueResult returns a JSON value as an MCP result.
func ValueResult(value []byte) []byte {
	text := Text(value)
	if text == "" || string(value) == "null" {
		text = "The request succeeded, and the reply is empty."
	}
	return source.TextResult(text, false)
}

// dotted rewrites the brackets of JSONPath.
var dotted = strings.NewReplacer("[", ".", "]", "")

// Pick returns the value at a path such as "data.items.0" or "$.data.items[0]", or nil.
func (r Reply) Pick(path string) []byte {
	if !r.JSON {
		return nil
	}
	value, path := r.Body, strings.TrimPrefix(dotted.Replace(path), "$.")
	for step := range strings.SplitSeq(strings.TrimPrefix(path, "."), ".") {
		next, index := jsonwalk.Get(value, step), 0
		for element := range jsonwalk.Elements(value) {
			if fmt.Sprint(index) == step {
				next = element
				break
			}
			index++
		}
		if value = next; value == nil {
			return nil
		}
	}
	return value
}
