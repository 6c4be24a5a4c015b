package redact

import (
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
)

func TestIsKey(t *testing.T) {
	for pair, want := range map[string]bool{
		"key=abc": true, "appid=hunter": true, "X-Api-Key=word": true, "GITHUB_PAT=word": true, "--token=word": true,
		"code=Zm9vYmFyYmF6cXV4MTIz": true, "=0123456789abcdef": true, "=6f1c2a9e-77b0-4c1d-9a55-0e2b7c3d4f10": true,
		"=QwErTyUiOpAsDfGhJkLzXcV":       true,
		"api-version=2024-02-15-preview": false, "model=gpt-4o-mini-2024-07-18": false, "sortKey=createdAt": false,
		"TZ=Asia/Shanghai": false, "=v1alpha1": false, "=GetWeatherForecastByCity": false, "since=20240215093000": false,
		"key=": false, "author=somebody": false,
	} {
		if name, value, _ := strings.Cut(pair, "="); IsKey(name, value) != want {
			t.Errorf("IsKey(%s) = %v", pair, !want)
		}
	}
}

var api = &v1.Server{
	Url:     "https://shop.example.test:8443/t/9f8e7d6c5b4a3210/v2?api-version=2024-02-15-preview&ak=in%2Fthe%2Bbase",
	Headers: map[string]string{"Authorization": "Bearer in-a-header", "X-Region": "beijing"},
	HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{{
		Path: "/orders/{id}?key=in-the-path&q={question}", Body: `{"token":"in-the-body","Method":"get_the_tree","key":"{given}"}`,
	}}},
}

func result(m *Masker, text string, failed bool) string {
	end := `}]}`
	if failed {
		end = `}],"isError":true}`
	}
	const start = `{"content":[{"type":"text","text":`
	masked := string(m.Result([]byte(start + string(rawjson.AppendString(nil, text)) + end)))
	if !rawjson.Valid([]byte(masked)) {
		return "invalid: " + masked
	}
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(masked[len(start)+1 : len(masked)-len(end)-1])
}

func TestAnOwnersResultLosesOnlyTheKeysInURLs(t *testing.T) {
	got := result(ForOwner(api), "https://shop.example.test:8443/t/9f8e7d6c5b4a3210/v2/orders/7"+
		"?api-version=2024-02-15-preview&ak=in%2Fthe%2Bbase&key=in-the-path&page=2 in/the+base beijing in-a-header", false)
	want := "https://shop.example.test:8443/t/***/v2/orders/7?api-version=2024-02-15-preview&ak=***&key=***&page=2 *** beijing in-a-header"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnOwnersErrorLosesEveryValueButNamesFiles(t *testing.T) {
	if got, want := result(ForOwner(api), "beijing in-a-header in-the-body get_the_tree {given}", true), "*** *** *** get_the_tree {given}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	command := &v1.Server{Stdio: &v1.StdioSource{
		Command: "node", Args: []string{"/srv/notes/server.js", "-y", "--stdio", "--key=in/an/argument", "-p", "unnamed"},
		Env: map[string]string{"DEBUG": "true", "DB": "pg://u:in-a-dsn@db.internal/d"},
	}}
	const said = "true: cannot find /srv/notes/server.js --stdio in/an/argument unnamed in-a-dsn"
	if got, want := ForOwner(command).Error(said), "true: cannot find /srv/notes/server.js --stdio *** *** ***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := ForSubscriber(command).Error(said+" at db.internal"), "true: cannot find *** --stdio *** *** *** at ***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTheOwnerSeesWhatALauncherCannotFind(t *testing.T) {
	for line, want := range map[string]string{
		"node my-server unnamed":                   "my-server ***",
		"/usr/bin/python3.12 -m my_server unnamed": "my_server ***",
		"node /project2024/index.js unnamed":       "/project2024/index.js ***",
		"node --token project2024/x.js unnamed":    "*** ***",
		"node 9f8e7d6c/5b4a3210 unnamed":           "*** ***",
		"npx -y my-server unnamed":                 "my-server ***",
		"uv run my-server unnamed":                 "my-server ***",
		"uvx 9f8e7d6c5b4a3210 unnamed":             "*** ***",
		"npx --token my-secret unnamed":            "*** ***",
		"my-program my-secret unnamed":             "*** ***",
	} {
		words := strings.Fields(line)
		server, said := &v1.Server{Stdio: &v1.StdioSource{Command: words[0], Args: words[1:]}}, strings.Join(words[len(words)-2:], " ")
		if owner, subscriber := ForOwner(server).Error(said), ForSubscriber(server).Error(said); owner != want || subscriber != "*** ***" {
			t.Errorf("%s: the owner sees %q, want %q; a subscriber sees %q", line, owner, want, subscriber)
		}
	}
}

