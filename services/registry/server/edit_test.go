package server

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
)

func parse(t *testing.T, text string) *v1.Server {
	t.Helper()
	s := &v1.Server{}
	if err := prototext.Unmarshal([]byte(`name:"s" `+text), s); err != nil {
		t.Fatal(err)
	}
	return s
}

func checked(t *testing.T, text string) *v1.Server {
	t.Helper()
	settings, err := Check(parse(t, text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return settings.server
}

func change(update *v1.Server, paths ...string) *v1.UpdateServerRequest {
	return &v1.UpdateServerRequest{Server: update, UpdateMask: &fieldmaskpb.FieldMask{Paths: paths}}
}

const (
	secrets = ` headers:{key:"X-Key" value:"SECRET"} auth:{bearer:{token:"SECRET"}}`
	remote  = `url:"https://a.test/SECRET"` + secrets
	stdio   = `stdio:{command:"/SECRET/run" args:"SECRET" cwd:"/SECRET" env:{key:"K" value:"SECRET"}}`
	client  = `url:"https://a.test" auth:{client_credentials:{client_id:"id" client_secret:"SECRET" token_url:"https://login.test/SECRET"}}`
	oauth   = `url:"https://a.test" auth:{authorization_code:{client_id:"id" client_secret:"SECRET" token_url:"https://login.test/SECRET" authorization_url:"https://login.test/SECRET"}}`
	upload  = `openapi:{document:"SECRET"}` + secrets
	based   = `openapi:{document:"SECRET" base_url:"https://a.test/SECRET"}` + secrets
)

func TestWhatIsShownHasNoSecretAndCanBeSentBack(t *testing.T) {
	for _, text := range []string{
		remote, stdio, client, oauth, upload, based,
		`url:"https://u:SECRET@a.test" auth:{basic:{username:"u" password:"SECRET"}}`,
		`url:"https://a.test" auth:{api_key:{key:"SECRET" header:"X"}}`,
		`stdio:{command:"run --token SECRET"}`,
	} {
		stored := checked(t, text)
		shown := resource.Redact(stored)
		if strings.Contains(shown.String()+host(stored), "SECRET") {
			t.Errorf("%s is shown as %v on %s", text, shown, host(stored))
		}
		if got, err := edit(stored, change(shown, "*")); err != nil || !got.Equal(checked(t, text)) {
			t.Errorf("%s came back as %v, %v", text, got.server, err)
		}
	}
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	for _, c := range []struct{ name, stored, update, paths, want string }{
		{"another path", remote, `url:"https://A.test:443/new"`, "url", `url:"https://A.test:443/new"` + secrets},
		{"given anew", remote, `url:"https://b.test" auth:{bearer:{token:"new"}}`, "url,auth,headers", `url:"https://b.test" auth:{bearer:{token:"new"}}`},
		{"removed", remote, `url:"https://b.test"`, "url,auth,headers", `url:"https://b.test"`},
		{"a newer document", naming("https://a.test/v1") + secrets, naming("https://a.test/v2"), "openapi", naming("https://a.test/v2") + secrets},
		{"the document's own base", naming("https://a.test") + secrets, `openapi:{base_url:"https://a.test/v1"}`, "openapi", strings.Replace(naming("https://a.test"), "document:", `base_url:"https://a.test/v1" document:`, 1) + secrets},
		{"the base that served the document", `kind:SERVER_KIND_OPENAPI ` + remote, `openapi:{base_url:"https://a.test/v1"}`, "openapi", `openapi:{base_url:"https://a.test/v1"} ` + remote},
		{"an upload for a URL", `kind:SERVER_KIND_OPENAPI ` + remote, naming("https://a.test"), "openapi", naming("https://a.test") + secrets},
		{"a command line", stdio, `stdio:{command:"run new"}`, "stdio.command", strings.Replace(stdio, `"/SECRET/run" args:"SECRET"`, `"run" args:"new"`, 1)},
		{"a header's case", remote, `headers:{key:"x-key"}`, "headers,auth", `url:"https://a.test/SECRET" headers:{key:"x-key" value:"SECRET"}`},
		{"another transport", remote, `kind:SERVER_KIND_SSE`, "kind", `kind:SERVER_KIND_SSE ` + remote},
		{"to a command", remote, `kind:SERVER_KIND_STDIO stdio:{command:"c"}`, "", `stdio:{command:"c"}`},
		{"from a command", stdio, `kind:SERVER_KIND_HTTP url:"https://b.test"`, "", `url:"https://b.test"`},
		{"to dial-in", oauth, `kind:SERVER_KIND_DIAL_IN`, "", `kind:SERVER_KIND_DIAL_IN`},
		{"new arguments", stdio, `stdio:{args:"new"}`, "stdio.args", strings.Replace(stdio, `args:"SECRET"`, `args:"new"`, 1)},
		{"a document with a base", based, `openapi:{document:"new"}`, "openapi", strings.Replace(based, `document:"SECRET"`, `document:"new"`, 1)},
	} {
		paths := strings.FieldsFunc(c.paths, func(r rune) bool { return r == ',' })
		got, err := edit(checked(t, c.stored), change(parse(t, c.update), paths...))
		if err != nil || !got.Equal(checked(t, c.want)) {
			t.Errorf("%s: got %v, %v", c.name, got.server, err)
		}
	}
}

// naming returns an uploaded document that puts the API at base.
func naming(base string) string {
	return `openapi:{document:"openapi: 3.0.0\nservers: [{url: '` + base + `'}]"}`
}

func TestAnEditAsksForASecretThatItCannotKeep(t *testing.T) {
	const basic = `url:"https://a.test" auth:{basic:{username:"u" password:"SECRET"}}`
	for _, c := range []struct{ name, stored, update, paths, clear, field string }{
		{"another host", remote, `url:"https://b.test"`, "url", "", "headers.X-Key"},
		{"another port", remote, `url:"https://a.test:8443"`, "url,headers", "", "auth.bearer.token"},
		{"another scheme", remote, `url:"http://a.test:443"`, "url", "", "headers.X-Key"},
		{"a whole form", remote, `url:"https://b.test" headers:{key:"X-Key"} auth:{bearer:{}}`, "*", "", "headers.X-Key"},
		{"a host and a user name", basic, `url:"https://b.test" auth:{basic:{username:"v"}}`, "url,auth", "", "auth.basic.password"},
		{"an OAuth client", oauth, `url:"https://b.test"`, "url", "", "auth.authorization_code.client_secret"},
		{"a token URL", client, `auth:{client_credentials:{token_url:"https://b.test"}}`, "", "", "auth.client_credentials.client_secret"},
		{"no token URL", oauth, ``, "", "auth.authorization_code.token_url", "auth.authorization_code.client_secret"},
		{"a document that names another host", naming("https://a.test") + secrets, naming("https://b.test"), "openapi", "", "headers.X-Key"},
		{"a document that cannot be read", upload, `openapi:{document:"new"}`, "openapi", "", "headers.X-Key"},
		{"a base", based, `openapi:{base_url:"https://b.test"}`, "", "", "headers.X-Key"},
		{"no base", based, ``, "", "openapi.base_url", "headers.X-Key"},
		{"a URL for a document", upload, `url:"https://b.test"`, "", "", "headers.X-Key"},
		{"a header's name", remote, `headers:{key:"X-Api-Key"}`, "headers", "", "headers"},
		{"a variable's name", stdio, `stdio:{env:{key:"KEY"}}`, "stdio", "", "stdio.env"},
	} {
		request := change(parse(t, c.update), strings.FieldsFunc(c.paths, func(r rune) bool { return r == ',' })...)
		request.Clear = strings.Fields(c.clear)
		_, err := edit(checked(t, c.stored), request)
		if why := cause.Of(err); why.GetField() != c.field || !strings.HasPrefix(why.GetCode(), "secret_") {
			t.Errorf("%s gave %v, want to be asked for %s", c.name, why, c.field)
		}
	}
}

func TestClearingDropsWhatAnEmptyValueWouldKeep(t *testing.T) {
	for _, c := range []struct{ stored, update, clear, want string }{
		{stdio, ``, "stdio.args", strings.Replace(stdio, `args:"SECRET"`, ``, 1)},
		{stdio, ``, "stdio.cwd", strings.Replace(stdio, `cwd:"/SECRET"`, ``, 1)},
		{stdio, `stdio:{args:"new"}`, "stdio.args", strings.Replace(stdio, `args:"SECRET"`, `args:"new"`, 1)},
		{`openapi:{document:"d" base_url:"https://a.test"}`, ``, "openapi.baseUrl", `openapi:{document:"d"}`},
		{client, `auth:{client_credentials:{client_secret:"new"}}`, "auth.client_credentials.token_url", `url:"https://a.test" auth:{client_credentials:{client_id:"id" client_secret:"new"}}`},
		{strings.Replace(client, "login.test", "a.test", 1), ``, "auth.client_credentials.token_url", `url:"https://a.test" auth:{client_credentials:{client_id:"id" client_secret:"SECRET"}}`},
		{remote, ``, "stdio.cwd", remote},
	} {
		got, err := edit(checked(t, c.stored), &v1.UpdateServerRequest{Server: parse(t, c.update), Clear: []string{c.clear}})
		if err != nil || !got.Equal(checked(t, c.want)) {
			t.Errorf("clearing %s of %s gave %v, %v", c.clear, c.stored, got.server, err)
		}
	}
	_, err := edit(checked(t, remote), &v1.UpdateServerRequest{Server: parse(t, ``), Clear: []string{"url"}})
	if code := cause.Of(err).GetCode(); code != "not_clearable" {
		t.Errorf("clearing a required field gave %v", err)
	}
}

func TestRefusalsNameTheFieldAndQuoteNoSecret(t *testing.T) {
	const ok = `url:"https://a.test" `
	for text, field := range map[string]string{
		``:                                            "url",
		`url:"a.test/SECRET"`:                         "url",
		`url:"file:///SECRET"`:                        "url",
		`url:"https://a.test/SECRET x"`:               "url",
		ok + `stdio:{command:"SECRET"}`:               "url",
		ok + `kind:SERVER_KIND_DIAL_IN`:               "url",
		ok + `kind:99`:                                "kind",
		ok + `ca_certificate:"SECRET"`:                "ca_certificate",
		ok + `pool:"a.b"`:                             "pool",
		ok + `timeout:{seconds:-1}`:                   "timeout",
		ok + `timeout:{seconds:3601}`:                 "timeout",
		ok + `headers:{key:"X: SECRET"}`:              "headers",
		ok + `headers:{key:"a"} headers:{key:"A"}`:    "headers",
		ok + `headers:{key:"A" value:"SECRET\nB: c"}`: "headers.A",
		ok + `auth:{bearer:{token:" "}}`:              "auth.bearer.token",
		ok + `auth:{basic:{username:"u:SECRET"}}`:     "auth.basic.username",
		ok + `auth:{api_key:{key:"k" header:"a b"}}`:  "auth.api_key.header",
		ok + `openapi:{base_url:"SECRET"}`:            "openapi.base_url",
		ok + `kind:SERVER_KIND_HTTP_TOOLS`:            "http_tools.tools",
		`stdio:{args:"SECRET"}`:                       "stdio.command",
		`stdio:{command:"c" env:{key:"K=SECRET"}}`:    "stdio.env",
		`stdio:{command:"c" args:"` + strings.Repeat("x", maxSettingsBytes) + `"}`: "server",
	} {
		_, err := Check(parse(t, text))
		if why := cause.Of(err); why.GetField() != field || strings.Contains(why.String(), "SECRET") {
			t.Errorf("%.80s gave %v, want a fault in %s", text, why, field)
		}
	}
}

func TestAFaultyHTTPToolIsRefusedButAStoredOneBlocksNoEdit(t *testing.T) {
	faulty := parse(t, `kind:SERVER_KIND_HTTP_TOOLS url:"https://a.test" http_tools:{tools:{name:"a"} tools:{name:"b" method:"GOT"}}`)
	if _, err := Check(faulty); cause.Of(err).GetField() != "http_tools.tools[1].method" {
		t.Errorf("saving it gave %v", err)
	}
	if _, err := edit(faulty, change(&v1.Server{Enabled: new(false)}, "enabled")); err != nil {
		t.Errorf("switching it off gave %v", err)
	}
}
