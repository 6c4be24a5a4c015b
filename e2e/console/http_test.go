package console

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"queqiao/e2e/harness"
)

func credentials() url.Values {
	return url.Values{"email": {ownerEmail}, "password": {harness.Password}}
}

// post sends a form as a browser with no script does, and follows no redirect. headers are names and values in turn.
func post(t *testing.T, address string, form url.Values, headers ...string) (status int, header http.Header, body string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(form.Encode()))).in(t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)).in(t))
}

// The requests are those that a TLS proxy passes on.
func TestBehindATLSProxy(t *testing.T) {
	t.Parallel()
	const public = "https://queqiao.invalid"
	w := newWorld(t, harness.Options{Args: []string{"--public-url", public}})

	status, header, _ := post(t, w.URL+"/sign-in?next=//elsewhere.invalid", credentials(), "Origin", public)
	if status != http.StatusSeeOther || header.Get("Location") != "/" {
		t.Fatalf("signing in = %d to %q, want 303 to /", status, header.Get("Location"))
	}
	cookie := must(http.ParseSetCookie(header.Get("Set-Cookie"))).in(t)
	if !strings.HasPrefix(cookie.Name, "__Host-") || !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the session cookie is %s", cookie)
	}
	if policy := header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the content security policy is %q", policy)
	}

	session, key := cookie.Name+"="+cookie.Value, url.Values{"name": {"a key"}}
	for _, test := range []struct {
		header, value string
		want          int
	}{
		{"Sec-Fetch-Site", "same-origin", http.StatusOK},
		{"Sec-Fetch-Site", "same-site", http.StatusForbidden},
		{"Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		{"Origin", "https://elsewhere.invalid", http.StatusForbidden},
	} {
		if got, _, _ := post(t, w.URL+"/settings/keys", key, "Cookie", session, test.header, test.value); got != test.want {
			t.Errorf("a form with %s: %s = %d, want %d", test.header, test.value, got, test.want)
		}
	}

	huge := url.Values{"email": {strings.Repeat("a", 65<<10)}}
	if status, _, body := post(t, w.URL+"/sign-in", huge); status != http.StatusBadRequest || !strings.Contains(body, "64 KiB") {
		t.Errorf("a huge form = %d, %s", status, body)
	}

	post(t, w.URL+"/sign-out", nil, "Cookie", session)
	if status, _, body := post(t, w.URL+"/settings/keys", key, "Cookie", session, "Console-In-Place", "true"); status != http.StatusUnauthorized {
		t.Errorf("a form after signing out = %d, %s", status, body)
	}
}

func TestAUserHasOnlySoManyLiveStreams(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	client := w.signedInClient()
	open := func(want int) (io.Closer, error) {
		response := must(client.Get(w.URL + "/events/state")).in(t) //nolint:bodyclose // closed by the cleanup
		t.Cleanup(func() { response.Body.Close() })
		if response.StatusCode != want {
			return nil, fmt.Errorf("a stream = %s, want %d", response.Status, want)
		}
		return response.Body, nil
	}
	var last io.Closer
	for range 32 {
		last = must(open(http.StatusOK)).in(t)
	}
	must(open(http.StatusTooManyRequests)).in(t)
	must(0, last.Close()).in(t)
	harness.Eventually(t, func() error {
		_, err := open(http.StatusOK)
		return err
	})
}

// signedInClient returns an HTTP client with the admin's session.
func (w *world) signedInClient() *http.Client {
	client := &http.Client{Jar: must(cookiejar.New(nil)).in(w.t)}
	response, err := client.PostForm(w.URL+"/sign-in", credentials())
	if err != nil {
		w.t.Fatal(err)
	}
	response.Body.Close()
	return client
}
