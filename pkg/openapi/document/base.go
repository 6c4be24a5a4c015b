package document

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"queqiao/pkg/httprequest"
)

const (
	// maxAddressRunes is several times any real base URL.
	maxAddressRunes = 500
	// serverWork is what reading one declared server costs, beside its length.
	serverWork = 16
)

// Bases returns the HTTP addresses at which the document puts an operation. Nodes run from the operation
// out to the root. spend is told of the work, and ends the reading by returning false.
func (s *Set) Bases(spend func(work int) bool, nodes ...*Node) (bases []*url.URL) {
	for _, declared := range s.declaredBases(spend, nodes) {
		if base := s.locate(declared); base != nil {
			bases = append(bases, base)
		}
	}
	return bases
}

func (s *Set) declaredBases(spend func(int) bool, nodes []*Node) []string {
	for _, node := range nodes {
		var declared []string
		for _, server := range node.Get("servers").Elements() {
			address, _ := httprequest.Fill(Clip(cmp.Or(server.Get("url"), server).Text(), maxAddressRunes), func(name string) (string, error) {
				return Clip(server.Get("variables").Get(name).Get("default").Text(), maxAddressRunes), nil
			})
			if !spend(len(address) + serverWork) {
				return nil
			}
			declared = append(declared, cmp.Or(address, "/"))
		}
		if len(declared) > 0 {
			return declared
		}
	}
	// What follows is Swagger 2's way, and gives "/" for a document that says nothing.
	root := s.Root()
	host, path := Clip(root.Get("host").Text(), maxAddressRunes), "/"+strings.TrimLeft(Clip(root.Get("basePath").Text(), maxAddressRunes), "/")
	if host == "" || strings.Contains(host, "://") {
		return []string{host + path}
	}
	schemes := root.Get("schemes").Elements()
	spend(len(schemes) / serverWork)
	switch secure := slices.ContainsFunc(schemes, func(scheme *Node) bool { return scheme.Text() == "https" }); {
	case s.main.url != nil && (len(schemes) == 0 || strings.EqualFold(s.main.url.Host, host)):
		return []string{s.main.url.Scheme + "://" + host + path}
	case secure || len(schemes) == 0:
		return []string{"https://" + host + path}
	}
	return []string{"http://" + host + path}
}

// locate resolves a declared base, and mends the two ways in which a server commonly mistakes its own.
func (s *Set) locate(declared string) *url.URL {
	base, err := url.Parse(strings.TrimSpace(declared))
	if err != nil {
		return nil
	}
	if own := s.main.url; own != nil {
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

// Clip trims a text of the document, and cuts it after so many characters. It cuts no link or key in two,
// since half of one could not be masked.
func Clip(text string, runes int) string {
	for offset := range text {
		if runes--; runes < 0 {
			kept := text[:offset]
			if inWord(rune(text[offset])) {
				kept = cmp.Or(strings.TrimRightFunc(kept, inWord), kept)
			}
			return strings.TrimSpace(kept) + "…"
		}
	}
	return strings.TrimSpace(text)
}

func inWord(r rune) bool { return r > ' ' && r <= '~' }
