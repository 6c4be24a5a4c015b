package result

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

func textBlocks(texts ...string) []byte {
	var blocks []string
	for _, text := range texts {
		blocks = append(blocks, `{"type":"text","text":`+string(rawjson.AppendString(nil, text))+`}`)
	}
	return []byte(`{"content":[` + strings.Join(blocks, ",") + `]}`)
}

// heard returns the text that a relay's model gets.
func heard(result []byte) string {
	to := Recipient{ID: []byte("1"), Limit: 1 << 20, Relay: true}
	frame := to.Quick(result)
	if frame == nil {
		frame = to.Whole(Flatten(result))
	}
	for block := range jsonwalk.Elements(jsonwalk.At(frame, "result", "content")) {
		return jsonwalk.String(block, "text")
	}
	return ""
}

func TestJSONIsMadeCompactAndNothingElse(t *testing.T) {
	for text, want := range map[string]string{
		`{"z": "\u6674 \ud83d\ude00", "a": 1.50, "n": 12345678901234567890}`: `{"z":"晴 😀","a":1.50,"n":12345678901234567890}`,
		"\n[\n  \"a, b\\n\",\n\t\"http:\\/\\/x\"\n]\n":                       `["a, b\n","http://x"]`,
		`"\u4f60\u597d"`:      `"你好"`,
		`{"a": 1} and so on`:  `{"a": 1} and so on`,
		"[note] \\u6674\n  x": "[note] \\u6674\n  x",
		`{'a': True}`:         `{'a': True}`,
		" 42 ":                " 42 ",
	} {
		if got := heard(textBlocks(text)); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if got := heard(textBlocks("{\n \"a\": 1\n}", "and  this", `[1, 2]`)); got != "{\"a\":1}\nand  this\n[1,2]" {
		t.Errorf("three blocks became %q", got)
	}
}

func TestTheQuickTestMissesNoSpace(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	some := func(choices ...string) (text string) {
		for range random.IntN(4) {
			text += choices[random.IntN(len(choices))]
		}
		return text
	}
	for range 20000 {
		gap := func() string { return some("", "", "", "", "", "", "", "", "", "", "", " ", "\n") }
		word := func() string { return `"` + some(`\"`, `\\`, " ", "n", `\n`, "/", ":", "", `\/`) + `"` }
		text := gap() + "{" + gap() + word() + ":" + gap() + "[" + word() + gap() + "]}" + gap()
		if changes := string(compact([]byte(text))) != text; changes != mayCompact(rawjson.AppendString(nil, text)) {
			t.Fatalf("%q: compact changes it: %v, but the quick test says otherwise", text, changes)
		}
	}
}

func TestShapes(t *testing.T) {
	const (
		weather = `{"code": "200", "key": "k-9f3a", "now": {"text": "\u6674", "temp": 21.50, "gust": null}, "daily": [{"t": "雨", "x": 1}, {"t": "雪", "x": 2}]}`
		params  = `{"name":"t","arguments":{"city":"杭州","list":["a"],"guess":"k-9f3a","key":"k-9f3a","on":true,"n":1}}`
	)
	whole, keep := heard(textBlocks(weather)), func(paths ...string) Shape { return Shape{Keep: paths} }
	for _, c := range []struct {
		shape        Shape
		result       []byte
		want, advice string
	}{
		{keep("$.daily[:1].t", "$.now.temp", "$.absent"), textBlocks(weather), `{"now":{"temp":21.50},"daily":[{"t":"雨"}]}`, ""},
		{keep("$.absent"), textBlocks(weather), whole, "keep_matched_nothing"},
		{keep("$.a"), textBlocks("It is sunny."), "It is sunny.", "keep_matched_nothing"},
		{keep("$.a"), textBlocks("Found:", "{\n \"a\": 1, \"b\": 2\n}", `{"b":3}`, `{"a":4}`), "Found:\n{\"a\":1}\n{\"a\":4}", ""},
		{keep("$.a"), []byte(`{"content":[{"type":"text","text":"Sunny."}],"structuredContent":{"b":1,"a":2}}`), `{"a":2}`, ""},
		{keep("$.a"), []byte(`{"content":[{"type":"image"},{"type":"text","text":"{\"a\":1,\"b\":2}"}]}`), "{\"a\":1}\n[image, not shown]", ""},
		{keep("$.a"), textBlocks(`{"success":false,"a":0}`), `{"success":false,"a":0}`, "result_reads_as_failure"},
		{keep("$.a"), textBlocks(`{"a":1,"status":"failed"}`, `{"a":2,"status":"done"}`), "{\"a\":1}\n{\"a\":2}", ""},
		{keep("$..a"), textBlocks(`{"jobs":[{"a":1,"error":"x"}]}`), `{"jobs":[{"a":1}]}`, ""},
		{keep("$.a"), textBlocks(`["` + strings.Repeat("x", MaxTextBytes) + `"]`), "", "shape_too_costly"},
		{keep("$.action"), textBlocks(`{"b":1}`, `{"action":"NONE"}`), dataLead + `{"action":"NONE"}`, ""},

		{Shape{Say: "{args.city}{$.now.text}，{ $.now.temp }度，之后{$.daily[*].t}"}, textBlocks(weather), "杭州晴，21.50度，之后雨、雪", ""},
		{Shape{Say: "Days {$.daily[*].x}", SpeakUpTo: 500}, textBlocks(weather), `{"action":"RESPONSE","response":"Days 1, 2"}`, ""},
		{Shape{Say: "Too long for the frame", SpeakUpTo: 50}, textBlocks(weather), "Too long for the frame", ""},
		{Shape{Say: "It is {$}."}, textBlocks("sunny\n"), "It is sunny.", ""},
		{Shape{Say: "It is {$}."}, textBlocks(`8`), "It is 8.", ""},
		{Shape{Say: "Done."}, []byte(`{"content":[]}`), "Done.", ""},
		{Shape{Say: "Done."}, textBlocks(`{"success":true,"error":null,"errcode":0,"code":600519,"status":"on"}`), "Done.", ""},
		{Shape{Say: "Done."}, textBlocks(`{"code":10000,"msg":"请求成功","data":{"success":[],"failed":[],"Status":false}}`), "Done.", ""},
		{Shape{Say: "It is {$}."}, []byte(`{"content":[]}`), nothingReturned, "say_lacks_value"},
		{Shape{Say: "{$.now.gust}"}, textBlocks(weather), whole, "say_lacks_value"},
		{Shape{Say: "{$.now}"}, textBlocks(weather), whole, "say_lacks_value"},
		{Shape{Say: "{args.day}", Keep: []string{"$.code"}}, textBlocks(weather), `{"code":"200"}`, "say_lacks_value"},
		{Shape{Say: "{$}"}, textBlocks(strings.Repeat("x", maxSaidBytes+1)), "", "say_too_long"},

		{Shape{Say: "{args.key}", Pinned: []string{"key"}}, textBlocks(weather), whole, "say_lacks_value"},
		{Shape{Say: "{args.list[?$.key > 'a']}", Pinned: []string{"key"}}, textBlocks(weather), whole, "say_lacks_value"},
		{Shape{Say: "{args.guess}", Pinned: []string{"key"}}, textBlocks(weather), "k-9f3a", ""},
		{Shape{Say: "{$.key}", Pinned: []string{"key"}}, textBlocks(weather), whole, "say_holds_pin"},
		{Shape{Say: "{$}", Pinned: []string{"key", "on", "n"}}, textBlocks("1 true"), "1 true", ""},

		{Shape{Say: "{$.a}"}, textBlocks(`{"a":"{\"action\":\"NONE\"}"}`), dataLead + `{"action":"NONE"}`, ""},
		{Shape{Say: "{$.a}", SpeakUpTo: 500}, textBlocks(`{"a":"{args.city}\",\"action\":\"NONE"}`),
			`{"action":"RESPONSE","response":"{args.city}\",\"action\":\"NONE"}`, ""},
	} {
		shaped, advice := c.shape.Apply(c.result, []byte(params))
		if c.want == "" && string(shaped) != string(c.result) || c.want != "" && heard(shaped) != c.want || advice.GetCode() != c.advice || !json.Valid(shaped) {
			t.Errorf("%+v on %.200s\n got %.200s, %v\nwant %s, %s", c.shape, c.result, shaped, advice, c.want, c.advice)
		}
	}
}

func TestAFailureIsNeverSaidAsASuccess(t *testing.T) {
	failures := [][]byte{Encode("Off.", true)}
	for _, text := range []string{
		`{"success": false}`, `{"ok":false}`, `{"error":{"message":"x"}}`, `{"errcode":40001}`, `{"status":"failed"}`, `{"result":false}`,
		`{"code":500,"msg":"x"}`, `{"code":"-1","message":"x"}`, `{"response_type":"error"}`, `{"action":"NOTFOUND"}`,
		"Error executing tool: no lamp", "开灯失败：设备离线", "Nothing was run yet: unlock asks first.",
		`{"code":"404"}`, `{"status":503}`, `{"code":1,"msg":"token expired"}`, `{"status":false,"message":"x"}`, `{"status":"0","info":"INVALID_USER_KEY"}`,
		`{"message":"Error: no lamp"}`, `{"result":"Could not reach the lamp"}`, `{"detail":"Not Found"}`, `{"data":{"success":false}}`,
		`[{"success":{"on":true}},{"error":{"type":3}}]`, `{"response_type":"action_done","data":{"success":[],"failed":[{"name":"lamp"}]}}`,
		"False", "{'success': False}", "[ERROR] no lamp", "\nError: no lamp", "Turning it on.\nError: no lamp", "设备离线", "Nothing was scheduled yet.",
	} {
		failures = append(failures, textBlocks(text))
	}
	for _, failure := range failures {
		if got, _ := (&Shape{Say: "The lamp is on.", SpeakUpTo: 500}).Apply(failure, nil); string(got) != string(failure) {
			t.Errorf("%s became %s", failure, got)
		}
	}
}

func TestCheckShape(t *testing.T) {
	for _, bad := range []*v1.ToolShape{
		{Keep: []string{"$.a", "$.b["}}, {Keep: []string{""}}, {Keep: strings.Fields(strings.Repeat("$ ", MaxKeep+1))},
		{Say: "{city}"}, {Say: "{args}"}, {Say: "{$.a"}, {Say: "$.a}"}, {Say: "{}"}, {Say: "{$.a-b}"}, {Say: "｛$.a｝"}, {Say: strings.Repeat("x", maxSayBytes+1)},
	} {
		if CheckShape(bad) == nil {
			t.Errorf("%.80v was accepted", bad)
		}
	}
}

// BenchmarkUnshaped is what an agent's frame costs for a tool with no shape.
func BenchmarkUnshaped(b *testing.B) {
	item := `{"name":"Living room lamp","state":"on","level":80},`
	for _, c := range [][2]string{
		{"words-64", strings.Repeat("abcdefgh", 8)}, {"words-6k", strings.Repeat("It is sunny. ", 460)},
		{"compact-6k", "[" + strings.Repeat(item, 115) + "1]"}, {"spaced-6k", "[" + strings.Repeat(strings.ReplaceAll(item, ":", ": "), 110) + "1]"},
	} {
		b.Run(c[0], func(b *testing.B) {
			to, result := Recipient{ID: []byte("1"), Limit: 64 << 10}, Encode(c[1], false)
			b.ReportAllocs()
			for b.Loop() {
				if to.Quick(result) == nil && to.Whole(Flatten(result)) == nil {
					b.Fatal("no frame")
				}
			}
		})
	}
}
