// Package httpcall holds what the sources that wrap plain HTTP APIs share: sending a request,
// and turning the reply into a result that a model can use.
package httpcall

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"queqiao/pkg/httprequest"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonpick"
	"queqiao/pkg/text"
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

	text bool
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
	contentType := resp.Header.Get("Content-Type")
	reply := Reply{Status: resp.StatusCode, MediaType: httprequest.MediaType(contentType), Body: body}
	if reply.text = isText(reply.MediaType, body); reply.text {
		reply.Body = text.Decode(body, contentType)
	}
	if reply.JSON = rawjson.Valid(reply.Body); reply.JSON {
		reply.Body = bytes.TrimSpace(reply.Body)
	}
	return reply, nil
}

// isText pays no heed to a charset, which frameworks add to every content type, pictures included.
func isText(mediaType string, body []byte) bool {
	switch kind, _, _ := strings.Cut(mediaType, "/"); {
	case kind == "image" || kind == "audio":
		return false
	case kind == "text" || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml"):
		return true
	}
	return !slices.ContainsFunc(body, func(b byte) bool { return b < '\t' }) // bytes that no text has
}

// OK reports a 2xx status.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// Result returns a successful reply as an MCP result: a page or a feed as its readable text, and any other whole.
func (r Reply) Result() []byte {
	if r.text && !r.JSON {
		if text, read := r.readable(); read {
			return source.TextResult(string(result.NoCommand([]byte(text))), false)
		}
	}
	return r.Whole()
}

// Whole is Result, but leaves the markup of pages and feeds.
func (r Reply) Whole() []byte {
	kind, _, _ := strings.Cut(r.MediaType, "/")
	switch {
	case r.JSON:
		return ValueResult(r.Body)
	case len(bytes.TrimSpace(r.Body)) == 0:
		return ValueResult([]byte(`""`))
	case kind == "image" || kind == "audio":
		return fmt.Appendf(nil, `{"content":[{"type":%q,"mimeType":%q,"data":"%s"}]}`, kind, r.MediaType, base64.StdEncoding.EncodeToString(r.Body))
	case !r.text:
		return source.TextResult(fmt.Sprintf("The API answered with %d bytes that are not text (%s).", len(r.Body), r.MediaType), false)
	}
	return source.TextResult(string(r.Body), false)
}

// ValueResult returns a JSON value as an MCP result.
func ValueResult(value []byte) []byte {
	said := httprequest.Text(value)
	if said == "" || string(value) == "null" {
		said = "The request succeeded, and the reply is empty."
	}
	return source.TextResult(said, false)
}

// Pick returns the value at a path, [] if it takes no item of a list, or else nil. It returns nil for a nil path, and for a reply that is not JSON.
func (r Reply) Pick(path *jsonpick.Path) ([]byte, error) {
	if !r.JSON || path == nil {
		return nil, nil
	}
	walker := jsonpick.NewWalker()
	if picked, err := walker.Pick(r.Body, path); picked != nil || err != nil {
		return picked, err
	}
	if empty, err := walker.FindsNoItem(r.Body, path); !empty || err != nil {
		return nil, err
	}
	return []byte("[]"), nil
}
