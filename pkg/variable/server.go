package variable

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A place is a setting of a server that may hold forms.
type place struct {
	path   string
	encode Encoder
	// credential is set if the setting cannot change what the server runs or connects to.
	credential bool
}

// rewrite gives visit each such setting that holds "${", and stores what it returns if that differs.
func rewrite(s *v1.Server, visit func(at place, text string) string) {
	one := func(at place, text *string) {
		if strings.Contains(*text, "${") {
			if next := visit(at, *text); next != *text {
				*text = next
			}
		}
	}
	each := func(path string, encode Encoder, texts map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(texts)) {
			text := texts[key]
			if one(place{path: path + key, encode: encode}, &text); text != texts[key] {
				texts[key] = text
			}
		}
	}
	if s == nil {
		return
	}
	one(place{path: "url", encode: inURL}, &s.Url)
	if api := s.GetOpenapi(); api != nil {
		one(place{path: "openapi.base_url", encode: inURL}, &api.BaseUrl)
	}
	each("headers.", inHeader, s.GetHeaders())
	switch method := s.GetAuth().GetMethod().(type) {
	case *v1.ServerAuth_Bearer:
		one(place{"auth.bearer.token", inHeader, true}, &method.Bearer.Token)
	case *v1.ServerAuth_ApiKey:
		one(place{"auth.api_key.key", inHeader, true}, &method.ApiKey.Key)
	case *v1.ServerAuth_Basic:
		one(place{"auth.basic.username", inUserName, true}, &method.Basic.Username)
		one(place{"auth.basic.password", asIs, true}, &method.Basic.Password)
	}
	if stdio := s.GetStdio(); stdio != nil {
		for i := range stdio.Args {
			one(place{path: "stdio.args", encode: inCommand}, &stdio.Args[i])
		}
		each("stdio.env.", inCommand, stdio.GetEnv())
		one(place{path: "stdio.cwd", encode: inCommand}, &stdio.Cwd)
	}
}

// ServerNeeds returns the sorted names of the values that a server's settings use, pins apart.
// A server that has any needs a session for each endpoint.
func ServerNeeds(s *v1.Server) []string { return needs(s, true) }

// Steering returns those of ServerNeeds that can change what a server runs or asks for: all but those
// in its credentials. A trusted server takes none of them from a member who is no admin.
func Steering(s *v1.Server) []string { return needs(s, false) }

func needs(s *v1.Server, inCredentials bool) (names []string) {
	rewrite(s, func(at place, text string) string {
		if inCredentials || !at.credential {
			names = append(names, NeedsOf(text)...)
		}
		return text
	})
	return sorted(names)
}

// Credentials returns those of ServerNeeds that prove who calls: secrets, and whatever fills a token or password.
func Credentials(s *v1.Server) (names []string) {
	rewrite(s, func(at place, text string) string {
		for _, name := range NeedsOf(text) {
			if at.credential || strings.EqualFold(at.path, "headers.Authorization") || strings.HasPrefix(name, Secrets) {
				names = append(names, name)
			}
		}
		return text
	})
	return sorted(names)
}

// Stored reports whether a value comes from the registry. A toolrunner knows the others itself.
func Stored(name string) bool { return name != ID && name != Dir }

// Needs are the stored values that a server's settings use.
type Needs struct {
	Names []string
	// fromAdmins are those that a member who is no admin may not choose.
	fromAdmins []string
}

// StoredNeeds returns a server's Needs. trusted tells whether it may run commands and reach private addresses.
func StoredNeeds(s *v1.Server, trusted bool) Needs {
	needs := Needs{Names: slices.DeleteFunc(ServerNeeds(s), func(name string) bool { return !Stored(name) })}
	if trusted {
		needs.fromAdmins = Steering(s)
	}
	return needs
}

// ValuesOf returns those of an endpoint's values that the server needs and may have, by name.
func (n Needs) ValuesOf(endpoint *v1.Endpoint) map[string]string {
	values := Of(endpoint)
	maps.DeleteFunc(values, func(name, _ string) bool {
		return !slices.Contains(n.Names, name) || slices.Contains(n.fromAdmins, name) && slices.Contains(endpoint.GetMemberValues(), name)
	})
	return values
}

// Of returns all of an endpoint's values, its secrets among them, by name.
func Of(endpoint *v1.Endpoint) map[string]string {
	values := map[string]string{ID: endpoint.GetId(), Name: endpoint.GetName(), AgentID: endpoint.GetPeer().GetAgentId()}
	for name, value := range endpoint.GetVars() {
		values[Vars+name] = value
	}
	for name, value := range endpoint.GetSecrets() {
		values[Secrets+name] = value
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	return values
}

// FillServer returns a copy of s with the forms in its settings filled. Settings that need no value
// must be filled too before they are used, since they may hold the escape $${. The error is a cause.
func FillServer(s *v1.Server, values map[string]string) (filled *v1.Server, err error) {
	filled = proto.CloneOf(s)
	rewrite(filled, func(at place, text string) string {
		var parsed Text
		var result []byte
		if err == nil {
			parsed, err = Parse(text)
		}
		if err == nil {
			result, err = parsed.Append(nil, func(name string) string { return values[name] }, at.encode)
		}
		return string(result)
	})
	if err != nil {
		return nil, err
	}
	return filled, nil
}

// EscapeServer changes s so that its settings are plain text, whatever they hold. It leaves pins alone.
func EscapeServer(s *v1.Server) {
	rewrite(s, func(_ place, text string) string { return Escape(text) })
}
