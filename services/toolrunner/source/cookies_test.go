package source

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestCookiesStayWithTheirSessionAndOrigin(t *testing.T) {
	t.Parallel()
	echo := func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = r.URL.Query()["set"]
		_, _ = io.WriteString(w, r.Header.Get("Cookie"))
	}
	own, elsewhere := serve(t, echo), serve(t, echo)
	plain := newClient(&v1.Server{Url: own, Headers: map[string]string{"Cookie": "login=mine"}}, nil)
	session := plain.WithCookies()
	for i, step := range []struct {
		client *Client
		site   string
		set    []string
		want   string
	}{
		{session, own, []string{"a=1; Path=/other", "b=2", "c=3", "login=theirs"}, "login=mine"},
		{session, elsewhere, []string{"a=foreign"}, ""},
		{plain, own, []string{"d=4"}, "login=mine"},
		{plain, own, nil, "login=mine"},
		{session.WithCookies(), own, nil, "login=mine"},
		{session, own, []string{"a=new", "b=; Max-Age=0", "c=; Expires=Thu, 01 Jan 1970 00:00:01 GMT"}, "login=mine; a=1; b=2; c=3"},
		{session, own, []string{"big=" + strings.Repeat("x", maxCookieBytes)}, "login=mine; a=new"},
		{session, own, nil, "login=mine; a=new"},
	} {
		got, err := fetch(t.Context(), step.client, http.MethodGet, step.site+"?"+url.Values{"set": step.set}.Encode(), "")
		if got != "200 "+step.want || err != nil {
			t.Errorf("request %d carried %q, %v; want %q", i, got, err, step.want)
		}
	}
}
