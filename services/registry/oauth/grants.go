package oauth

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// renewEarly is how long before its expiry a token is replaced. Toolrunners ask again later than that.
const renewEarly = 30 * time.Second

var (
	nothingToDiscover = &cause.Kind{
		Code: "oauth_urls_needed",
		EN:   "This server has no URL to discover its sign-in provider from. Enter the provider's URLs by hand.",
		ZH:   "此服务没有可用于发现登录提供方的地址，请手动填写提供方的地址。",
	}
	providerChanged = &cause.Kind{
		Code: "oauth_provider_changed",
		EN:   "The server now names another sign-in provider, so the client's secret was not sent. Enter a client of the new provider.",
		ZH:   "该服务现在指向另一个登录提供方，因此未发送客户端密钥。请填写新提供方的客户端信息。",
	}
)

// Service implements both gRPC services.
type Service struct {
	v1.UnimplementedGrantServiceServer
	clusterv1.UnimplementedTokenServiceServer

	store      *store.Store
	publicURL  string
	transports map[bool]*http.Transport // by whether the server is trusted
}

// NewService returns the service of the Queqiao at publicURL, which has no trailing slash.
func NewService(st *store.Store, guard netguard.Guard, publicURL string) *Service {
	return &Service{store: st, publicURL: publicURL, transports: map[bool]*http.Transport{
		true: guard.Transport(true), false: guard.Transport(false),
	}}
}

// A grant is what is sealed for one server.
type grant struct {
	// Settings is the fingerprint of the settings that it was made for.
	Settings string `json:"settings"`
	// Under other settings it holds only if Auth, the fingerprint of their authentication, is the same,
	// and they lead to none but Origins. A grant from release 0.1 gets these two when it is first used.
	Auth    string   `json:"auth,omitempty"`
	Origins []string `json:"origins,omitempty"`

	Client       Client `json:"client"`
	AccessToken  string `json:"access_token,omitempty"`
	RefreshToken string `json:"refresh_token,omitempty"`
	// Both times are zero for a token that does not expire.
	RenewTime time.Time `json:"renew_time,omitzero"`
	Expiry    time.Time `json:"expiry,omitzero"`
}

func (g *grant) take(token *oauth2.Token) {
	g.AccessToken, g.RefreshToken = token.AccessToken, cmp.Or(token.RefreshToken, g.RefreshToken)
	if g.RenewTime, g.Expiry = token.Expiry, token.Expiry; !token.Expiry.IsZero() {
		g.RenewTime = token.Expiry.Add(-min(renewEarly, time.Until(token.Expiry)/2))
	}
}

// goodUntil reports whether the access token is not the refused one, and limit has not passed.
func (g *grant) goodUntil(limit time.Time, refused string) bool {
	return g.AccessToken != "" && g.AccessToken != refused && (limit.IsZero() || time.Now().Before(limit))
}

// A target is a server as OAuth sees it.
type target struct {
	db.ServerSource
	server *v1.Server
	// settings fingerprints where tokens are sent and how they are got.
	settings string
	// auth fingerprints only how they are got.
	auth string
	http *http.Client
}

// stamp returns g as a grant that is made for t's settings.
func (t *target) stamp(g grant) grant {
	g.Settings, g.Auth, g.Origins = t.settings, t.auth, server.Origins(t.server)
	return g
}

// accepts reports whether g holds under t's settings.
func (t *target) accepts(g grant) bool {
	return g.Settings == t.settings || g.Auth == t.auth && server.StaysWithin(t.server, g.Origins)
}

func (s *Service) loadTarget(ctx context.Context, serverID string) (*target, error) {
	row, err := s.store.ServerSource(ctx, serverID)
	if err != nil {
		return nil, fmt.Errorf("load a server: %w", err)
	}
	resolved, err := server.Resolve(s.store, row)
	if err != nil {
		return nil, err
	}
	auth, err := store.Encode(resolved.GetAuth())
	settings := s.store.Fingerprint(strings.Join([]string{server.Destination(resolved), string(auth)}, "\x00"))
	shared := s.transports[row.Trusted]
	transport := netguard.WithAuthority(shared, resolved.GetCaCertificate())
	if transport != shared {
		transport.DisableKeepAlives = true // nothing uses it after this RPC
	}
	return &target{ServerSource: row, server: resolved, settings: settings, auth: s.store.Fingerprint(string(auth)), http: NewHTTPClient(transport)}, err
}

// open returns the grant in row, and whether it holds under t's settings. If not, it returns an empty one.
func (s *Service) open(t *target, row db.Grant) (g grant, current bool, err error) {
	if err := s.store.Box.OpenJSON(row.ID, row.SealedGrant, &g); err != nil || !t.accepts(g) {
		return grant{}, false, err
	}
	return g, true, nil
}

func (t *target) discover(ctx context.Context) (*Provider, error) {
	address, err := url.Parse(cmp.Or(t.server.GetOpenapi().GetBaseUrl(), t.server.GetUrl()))
	if err != nil || address.Host == "" {
		return nil, nothingToDiscover.New()
	}
	return Discover(ctx, t.http, Server{URL: address, SpeaksMCP: serverkind.Of(t.server.GetKind()).RemoteMCP})
}
