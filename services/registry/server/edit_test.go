package server

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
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
		shown := withoutSecrets(stored)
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
		{"another host", remote, `url:"https://b.test"`, "url", `url:"https://b.test"`},
		{"another port", remote, `url:"https://a.test:8443"`, "url", `url:"https://a.test:8443"`},
		{"another scheme", remote, `url:"http://a.test:443"`, "url", `url:"http://a.test:443"`},
		{"a whole form", remote, `url:"https://b.test" headers:{key:"X-Key"} auth:{bearer:{}}`, "*", `url:"https://b.test"`},
		{"given anew", remote, `url:"https://b.test" auth:{bearer:{token:"new"}}`, "", `url:"https://b.test" auth:{bearer:{token:"new"}}`},
		{"a header's case", remote, `headers:{key:"x-key"}`, "headers,auth", `url:"https://a.test/SECRET" headers:{key:"x-key" value:"SECRET"}`},
		{"another transport", remote, `kind:SERVER_KIND_SSE`, "kind", `kind:SERVER_KIND_SSE ` + remote},
		{"to a command", remote, `kind:SERVER_KIND_STDIO stdio:{command:"c"}`, "", `stdio:{command:"c"}`},
		{"from a command", stdio, `kind:SERVER_KIND_HTTP url:"https://b.test"`, "", `url:"https://b.test"`},
		{"to dial-in", oauth, `kind:SERVER_KIND_DIAL_IN`, "", `kind:SERVER_KIND_DIAL_IN`},
		{"new arguments", stdio, `stdio:{args:"new"}`, "stdio.args", strings.Replace(stdio, `args:"SECRET"`, `args:"new"`, 1)},
		{"an OAuth client", oauth, `url:"https://b.test"`, "url", `url:"https://b.test" auth:{authorization_code:{}}`},
		{"a token URL", oauth, `auth:{authorization_code:{token_url:"https://b.test"}}`, "", `url:"https://a.test" auth:{authorization_code:{client_id:"id" token_url:"https://b.test"}}`},
		{"a document that names its host", upload, `openapi:{document:"new"}`, "openapi", `openapi:{document:"new"}`},
		{"a document with a base", based, `openapi:{document:"new"}`, "openapi", strings.Replace(based, `document:"SECRET"`, `document:"new"`, 1)},
		{"a base", based, `openapi:{base_url:"https://b.test"}`, "", `openapi:{document:"SECRET" base_url:"https://b.test"}`},
		{"a URL for a document", upload, `url:"https://b.test"`, "", `kind:SERVER_KIND_OPENAPI url:"https://b.test"`},
	} {
		paths := strings.FieldsFunc(c.paths, func(r rune) bool { return r == ',' })
		got, err := edit(checked(t, c.stored), change(parse(t, c.update), paths...))
		if err != nil || !got.Equal(checked(t, c.want)) {
			t.Errorf("%s: got %v, %v", c.name, got.server, err)
		}
	}
	_, err := edit(checked(t, client), change(parse(t, `auth:{client_credentials:{token_url:"https://b.test"}}`)))
	if field := cause.Of(err).GetField(); field != "auth.client_credentials.client_secret" {
		t.Errorf("a new token URL with no secret gave %v", err)
	}
}

func TestClearingDropsWhatAnEmptyValueWouldKeep(t *testing.T) {
	for _, c := range []struct{ stored, update, clear, want string }{
		{stdio, ``, "stdio.args", strings.Replace(stdio, `args:"SECRET"`, ``, 1)},
		{stdio, ``, "stdio.cwd", strings.Replace(stdio, `cwd:"/SECRET"`, ``, 1)},
		{stdio, `stdio:{args:"new"}`, "stdio.args", strings.Replace(stdio, `args:"SECRET"`, `args:"new"`, 1)},
		{based, ``, "openapi.baseUrl", `openapi:{document:"SECRET"}`}, // the document may name another host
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
