package mcpconn

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"queqiao/pkg/rawjson"
)

func TestParseKeepsTheResultsBytes(t *testing.T) {
	const result = `{"z":9007199254740993, "a":"鹊\u6865","a":"` + "\xff" + `"}`
	data := []byte(` {"result" : ` + result + `,"error":null,"jsonrpc":"2.0","id":"7"}` + "\n")
	original := bytes.Clone(data)
	msg, ok := Parse(data)
	if !ok || string(msg.Result) != result || msg.Answers() != 7 || msg.Error != nil {
		t.Errorf("Parse = %+v, %v", msg, ok)
	}
	Parse([]byte(`{"id":1,"result":"a later message, read by the same pooled parser"}`))
	if !bytes.Equal(data, original) {
		t.Errorf("the input became %q", data)
	}
}

func TestParseRefusesWhatIsNotOneObject(t *testing.T) {
	deep := `{"id":1,"result":` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + "}"
	for _, text := range []string{"", "Server started", "[]", "1", `{"id":1,"result":{"a":`, `{"id":1,"result":{a}}`, `{"id":1}{}`, `{"id":1,}`, deep} {
		if _, ok := Parse([]byte(text)); ok {
			t.Errorf("Parse accepted %.40q", text)
		}
	}
}

func TestReplyAnswersOnlyRequests(t *testing.T) {
	for text, want := range map[string]string{
		`{"id":"p","method":"ping"}`:          `{"jsonrpc":"2.0","id":"p","result":{}}`,
		`{"id":0,"method":"roots/list"}`:      `{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"Method not found"}}`,
		`{"method":"notifications/progress"}`: "",
		`{"id":1,"result":{}}`:                "",
	} {
		msg, _ := Parse([]byte(text))
		if got := string(msg.Reply()); got != want {
			t.Errorf("the reply to %s is %q, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"result":{"content":[]}}`))
	f.Add([]byte(`{"id":"a","method":"ping","error":"no"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		msg, ok := Parse(data)
		if isObject := rawjson.Valid(data) && bytes.TrimSpace(data)[0] == '{'; ok != isObject {
			t.Fatalf("Parse reports %v for %q", ok, data)
		}
		for _, part := range [][]byte{msg.ID, msg.Result, msg.Reply()} {
			if part != nil && !rawjson.Valid(part) {
				t.Fatalf("%q gave %q", data, part)
			}
		}
		if ok && !rawjson.Valid(Greeting{Version: StatelessVersion}.Params(data, ClientFeatures{Capabilities: Roots, Logs: 1})) {
			t.Fatalf("%q is broken by its _meta", data)
		}
	})
}

func TestParamsFitTheRevision(t *testing.T) {
	old, stateless := Greeting{Version: "2025-06-18"}, Greeting{Version: StatelessVersion}
	const foreign = `{"name":"a","_meta":{"io.modelcontextprotocol/protocolVersion":"2030-01-01","trace":1}}`
	for _, test := range []struct {
		server       Greeting
		params, want string
	}{
		{old, `{"name":"a"}`, `{"name":"a"}`},
		{old, foreign, `{"name":"a","_meta":{"trace":1}}`},
		{stateless, `{ }`, `{"_meta":{` + statelessMeta + `{}}}`},
		{stateless, `{"name":"a"}`, `{"name":"a","_meta":{` + statelessMeta + `{}}}`},
		{stateless, `{"arguments":{"_meta":1}}`, `{"arguments":{"_meta":1},"_meta":{` + statelessMeta + `{}}}`},
		{stateless, foreign, `{"name":"a","_meta":{"trace":1,` + statelessMeta + `{}}}`},
	} {
		var got, want any
		encoded := test.server.Params([]byte(test.params), ClientFeatures{})
		if json.Unmarshal(encoded, &got) != nil || json.Unmarshal([]byte(test.want), &want) != nil || !cmp.Equal(got, want) {
			t.Errorf("%s for %s became %s", test.params, test.server.Version, encoded)
		}
	}
}

func BenchmarkParse6kB(b *testing.B) {
	data := []byte(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", 6000) + `"}]}}`)
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		Parse(data)
	}
}
