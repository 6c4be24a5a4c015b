package server

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store/db"
	"queqiao/services/toolrunner/openapi"
)

var secretNeeded = &cause.Kind{
	Code: "secret_needed_again", Status: codes.InvalidArgument,
	EN: "This change would send the stored %q to another host or port. Enter it again, or remove it.",
	ZH: "此修改会把已保存的“%s”发往另一个主机或端口。请重新填写，或将其移除。",
}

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
	credentials := func(s *v1.Server) *v1.Server { return &v1.Server{Headers: s.GetHeaders(), Auth: s.GetAuth()} }
	kept := resource.Diff(credentials(given), credentials(next))
	if len(kept) > 0 && moved(stored, next) {
		return resource.Fault(secretNeeded, next, kept[0].GetField())
	}
	for _, secret := range kept {
		if strings.HasSuffix(secret.GetField(), ".client_secret") && tokenOrigin(stored) != tokenOrigin(next) {
			// With no token URL, the server itself says where the secret goes.
			if tokenOrigin(next) != "" || tokenOrigin(stored) != origin(next.GetUrl()) {
				return resource.Fault(secretNeeded, next, secret.GetField())
			}
		}
	}
	return nil
}

// Destination returns a text that changes whenever a server's requests may go to another origin.
// Stored OAuth grants hold its fingerprint, so its form is fixed.
func Destination(s *v1.Server) string {
	parts := []string{origin(s.GetUrl()), origin(s.GetOpenapi().GetBaseUrl())}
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
	if !serverkind.Of(after.GetKind()).OverHTTP {
		return true
	}
	was := origins(before)
	return slices.ContainsFunc(origins(after), func(origin string) bool { return origin == "" || !slices.Contains(was, origin) })
}

// origins returns where a server's credentials are sent. An empty one stands for a place that is not known.
func origins(s *v1.Server) (found []string) {
	if s.GetUrl() != "" {
		found = append(found, origin(s.GetUrl()))
	}
	if api := s.GetOpenapi(); api.GetBaseUrl() != "" {
		found = append(found, origin(api.GetBaseUrl()))
	} else if api.GetDocument() != "" {
		found = append(found, origin(openapi.UploadedBase(api.GetDocument())))
	}
	return found
}

// tokenOrigin is where an OAuth client's secret is sent, if the settings say.
func tokenOrigin(s *v1.Server) string {
	return origin(s.GetAuth().GetClientCredentials().GetTokenUrl() + s.GetAuth().GetAuthorizationCode().GetTokenUrl())
}

func origin(address string) string {
	parsed := resource.ParseHTTPURL(address)
	if parsed == nil {
		return ""
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	return parsed.Scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), port)
}
