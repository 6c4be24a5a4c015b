package variable_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
)

func server(t *testing.T, text string) *v1.Server {
	t.Helper()
	s := &v1.Server{}
	if err := prototext.Unmarshal([]byte(text), s); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

// fill returns text with each form's value, which is its name in angle brackets, or else the failure's code.
func fill(text string) string {
	parsed, err := variable.Parse(text)
	if err != nil {
		return cause.Of(err).GetCode()
	}
	filled, _ := parsed.Append(nil, func(name string) string { return "<" + name + ">" }, variable.InJSON)
	return string(filled)
}

func TestForms(t *testing.T) {
	for text, want := range map[string]string{
		"a${endpoint.id}b${endpoint.vars.孩子-1}${call.serialNumber}": "a<endpoint.id>b<endpoint.vars.孩子-1><call.serialNumber>",
		"$${endpoint.name} $${HOME} $$${x}":                         "${endpoint.name} ${HOME} $${x}",
		"${HOME} ${user.home} ${ $ ${endpoint}":                     "${HOME} ${user.home} ${ $ ${endpoint}",
	} {
		if got := fill(text); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
	for _, slip := range []string{
		"${endpoint.nmae}", "${endpoint.agentid}", "${Endpoint.name}", "${endpont.name}", "${endpoints.name}", "${ endpoint.name }", "${{endpoint.name}}",
		"${endpoint.name", "${endpoint.vars.}", "${endpoint.var.child}", "${vars.child}", "${endpoint.vars.a.b}", "${endpoint.vars.a:-b}", "${call.}",
	} {
		if got := fill(slip); got != "variable_unknown" {
			t.Errorf("%s gave %s", slip, got)
		}
	}
}

func TestAnyTextSurvivesEscapingAndBeingAValue(t *testing.T) {
	pieces := []string{"$", "${", "{", "}", "endpoint.name", "endpoint.", "call.x", `"`, `\`, "\n", "鹊", " "}
	random := rand.New(rand.NewPCG(1, 2))
	pin, _ := variable.Parse(`"<${endpoint.name}>"`)
	for range 5000 {
		var text string
		for range 1 + random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		if got := fill(variable.Escape(text)); got != text {
			t.Fatalf("%q was escaped as %q, and read as %q", text, variable.Escape(text), got)
		}
		if parsed, err := variable.Parse(text); err == nil && fill(parsed.String()) != fill(text) {
			t.Fatalf("%q was written as %q", text, parsed.String())
		}
		var got string
		filled, _ := pin.Append(nil, func(string) string { return text }, variable.InJSON)
		if err := json.Unmarshal(filled, &got); err != nil || got != "<"+text+">" {
			t.Fatalf("%q was pinned as %s", text, filled)
		}
	}
}

func TestAValueIsEncodedForWhereItLands(t *testing.T) {
	for _, c := range []struct{ settings, value, want string }{
		{`url: "https://a.test/@/mcp?q=@"`, "a/b?c&d= #+", `url: "https://a.test/a%2Fb%3Fc%26d%3D%20%23%2B/mcp?q=a%2Fb%3Fc%26d%3D%20%23%2B"`},
		{`openapi {base_url: "https://a.test/?q=@"}`, "..", `openapi {base_url: "https://a.test/?q=.."}`},
		{`url: "https://a.test/@/mcp"`, "..", "variable_unfit"},
		{`url: "https://a.test/@/mcp"`, "../admin", "variable_unfit"},
		{`url: "https://a.test/@/mcp"`, "", "variable_missing"},
		{`headers {key: "X" value: "@"} auth {bearer {token: "@"}}`, "${endpoint.id}", `headers {key: "X" value: "${endpoint.id}"} auth {bearer {token: "${endpoint.id}"}}`},
		{`headers {key: "X" value: "@"}`, "a\r\nB: c", "variable_unfit"},
		{`auth {api_key {key: "@"}}`, "a\n", "variable_unfit"},
		{`auth {basic {username: "@"}}`, "a:b", "variable_unfit"},
		{`auth {basic {password: "@"}}`, "a:b", `auth {basic {password: "a:b"}}`},
		{`stdio {args: ["@", "$${x}"] env {key: "K" value: "@"} cwd: "/srv/@"}`, "a b;c", `stdio {args: ["a b;c", "${x}"] env {key: "K" value: "a b;c"} cwd: "/srv/a b;c"}`},
		{`stdio {cwd: "/srv/@"}`, "a/../../b", "variable_unfit"},
		{`stdio {cwd: "/srv/@"}`, ".", "variable_unfit"},
		{`stdio {cwd: "/srv/@"}`, "/", "variable_unfit"},
	} {
		text := strings.ReplaceAll(c.settings, "@", "${endpoint.name}")
		given := server(t, text)
		got, err := variable.FillServer(given, map[string]string{variable.Name: c.value, variable.ID: "id"})
		if strings.HasPrefix(c.want, "variable_") {
			if cause.Of(err).GetCode() != c.want {
				t.Errorf("%s with %q gave %v, %v", text, c.value, got, err)
			}
		} else if diff := cmp.Diff(server(t, c.want), got, protocmp.Transform()); diff != "" {
			t.Errorf("%s with %q: %v\n%s", text, c.value, err, diff)
		}
		if !cmp.Equal(server(t, text), given, protocmp.Transform()) {
			t.Errorf("%s was changed", text)
		}
	}
}

func TestWhereAFormMayStand(t *testing.T) {
	for code, all := range map[string][]string{
		"": {
			`url: "https://a.test:8/@?q=@"`, `url: "https://a.test?q=@"`,
			`stdio {command: "npx" args: ["-y", "server", "@"] cwd: "${endpoint.dir}"}`,
			`stdio {command: "sh" args: ["-c", "exec server \"$1\"", "sh", "@"]}`,
			`stdio {command: "cmd" args: ["/c", "npx", "server", "${endpoint.dir}"]}`,
		},
		"variable_chooses_host": {
			`url: "@"`, `url: "@://a.test/"`, `url: "https://@.test/"`, `url: "https://a.test@"`, `url: "https://a.test:@/"`, `url: "https://a.test/#@"`,
			`openapi {base_url: "https://@/"}`, `headers {key: "host" value: "@"}`, `stdio {command: "proxy" args: "https://@/mcp"}`,
		},
		"variable_chooses_program": {
			`stdio {command: "bash" args: ["-o", "pipefail", "-c", "echo @"]}`, `stdio {command: "docker" args: ["run", "image", "sh", "-ec", "echo @"]}`,
			`stdio {command: "@"}`, `stdio {command: "npx" args: ["-y", "@"]}`, `stdio {command: "/bin/sh" args: ["-c", "echo @"]}`,
			`stdio {command: "ssh" args: ["host", "server", "@"]}`, `stdio {command: "a" env {key: "PATH" value: "@"}}`, `stdio {command: "./a" cwd: "@"}`,
		},
		"variable_misplaced": {
			`url: "https://a.test/${call.x}"`, `url: "https://a.test/${endpoint.dir}"`, `auth {client_credentials {client_secret: "@"}}`,
			`url: "https://a.test/@" auth {authorization_code {}}`, `http_tools {tools {path: "/@"}}`,
		},
		"variable_unknown": {`headers {key: "X" value: "${endpoint.url}"}`},
	} {
		for _, text := range all {
			if err := variable.CheckServer(server(t, strings.ReplaceAll(text, "@", "${endpoint.name}"))); cause.Of(err).GetCode() != code {
				t.Errorf("%s gave %v, want %q", text, err, code)
			}
		}
	}
}

func TestATrustedServerTakesAMembersValuesOnlyAsCredentials(t *testing.T) {
	s := server(t, `url: "https://a.test/${endpoint.vars.room}/${endpoint.id}" auth {bearer {token: "${endpoint.secrets.token}"}}`)
	endpoint := &v1.Endpoint{
		Id: "e", Vars: map[string]string{"room": "r"}, Secrets: map[string]string{"token": "t", "unused": "u"},
		MemberValues: []string{"endpoint.secrets.token", "endpoint.vars.room"},
	}
	want := map[string]string{"endpoint.secrets.token": "t"}
	if diff := cmp.Diff(want, variable.StoredNeeds(s, true).ValuesOf(endpoint)); diff != "" {
		t.Error(diff)
	}
	want["endpoint.vars.room"] = "r"
	if diff := cmp.Diff(want, variable.StoredNeeds(s, false).ValuesOf(endpoint)); diff != "" {
		t.Error(diff)
	}
}

func TestAFormTakesTheNamesThatAnEndpointMayHave(t *testing.T) {
	for name, want := range map[string]bool{
		"room_2-a": true, "房间": true, "Ⅷ": true, strings.Repeat("名", 64): true,
		strings.Repeat("a", 65): false, "": false, "a.b": false, "a b": false, "a\n": false,
	} {
		_, err := variable.Parse("${endpoint.vars." + name + "}")
		if got := variable.ValidName(name); got != want || (err == nil) != want {
			t.Errorf("%q: valid is %v, and its form gives %v; want valid to be %v", name, got, err, want)
		}
	}
}
