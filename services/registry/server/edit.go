package server

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/openapi/document"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store/db"
)

// maxBaseWork reads some hundreds of declared servers. A document with more has its credentials asked for.
const maxBaseWork = 1 << 15

// A Change is a request to change a stored server, or to try a change.
type Change interface {
	GetServer() *v1.Server
	GetUpdateMask() *fieldmaskpb.FieldMask
	GetClear() []string
}

// editRow returns the settings that a change leaves in row, which has stored.
func editRow(row db.Server, stored *v1.Server, change Change) (Settings, error) {
	if row.ListingID != nil {
		return editSubscription(stored, change)
	}
	return edit(stored, change)
}

// edit is resource.Update, but refuses to keep a credential that would be sent somewhere new.
func edit(stored *v1.Server, change Change) (Settings, error) {
	kept, err := resource.Without(stored, change.GetClear())
	if err != nil {
		return Settings{}, err
	}
	given, err := resource.Merge(stored, change.GetServer(), change.GetUpdateMask())
	if err != nil {
		return Settings{}, err
	}
	if given.Kind = cmp.Or(given.GetKind(), stored.GetKind()); given.Kind != stored.GetKind() {
		dropLeftovers(given, kept)
	}
	if given.GetUrl() != "" || given.GetOpenapi().GetDocument() != "" { // either one replaces the other
		kept.Url, kept.Openapi = "", &v1.OpenApiSource{BaseUrl: kept.GetOpenapi().GetBaseUrl()}
	}
	next := proto.CloneOf(given)
	if err := resource.KeepSecrets(next, kept); err != nil {
		return Settings{}, err
	}
	settings, err := complete(next, stored)
	if err != nil {
		return Settings{}, err
	}
	return settings, checkKept(stored, given, next)
}

// dropLeftovers removes what a server's former kind needed, unless the update gives it anew.
func dropLeftovers(given, kept *v1.Server) {
	shown := resource.Redact(kept).ProtoReflect()
	for _, name := range serverkind.Of(given.GetKind()).Foreign() {
		field := serverField(name)
		if given.ProtoReflect().Get(field).Equal(shown.Get(field)) {
			given.ProtoReflect().Clear(field)
		}
		kept.ProtoReflect().Clear(field)
	}
}

// checkKept asks for a credential that next has kept from stored, if it would now go elsewhere.
// given is next with only the secrets that the update gave.
func checkKept(stored, given, next *v1.Server) error {
	kept := resource.Diff(&v1.Server{Headers: given.GetHeaders(), Auth: given.GetAuth()}, &v1.Server{Headers: next.GetHeaders(), Auth: next.GetAuth()})
	if len(kept) > 0 && moved(stored, next) {
		return resource.SecretNeeded(next, kept[0].GetField())
	}
	// With no token URL, the server itself says where a client's secret goes.
	was, now := tokenOrigin(stored), tokenOrigin(next)
	if was != now && (now != "" || was != resource.Origin(next.GetUrl())) && clientSecret(given) != clientSecret(next) {
		return resource.SecretNeeded(next, "auth."+methodName(next.GetAuth())+".client_secret")
	}
	return nil
}

func clientSecret(s *v1.Server) string {
	return s.GetAuth().GetClientCredentials().GetClientSecret() + s.GetAuth().GetAuthorizationCode().GetClientSecret()
}

// Destination returns a text that changes whenever a server's requests may go to another origin.
// Stored OAuth grants hold its fingerprint, so its form is fixed.
func Destination(s *v1.Server) string {
	parts := []string{resource.Origin(s.GetUrl()), resource.Origin(s.GetOpenapi().GetBaseUrl())}
	if s.GetOpenapi().GetBaseUrl() == "" {
		parts = append(parts, s.GetOpenapi().GetDocument()) // it names its own host
	}
	return strings.Join(parts, " ")
}

// moved reports whether requests, and so credentials, may go to an origin that got none before.
func moved(before, after *v1.Server) bool {
	if Destination(before) == Destination(after) {
		return false
	}
	return !StaysWithin(after, Origins(before))
}

// StaysWithin reports whether a server's credentials are known to go to none but the given origins.
func StaysWithin(s *v1.Server, origins []string) bool {
	return serverkind.Of(s.GetKind()).OverHTTP &&
		!slices.ContainsFunc(Origins(s), func(origin string) bool { return origin == "" || !slices.Contains(origins, origin) })
}

// Origins returns where a server's credentials are sent. An empty one stands for a place that is not known.
func Origins(s *v1.Server) (found []string) {
	if s.GetUrl() != "" {
		found = append(found, resource.Origin(s.GetUrl()))
	}
	if api := s.GetOpenapi(); api.GetBaseUrl() != "" {
		found = append(found, resource.Origin(api.GetBaseUrl()))
	} else if api.GetDocument() != "" {
		found = append(found, documentOrigin(api.GetDocument()))
	}
	return found
}

// reading keeps to one uploaded document at a time, since its tree can be a hundred times its text.
var reading sync.Mutex

// documentOrigin returns where a toolrunner sends credentials for an uploaded document: to the first
// base that its top level names. It is "" if there is none.
func documentOrigin(text string) string {
	reading.Lock()
	defer reading.Unlock()
	documents, err := document.Read([]byte(text), nil, nil) // no reference is followed
	if err != nil {
		return ""
	}
	work := 0
	bases := documents.Bases(func(more int) bool { work += more; return work <= maxBaseWork }, documents.Root())
	if len(bases) == 0 {
		return ""
	}
	return resource.Origin(bases[0].String())
}

// tokenOrigin is where an OAuth client's secret is sent, if the settings say.
func tokenOrigin(s *v1.Server) string {
	return resource.Origin(s.GetAuth().GetClientCredentials().GetTokenUrl() + s.GetAuth().GetAuthorizationCode().GetTokenUrl())
}
