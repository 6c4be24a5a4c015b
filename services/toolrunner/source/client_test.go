package source

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newClient(server *v1.Server, tokens clusterv1.TokenServiceClient) *Client {
	spec := &clusterv1.Spec{Server: server, UserId: "u1", UserEmail: "u1@example.com"}
	return NewClient(spec, NewTransport(netguard.Guard{}, true), tokens)
}

// fetch returns the status and body as one text.
func fetch(ctx context.Context, c *Client, method, target, body string) (string, error) {
	req, _ := http.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	resp, err := c.Do(req)
	if err != nil {
		return "", err
	}
	data, err := ReadBody(resp, 1<<10)
	return fmt.Sprint(resp.StatusCode, " ", string(data)), err
}

func bearer(token string) *v1.ServerAuth {
	return &v1.ServerAuth{Method: &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: token}}}
}

func TestStaticCredentials(t *testing.T) {
	t.Parallel()
	base := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get(r.URL.Path[1:])) })
	key := func(k *v1.ApiKeyAuth) *v1.Server {
		return &v1.Server{Auth: &v1.ServerAuth{Method: &v1.ServerAuth_ApiKey{ApiKey: k}}}
	}
	basic := &v1.ServerAuth{Method: &v1.ServerAuth_Basic{Basic: &v1.BasicAuth{Username: "a", Password: "b"}}}
	for _, test := range []struct {
		server       *v1.Server
		header, want string
	}{
		{&v1.Server{Auth: bearer("t"), Headers: map[string]string{"authorization": "old"}}, "Authorization", "Bearer t"},
		{&v1.Server{Auth: basic}, "Authorization", "Basic YTpi"},
		{key(&v1.ApiKeyAuth{Key: "k"}), "X-Api-Key", "k"},
		{key(&v1.ApiKeyAuth{Key: "k", Header: "Own", Prefix: "Token"}), "Own", "Token k"},
		{&v1.Server{Headers: map[string]string{"x-extra": "e"}}, "X-Extra", "e"},
		{&v1.Server{}, "X-User-Email", ""},
		{&v1.Server{ForwardIdentity: true}, "X-User-Email", "u1@example.com"},
		{&v1.Server{ForwardIdentity: true, Headers: map[string]string{"X-User-Id": "another"}}, "X-User-Id", "u1"},
	} {
		test.server.Url = base
		if got, err := fetch(t.Context(), newClient(test.server, nil), "GET", base+"/"+test.header, ""); got != "200 "+test.want {
			t.Errorf("%s = %q, %v; want %q", test.header, got, err, test.want)
		}
	}
}

func TestRedirectCarriesNothingSecretToAnotherOrigin(t *testing.T) {
	t.Parallel()
	show := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, string(body), ":", r.Header.Get("Authorization"), r.Header.Get("X-Extra"), r.Header.Get("X-Endpoint-Id"), r.Referer())
	}
	other := serve(t, show)
	own := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			return
		}
		show(w, r)
	})
	client := newClient(&v1.Server{Url: own, Auth: bearer("t"), Headers: map[string]string{"X-Extra": "+x"}}, nil)
	for to, want := range map[string]string{own + "/moved": "200 body:Bearer t+x+e", other: "200 body:"} {
		if got, err := fetch(t.Context(), client.For(Caller{EndpointID: "+e"}), "POST", own+"?to="+to, "body"); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestSameOrigin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"https://a.test/x", "https://A.test:443/y"}: true,
		{"http://a.test", "https://a.test"}:          true,
		{"https://a.test", "http://a.test"}:          false,
		{"https://a.test", "http://a.test:443"}:      false,
		{"http://a.test:81", "https://a.test"}:       false,
		{"https://a.test", "https://b.a.test"}:       false,
		{"https://a.test", "https://a.test:444"}:     false,
	} {
		origin, _ := url.Parse(pair[0])
		u, _ := url.Parse(pair[1])
		if got := SameOrigin(origin, u); got != want {
			t.Errorf("SameOrigin%v = %v", pair, got)
		}
	}
}

func TestARequestThatMayHaveRunIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"GET", "POST"} {
		var runs atomic.Int32
		base := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/drop" {
				runs.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		client := newClient(&v1.Server{Url: base, Headers: map[string]string{"Idempotency-Key": "k"}}, nil)
		if _, err := fetch(t.Context(), client, method, base+"/warm", ""); err != nil {
			t.Fatal(err)
		}
		if _, err := fetch(t.Context(), client, method, base+"/drop", ""); !MayHaveRun(err) || runs.Load() != 1 {
			t.Errorf("%s ran %d times, and MayHaveRun(%v) = %v", method, runs.Load(), err, MayHaveRun(err))
		}
	}
}

