package openapi

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"queqiao/pkg/httprequest"
	"queqiao/services/toolrunner/openapi/document"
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
	var bases []*url.URL
	for _, declared := range r.declaredBases(nodes) {
		if base := r.locate(declared); base != nil {
			bases = append(bases, base)
		}
	}
	// Of production, staging and so on, the document that was given describes the one that served it.
	if own := slices.IndexFunc(bases, func(base *url.URL) bool { return r.address != nil && source.SameOrigin(r.address, base) }); own >= 0 {
		return bases[own]
	}
	return cmp.Or(bases...)
}

func (r *reader) declaredBases(nodes []*document.Node) []string {
	for _, node := range nodes {
		var declared []string
		for _, server := range node.Get("servers").Elements() {
			address, _ := httprequest.Fill(clip(cmp.Or(server.Get("url"), server).Text(), maxNameRunes), func(name string) (string, error) {
				return clip(server.Get("variables").Get(name).Get("default").Text(), maxNameRunes), nil
			})
			if !r.spend(keywordWork * (len(address) + keywordWork)) {
				return nil
			}
			declared = append(declared, cmp.Or(address, "/"))
		}
		if len(declared) > 0 {
			return declared
		}
	}
	// What follows is Swagger 2's way, and gives "/" for a document that says nothing.
	root := r.Root()
	host, path := clip(root.Get("host").Text(), maxNameRunes), "/"+strings.TrimLeft(clip(root.Get("basePath").Text(), maxNameRunes), "/")
	if host == "" || strings.Contains(host, "://") {
		return []string{host + path}
	}
	schemes := root.Get("schemes").Elements()
	r.spend(len(schemes))
	switch secure := slices.ContainsFunc(schemes, func(scheme *document.Node) bool { return scheme.Text() == "https" }); {
	case r.address != nil && (len(schemes) == 0 || strings.EqualFold(r.address.Host, host)):
		return []string{r.address.Scheme + "://" + host + path}
	case secure || len(schemes) == 0:
		return []string{"https://" + host + path}
	}
	return []string{"http://" + host + path}
}

// locate resolves a declared base, and mends the two ways in which a server commonly mistakes its own.
func (r *reader) locate(declared string) *url.URL {
	base, err := url.Parse(strings.TrimSpace(declared))
	if err != nil {
		return nil
	}
	if own := r.address; own != nil {
		base = own.ResolveReference(base)
		behindTLSProxy := own.Scheme == "https" && strings.EqualFold(own.Host, base.Host)
		if behindTLSProxy || isOwnMachine(base) && (!isOwnMachine(own) || base.Port() == own.Port()) {
			base.Scheme, base.User, base.Host = own.Scheme, own.User, own.Host
		}
	}
	if base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil
	}
	return base
}

func isOwnMachine(address *url.URL) bool {
	ip := net.ParseIP(address.Hostname())
	return address.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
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
