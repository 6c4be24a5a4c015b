package openapi

import (
	"cmp"
	"net/url"
	"slices"

	"queqiao/pkg/openapi/document"
	"queqiao/services/toolrunner/source"
)

var (
	noBase = fault("no_base_url",
		"The document does not say where the API is. Set the server's base URL.", "文档没有说明接口的地址，请填写该服务的基础地址。")
	foreignBase = fault("foreign_base_url",
		"The document puts the API on another host or port, which is not sent your credentials on its word alone. Set the server's base URL to confirm it.",
		"文档把接口指向了另一个主机或端口，鹊桥不会仅凭文档就把你的凭据发给它。请填写该服务的基础地址以示确认。")
)

// baseOf returns where an operation is sent, or nil. Nodes run from the operation out to the root.
func (r *reader) baseOf(nodes ...*document.Node) *url.URL {
	if override := r.server.GetOpenapi().GetBaseUrl(); override != "" {
		base, _ := url.Parse(override) // the registry has checked it
		return base
	}
	bases := r.Bases(func(work int) bool { return r.spend(keywordWork * work) }, nodes...)
	// Of production, staging and so on, the document that was given describes the one that served it.
	if own := slices.IndexFunc(bases, func(base *url.URL) bool { return r.address != nil && source.SameOrigin(r.address, base) }); own >= 0 {
		return bases[own]
	}
	return cmp.Or(bases...)
}

// authorize returns the client for calls to base. An uploaded document is its owner's word on where
// credentials go. A fetched one could be changed by whoever hosts it, and so is not.
func (r *reader) authorize(client *source.Client, base *url.URL) (*source.Client, error) {
	if r.address == nil {
		return client.WithOrigin(base), nil
	}
	configured, _ := url.Parse(r.server.GetUrl()) // it has just been fetched
	hasCredentials := r.server.GetAuth().GetMethod() != nil || len(r.server.GetHeaders()) > 0 || r.server.GetForwardIdentity()
	if hasCredentials && r.server.GetOpenapi().GetBaseUrl() == "" && !source.SameOrigin(configured, base) {
		return nil, foreignBase.New()
	}
	return client, nil
}