func TestHTTP2IsDeclined(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }))
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client := newClient(&v1.Server{Url: server.URL}, nil)
	client.transport.dialer.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	if got, err := fetch(t.Context(), client, "POST", server.URL, "{}"); got != "200 HTTP/1.1" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFailuresSayWhetherTheRequestLeft(t *testing.T) {
	t.Parallel()
	closed := httptest.NewServer(nil)
	closed.Close()
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/endless":
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, strings.Repeat("x", 1000))
			}
		case "/top-heavy":
			w.Header().Set("X-Filler", strings.Repeat("x", 300<<10))
		case "/see-other":
			http.Redirect(w, r, closed.URL, http.StatusSeeOther)
		case "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusMovedPermanently)
		case "/slash":
			http.Redirect(w, r, "/slash/", http.StatusFound)
		case "/done":
			http.Redirect(w, r, "/busy", http.StatusFound)
		case "/busy":
			w.WriteHeader(http.StatusTooManyRequests)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusTemporaryRedirect)
		}
	})
	trusted := newClient(&v1.Server{}, nil)
	untrusted := NewClient(&clusterv1.Spec{}, NewTransport(netguard.Guard{}, false), nil)
	for _, test := range []struct {
		client *Client
		target string
		want   *cause.Kind
		unsure bool
	}{
		{trusted, closed.URL, netguard.Unreachable, false},
		{untrusted, base, netguard.PrivateAddress, false},
		{trusted, base + "/endless", TooLarge, true},
		{trusted, base + "/top-heavy", headersTooLarge, true},
		{trusted, base + "/see-other", netguard.Unreachable, true},
		{trusted, base + "/moved", moved, true},
		{trusted, base + "/slash", moved, true},
		{trusted, base + "/done", nextPageFailed, true},
		{trusted, base + "/loop", tooManyRedirects, false},
	} {
		if _, err := fetch(t.Context(), test.client, "POST", test.target, "x"); !test.want.Is(err) || MayHaveRun(err) != test.unsure {
			t.Errorf("%s: %v (may have run: %v), want %s (%v)", test.target, err, MayHaveRun(err), test.want.Code, test.unsure)
		}
	}
}

// An issuer hands out "token1", "token2" and so on, and then asks for a sign-in.
type issuer struct {
	issued   atomic.Int32
	limit    int32
	lifetime time.Duration
}

func (i *issuer) GetAccessToken(context.Context, *clusterv1.GetAccessTokenRequest, ...grpc.CallOption) (*clusterv1.GetAccessTokenResponse, error) {
	n := i.issued.Add(1)
	if n > i.limit {
		return nil, cause.SignInNeeded.New()
	}
	return &clusterv1.GetAccessTokenResponse{AccessToken: fmt.Sprint("token", n), ExpireTime: timestamppb.New(time.Now().Add(i.lifetime))}, nil
}

// oauthServer accepts one token, and echoes the body.
func oauthServer(t *testing.T, accepted string) *v1.Server {
	return &v1.Server{
		Auth: &v1.ServerAuth{Method: &v1.ServerAuth_AuthorizationCode{AuthorizationCode: &v1.AuthorizationCodeAuth{}}},
		Url: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+accepted {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			_, _ = io.Copy(w, r.Body)
		}),
	}
}

func TestARefusedTokenIsReplacedOnceForAllCalls(t *testing.T) {
	t.Parallel()
	server, tokens := oauthServer(t, "token2"), &issuer{limit: 9, lifetime: time.Hour}
	client := newClient(server, tokens)
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() {
			if got, err := fetch(t.Context(), client, "POST", server.Url, "body"); got != "200 body" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	calls.Wait()
	if got := tokens.issued.Load(); got != 2 {
		t.Errorf("%d tokens were issued, want 2", got)
	}
}

func TestOAuthFailures(t *testing.T) {
	t.Parallel()
	server := oauthServer(t, "never")
	if got, err := fetch(t.Context(), newClient(server, &issuer{limit: 9, lifetime: time.Hour}), "POST", server.Url, "x"); got != "401 " {
		t.Errorf("after one retry: %q, %v", got, err)
	}
	_, err := fetch(t.Context(), newClient(server, &issuer{limit: 1, lifetime: time.Hour}), "POST", server.Url, "x")
	if !cause.SignInNeeded.Is(err) || MayHaveRun(err) {
		t.Errorf("with a revoked grant: %v (may have run: %v)", err, MayHaveRun(err))
	}
}

func TestRefusalTellsSignInFromABadKey(t *testing.T) {
	resp := &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{"Www-Authenticate": {`Bearer resource_metadata="x"`}}}
	if err := newClient(&v1.Server{}, nil).Refusal(resp); !OAuthNeeded.Is(err) {
		t.Errorf("with no authentication: %v", err)
	}
	if err := newClient(&v1.Server{Auth: bearer("t")}, nil).Refusal(resp); !CredentialsRefused.Is(err) {
		t.Errorf("with a token: %v", err)
	}
}
