package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func withKey(server *v1.Server, header string) *v1.Server {
	server.Auth = &v1.ServerAuth{Method: &v1.ServerAuth_ApiKey{ApiKey: &v1.ApiKeyAuth{Key: "k+1", Header: header}}}
	return server
}

const schemes = `
openapi: 3.0.3
components:
  securitySchemes:
    query: {type: apiKey, in: query, name: appid}
    cookie: {type: apiKey, in: cookie, name: sid}
    header: {type: apiKey, in: header, name: X-Trace}
    bearer: {type: http, scheme: Bearer}
    host: {type: apiKey, in: header, name: Host}
`

func TestTheKeyGoesWhereTheDocumentSays(t *testing.T) {
	t.Parallel()
	const inputs = "parameters: [{name: appid, in: query}, {name: sid, in: cookie}, {name: X-Trace, in: header}, {name: more, in: query}]"
	for _, c := range []struct {
		top, operation, header string
		headers                map[string]string
		arguments, want        string
	}{
		{top: schemes + "security: [{query: []}]", arguments: `{"more":1,"sid":2}`, want: "GET /a?more=1&appid=k%2B1 [sid=2]"},
		{top: schemes + "security: [{query: []}]", arguments: `{"appid":"mine"}`, want: `refused: no argument "appid"`},
		{top: schemes + "security: [{query: []}]", arguments: `{"more":{"AppID":"mine"}}`, want: `refused: The value of "more"`},
		{top: schemes + "security: [{query: []}]", operation: ", security: [{cookie: []}]", want: "GET /a [sid=k+1]"},
		{top: schemes + "security: [{cookie: []}]", arguments: `{"sid":"mine"}`, want: `refused: no argument "sid"`},
		{top: schemes + "security: [{cookie: []}, {bearer: []}]", want: "GET /a [Bearer k+1]"},
		{top: schemes + "security: [{host: []}]", arguments: `{"X-Trace":"mine"}`, want: `refused: no argument "X-Trace"`},
		{top: schemes, want: "GET /a [k+1]"},
		{top: schemes + "security: [{header: [], query: []}]", headers: map[string]string{"x-trace": "app"}, want: "GET /a?appid=k%2B1 [app]"},
		{top: schemes + "security: [{query: []}]", header: "Authorization", want: "GET /a [k+1]"},
		{top: "swagger: 2.0\nsecurityDefinitions: {a: {type: apiKey, in: query, name: key}}", want: "GET /a?key=k%2B1"},
		{top: "openapi: 3.0.3", headers: map[string]string{"Cookie": "lang=zh"}, arguments: `{"X-Trace":"t","sid":1}`, want: "GET /a [k+1] [t] [lang=zh; sid=1]"},
	} {
		server := withKey(newAPI(t, c.top+"\npaths: {/a: {get: {"+inputs+c.operation+"}}}").server(), c.header)
		server.Headers = c.headers
		expect(t, call(t, open(t, server), "get_a", cmp.Or(c.arguments, "{}")), c.want)
	}
}

func TestAMovedKeyStaysWithItsOrigin(t *testing.T) {
	t.Parallel()
	other := newAPI(t, "")
	for _, scheme := range []string{"query", "cookie", "header"} {
		document := fmt.Sprintf("%ssecurity: [{%s: []}]\npaths: {/away: {get: {}}, /b: {get: {servers: [{url: '%s'}]}}}", schemes, scheme, other.url)
		own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/away" {
				http.Redirect(w, r, other.url+"/there", http.StatusFound)
			} else {
				fmt.Fprint(w, document)
			}
		}))
		t.Cleanup(own.Close)
		s := open(t, withKey(&v1.Server{Url: own.URL}, ""))
		expect(t, call(t, s, "get_away", `{}`), "GET /there")
		expect(t, call(t, s, "get_b", `{}`), "GET /b")
	}
}