func TestASubscriberLearnsNoHostPathOrKey(t *testing.T) {
	m := ForSubscriber(api)
	m.AddURL("http://weather:8000/")
	m.AddURL("http://192.168.1.1")
	m.AddURL("http://[fd00::7]:81")
	m.SetToken("an-old-token")
	m.SetToken("a-new-token")
	for said, want := range map[string]string{
		"See https://shop.example.test:8443/any/page?x=1.":             "See ***.",
		"请访问SHOP.example.test了解":                                       "请访问***了解",
		`{"next":"https:\/\/shop.example.test\/x?a=1\u0026b=2","n":1}`: `{"next":"***","n":1}`,
		`{"text":"one\nshop.example.test\ntwo"}`:                       `{"text":"one\n***\ntwo"}`,
		"https://login.test/?back=https%3A%2F%2Fshop.example.test%2F":  "***",
		"Cannot POST /t/9f8e7d6c5b4a3210/v2/x, or /orders/7?page=2":    "Cannot POST ***, or ***",
		"in-a-header in-the-body in-the-path in/the+base":              "*** *** *** ***",
		"an-old-token a-new-token":                                     "*** ***",
		"http://weather/a weather:8000 http://[fd00::7]:81/a":          "*** *** ***",

		"The weather in beijing. 2024-02-15-preview":         "",
		"192.168.1.10 myshop.example.test /orders-of-others": "",
		"https://other.test/orders/7":                        "",
	} {
		if want == "" {
			want = said
		}
		if got := result(m, said, false); got != want {
			t.Errorf("%s\n got %s\nwant %s", said, got, want)
		}
	}
}

func stdio(env map[string]string, args ...string) *v1.Server {
	return &v1.Server{Stdio: &v1.StdioSource{Command: "my-program", Args: args, Env: env}}
}

func TestASubscriberLearnsNoPlaceOrKeyHoweverItIsSet(t *testing.T) {
	for _, c := range []struct {
		server     *v1.Server
		said, want string
	}{
		{api, "https://www.shop.example.test/a Connecting...shop.example.test shop.example.test.Retry", "*** *** ***"},
		{&v1.Server{Url: "http://10.0.0.1", Headers: map[string]string{"Host": "nas.home.test"}}, "http://nas.home.test/next", "***"},
		{&v1.Server{Url: "http://ann:in-the-url@a.test"}, "Basic YW5uOmluLXRoZS11cmw=", "Basic ***"},
		{&v1.Server{Url: "http://鹊桥.test/内部/接口"}, "鹊桥.test 的 /内部/接口，内部", "*** 的 ***，内部"},
		{&v1.Server{Url: "http://bücher.test"}, "http://xn--bcher-kva.test/a", "***"},
		{stdio(map[string]string{"HA_HOST": "ha.home.test:8123", "LAMP": "192.168.1.7"}), "http://ha.home.test:8123/a 192.168.1.7", "*** ***"},
		{stdio(nil, "--host", "db.lan"), "on db.lan", "on ***"},
		{stdio(map[string]string{"MAIL_ADDRESS": "ann@mail.test"}), "bob@mail.test", "bob@mail.test"},
		{stdio(map[string]string{"CONFIG": `{"url":"https://a.test/v1","token":"in-the-json"}`}), "a.test in-the-json", "*** ***"},
		{stdio(map[string]string{"STORE": "Endpoint=https://a.test/;AccountKey=in-the-string"}), "a.test in-the-string", "*** ***"},
		{stdio(map[string]string{"DB": "jdbc:mysql://a.test/d", "PEERS": "http://b.test,http://c.test"}), "a.test b.test c.test", "*** *** ***"},
		{stdio(map[string]string{"DB": "pg://u:100%#sure@a.test/d"}), "a.test 100%#sure", "*** ***"},
		{stdio(map[string]string{"DB": "pg://u:p@db/d"}), "pg://u:p@db/d", "***"},
		{stdio(nil, "-c", "TOKEN=in-the-line proxy https://a.test/mcp"), "a.test in-the-line", "*** ***"},
	} {
		if got := result(ForSubscriber(c.server), c.said, false); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.said, got, c.want)
		}
	}
	resources := []*v1.Tool{{Name: "resource_https_shop_example_test_menu", Resource: true}, {Name: "resource_menu", Resource: true}}
	if got := ForSubscriber(api).Tools(resources); len(got) != 1 || got[0].GetName() != "resource_menu" {
		t.Errorf("resources = %v", got)
	}
}

