// Package endpoint stores Xiaozhi endpoints and the states that gateways report, builds their routes,
// and serves EndpointService.
package endpoint

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/paste"
	"queqiao/pkg/variable"
	"queqiao/pkg/xiaozhi"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// Settings are the parts of an endpoint that its owner chooses, checked and with defaults filled in.
type Settings struct {
	endpoint *v1.Endpoint
	address  xiaozhi.Address // zero for an outlet-only endpoint
	vouched  []string        // a member's values that an admin gives again
}

// Check returns the settings in given, and ignores its output-only fields. Errors are causes.
func Check(given *v1.Endpoint) (Settings, error) {
	if given == nil {
		return Settings{}, resource.Missing(nil, "endpoint")
	}
	endpoint := resource.Clean(given)
	var address xiaozhi.Address
	if endpoint.GetUrl() != "" {
		var err error
		if address, err = xiaozhi.Parse(endpoint.GetUrl(), endpoint.GetProfile()); err != nil {
			return Settings{}, onURL(err)
		}
	}
	endpoint.Name, endpoint.Url = cmp.Or(endpoint.GetName(), defaultName(address)), address.URL
	endpoint.Enabled, endpoint.Groups = resource.Enabled(endpoint.Enabled), cleanGroups(endpoint.GetGroups())
	cleanValues(endpoint)
	return Settings{endpoint: endpoint, address: address}, cmp.Or(variable.CheckNames(endpoint), resource.Validate(endpoint))
}

// cleanGroups drops repeats, and the spaces around a name. It returns no nil.
func cleanGroups(given []string) []string {
	names, seen := []string{}, map[string]bool{}
	for _, name := range given {
		if name = paste.Line(name); !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

func onURL(err error) error {
	if known, ok := errors.AsType[*cause.Error](err); ok {
		return known.On("url")
	}
	return err
}

func defaultName(address xiaozhi.Address) string {
	name := address.Host
	if address.AgentID != "" {
		name = "agent-" + address.AgentID
	}
	return fmt.Sprintf("%.*s", resource.MaxNameRunes, name)
}

// equal reports whether storing s would leave what Stored returned as it is.
func (s Settings) equal(stored *v1.Endpoint) bool {
	if len(stored.GetMemberValues()) > 0 {
		stored = resource.Clean(stored)
	}
	return len(s.vouched) == 0 && proto.Equal(stored, s.endpoint)
}

// Name is the given name, or one made from the URL.
func (s Settings) Name() string { return s.endpoint.GetName() }

// Groups are the names of its groups.
func (s Settings) Groups() []string { return s.endpoint.GetGroups() }

// InGroups returns s with other groups.
func (s Settings) InGroups(names ...string) Settings {
	s.endpoint = proto.CloneOf(s.endpoint)
	s.endpoint.Groups = cleanGroups(names)
	return s
}

// URL is the repaired URL, a secret.
func (s Settings) URL() string { return s.endpoint.GetUrl() }

// Agent is equal for endpoints that lead to the same agent, and empty for an outlet-only one. It may be secret.
func (s Settings) Agent() string {
	if s.URL() == "" {
		return ""
	}
	return s.address.DuplicateKey()
}

// PeerKey is Agent in a form that can be stored.
func (s Settings) PeerKey(st *store.Store) string {
	if s.URL() == "" {
		return ""
	}
	return st.Fingerprint(s.Agent())
}

// Stored returns the settings in a row, URL included.
func Stored(st *store.Store, row db.Endpoint) (*v1.Endpoint, error) {
	url, err := st.Box.Open(row.ID, row.SealedURL)
	if err != nil {
		return nil, err
	}
	stored, err := resource.Join[v1.Endpoint](st.Box, row.ID, row.ShownSettings, row.SealedSettings)
	if err != nil {
		return nil, err
	}
	stored.Url, stored.Enabled, stored.Groups = string(url), &row.Enabled, row.Groups
	return stored, nil
}
