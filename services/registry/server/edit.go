package server

import (
	"cmp"
	"maps"
	"net"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// A Change is a request to change a stored server, or to try a change.
type Change interface {
	GetServer() *v1.Server
	GetUpdateMask() *fieldmaskpb.FieldMask
	GetClear() []string
}

// Edit returns the settings that a masked update leaves. A write-only value that it leaves
// empty keeps the stored one, unless that would send a credential somewhere new.
func Edit(st *store.Store, row db.Server, change Change) (Settings, error) {
	stored, err := Stored(st, row)
	if err != nil {
		return Settings{}, err
	}
	if row.ListingID != nil {
		return editSubscription(stored, change)
	}
	return edit(stored, change)
}

func edit(stored *v1.Server, change Change) (Settings, error) {
	kept, err := resource.Without(stored, change.GetClear())
	if err != nil {
		return Settings{}, err
	}
	// Editing a redacted copy leaves only the secrets that the update gives.
	shown, next := withoutSecrets(stored), withoutSecrets(stored)
	if err := resource.ApplyMask(next, change.GetServer(), change.GetUpdateMask()); err != nil {
		return Settings{}, err
	}
	if next.Kind = cmp.Or(next.GetKind(), stored.GetKind()); next.Kind != stored.GetKind() {
		dropLeftovers(next, shown)
	}
	keepDestination(next, kept)
	for tool, shape := range next.GetToolDefaults().GetShapes() {
		keepValues(shape.GetPinned(), stored.GetToolDefaults().GetShapes()[tool].GetPinned(), strings.Clone)
	}
	if moved(stored, next) {
		dropCredentials(next, shown)
	} else {
		keepValues(next.GetHeaders(), stored.GetHeaders(), strings.ToLower)
		keepAuth(next.GetAuth(), stored.GetAuth())
	}
	return checkEdit(next, stored)
}

// withoutSecrets returns a copy of s without its write-only values.
func withoutSecrets(s *v1.Server) *v1.Server {
	s = proto.CloneOf(s)
	s.Url, s.Openapi = "", nil
	for name := range s.GetHeaders() {
		s.Headers[name] = ""
	}
	for _, secret := range authSecrets(s.GetAuth()) {
		*secret = ""
	}
	for _, shape := range s.GetToolDefaults().GetShapes() {
		for argument := range shape.GetPinned() {
			shape.Pinned[argument] = ""
		}
	}
	if s.GetStdio() != nil {
		s.Stdio = &v1.StdioSource{Env: s.Stdio.GetEnv()}
		for name := range s.Stdio.GetEnv() {
			s.Stdio.Env[name] = ""
		}
	}
	return s
}

// dropLeftovers removes what a server's former kind needed, unless the update gives it anew.
func dropLeftovers(next, shown *v1.Server) {
	if proto.Equal(next.GetStdio(), shown.GetStdio()) {
		next.Stdio = nil
	}
	if proto.Equal(next.GetHttpTools(), shown.GetHttpTools()) {
		next.HttpTools = nil
	}
	if !overHTTP(next.GetKind()) && proto.Equal(next.GetAuth(), shown.GetAuth()) {
		next.Auth = nil
	}
	if !overHTTP(next.GetKind()) && next.GetCaCertificate() == shown.GetCaCertificate() {
		next.CaCertificate = ""
	}
}

func keepDestination(next, stored *v1.Server) {
	next.Url = strings.TrimSpace(next.GetUrl())
	switch kind := next.GetKind(); {
	case kind == v1.ServerKind_SERVER_KIND_STDIO:
		given, was := next.GetStdio(), stored.GetStdio()
		next.Stdio = &v1.StdioSource{
			Command: cmp.Or(given.GetCommand(), was.GetCommand()), Args: given.GetArgs(),
			Cwd: cmp.Or(given.GetCwd(), was.GetCwd()), Env: given.GetEnv(),
		}
		if len(given.GetArgs()) == 0 {
			next.Stdio.Args = was.GetArgs()
		}
		keepValues(next.Stdio.Env, was.GetEnv(), strings.Clone)
	case kind == v1.ServerKind_SERVER_KIND_OPENAPI:
		given, was := next.GetOpenapi(), stored.GetOpenapi()
		next.Openapi = &v1.OpenApiSource{Document: given.GetDocument(), BaseUrl: cmp.Or(given.GetBaseUrl(), was.GetBaseUrl())}
		if next.GetUrl() == "" && given.GetDocument() == "" { // either one replaces the other
			next.Url, next.Openapi.Document = stored.GetUrl(), was.GetDocument()
		}
	case overHTTP(kind):
		next.Url = cmp.Or(next.GetUrl(), stored.GetUrl())
	}
}

// moved reports whether requests, and so credentials, may go to another origin than before.
func moved(before, after *v1.Server) bool { return Destination(before) != Destination(after) }

func origin(value string) string {
	parsed, err := parseURL(value)
	if err != nil {
		return ""
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	return parsed.Scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), port)
}

func dropCredentials(next, shown *v1.Server) {
	maps.DeleteFunc(next.Headers, func(_, value string) bool { return value == "" })
	if !proto.Equal(next.GetAuth(), shown.GetAuth()) {
		return
	}
	if code := next.GetAuth().GetAuthorizationCode(); code != nil {
		code.Reset() // still OAuth, with a client that is yet to be found
	} else {
		next.Auth = nil
	}
}

// keepValues fills next's empty values from stored. Names are the same when key says so.
func keepValues(next, stored map[string]string, key func(string) string) {
	byKey := make(map[string]string, len(stored))
	for name, value := range stored {
		byKey[key(name)] = value
	}
	for name, value := range next {
		next[name] = cmp.Or(value, byKey[key(name)])
	}
}

func keepAuth(next, stored *v1.ServerAuth) {
	if methodName(next) != methodName(stored) {
		return
	}
	if given := tokenOrigin(next); given != "" && given != tokenOrigin(stored) {
		return
	}
	was := authSecrets(stored)
	for i, secret := range authSecrets(next) {
		*secret = cmp.Or(*secret, *was[i])
	}
}