func TestMaskingSparesWhatOnlyResemblesASecret(t *testing.T) {
	const id = "sensor.temperature_158d0001a2b3c4"
	home := &v1.Server{Url: "http://ha:8123", HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{{Path: "/states/" + id + "?appid=123456"}}}}
	for _, c := range []struct {
		masker     *Masker
		said, want string
	}{
		{ForOwner(home), `{"entity_id":"` + id + `","self":"/states/` + id + `"}`, `{"entity_id":"` + id + `","self":"/states/***"}`},
		{ForSubscriber(home), `{"entity_id":"` + id + `"}`, `{"entity_id":"***"}`},
		{ForOwner(home), `13812345678 123456 appid%3D123456 a\n123456`, `13812345678 *** appid%3D*** a\n***`},
		{ForSubscriber(home), "/9j/4AAQ//Ha+Qx123456zw==", "/9j/4AAQ//Ha+Qx123456zw=="},
		{ForSubscriber(home), "http://ha.test/a //ha/a", "http://ha.test/a ***"},
	} {
		if got := result(c.masker, c.said, false); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.said, got, c.want)
		}
	}
}

func TestASettingSpelledLikeAProtocolWordBreaksNoMessage(t *testing.T) {
	m := ForOwner(stdio(map[string]string{"LOG_LEVEL": "warning"}, "content"))
	const log, failure = `{"level":"warning","data":"hot"}`, `{"content":[{"type":"text","text":"no"}],"isError":true}`
	if got := string(m.Notice([]byte(log))); got != log {
		t.Errorf("log = %s", got)
	}
	if got := string(m.Result([]byte(failure))); got != failure {
		t.Errorf("result = %s", got)
	}
}

func TestMaskingKeepsTheRestOfTheJSON(t *testing.T) {
	const given = `{"b": 12345678901234567890, "a": ["\u0069n-a-header", "\u4e2d"], "in-the-body": 1.0}`
	if got, want := string(ForSubscriber(api).Result([]byte(given))), `{"b": 12345678901234567890, "a": ["***", "\u4e2d"], "***": 1.0}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestASubscribersToolsAndCausesAreMasked(t *testing.T) {
	tools := []*v1.Tool{
		{Name: "read_in-the-body"},
		{Name: "order", Description: "Calls https://shop.example.test/v2", InputSchema: `{"properties":{"k":{"default":"in-the-path"}}}`},
	}
	got := ForSubscriber(api).Tools(tools)
	if len(got) != 1 || got[0].GetDescription() != "Calls ***" || got[0].GetInputSchema() != `{"properties":{"k":{"default":"***"}}}` {
		t.Errorf("tools = %v", got)
	}
	if own := ForOwner(api).Tools(tools); len(own) != 2 || !strings.Contains(own[1].GetDescription(), "shop.example.test") {
		t.Errorf("the owner's tools = %v", own)
	}
	uploaded := &v1.Server{Kind: v1.ServerKind_SERVER_KIND_OPENAPI, Openapi: &v1.OpenApiSource{Document: "…"}}
	if got := ForListing(uploaded).Tools(tools[1:])[0].GetDescription(); got != "Calls ***" {
		t.Errorf("in a listing: %q", got)
	}
	why := ForSubscriber(api).Cause(&v1.Cause{Message: "No file at shop.example.test", MessageZh: "shop.example.test 没有"})
	if why.GetMessage() != "No file at ***" || why.GetMessageZh() != "*** 没有" {
		t.Errorf("cause = %v", why)
	}
}

func BenchmarkASubscribersResult(b *testing.B) {
	m := ForSubscriber(api)
	body := rawjson.AppendString([]byte(`{"text":`), strings.Repeat("It is 21.5 degrees, see https://other.test/a/b?c=d. ", 20_000))
	body = append(body, '}')
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		m.Result(body)
	}
}
