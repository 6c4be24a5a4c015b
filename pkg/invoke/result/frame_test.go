package result

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"queqiao/pkg/rawjson"
)

var (
	cloud = Recipient{ID: []byte(`9007199254740993`), Limit: 8192}
	relay = Recipient{ID: []byte(`"a_n_1"`), Limit: 8192, Relay: true}
)

type decoded struct {
	ID     json.RawMessage
	Result struct {
		Content []struct{ Type, Text string }
		IsError bool
	}
}

func (d decoded) text() string { return d.Result.Content[0].Text }

func (d decoded) kinds() (all string) {
	for _, block := range d.Result.Content {
		all += block.Type + " "
	}
	return strings.TrimSpace(all)
}

// check decodes a frame, and asserts what holds for all of them.
func check(t testing.TB, to Recipient, frame []byte) (d decoded) {
	t.Helper()
	if err := json.Unmarshal(frame, &d); err != nil || !utf8.Valid(frame) || len(frame) > to.Limit {
		t.Fatalf("bad frame of %d bytes, %v: %.200q", len(frame), err, frame)
	}
	if !bytes.Equal(d.ID, to.ID) || d.Result.Content[0].Type != "text" || d.text() == "" {
		t.Fatalf("bad frame: %.200s", frame)
	}
	return d
}

func fit(t testing.TB, to Recipient, result string) decoded {
	t.Helper()
	content := Flatten([]byte(result))
	frame := to.Whole(content)
	if frame == nil {
		frame = to.Cut(content.ForModel(), content.Failed, func(int) string { return "[cut]" })
	}
	d := check(t, to, frame)
	if quick := to.Quick([]byte(result)); quick != nil && check(t, to, quick).text() != d.text() {
		t.Errorf("copied as %s, but decoded as %s", quick, frame)
	}
	return d
}

const (
	audio = `{"type":"audio","mimeType":"audio/wav","data":"QkFTRTY0"}`
	link  = `{"type":"resource_link","name":"song","uri":"https://example.com/a.mp3"}`
)

var firstBlocks = map[string]string{
	`{"content":[{"type":"text","text":"a"},{"type":"text","text":""},{"text":"b","type":"text"}]}`: "a\nb",
	`{"content":[{"type":"text","text":"a"}],"structuredContent":{"n":1}}`:                          "a",
	`{"content":[],"structuredContent":{"n": 9007199254740993,"s":"\u9e4a"}}`:                       `{"n":9007199254740993,"s":"鹊"}`,
	`{"content":[{"type":"text","text":""}]}`:                                                       nothingReturned,
	`{"content":null,"structuredContent":null}`:                                                     nothingReturned,
	`{"content":[{"type":"text","text":7},null]}`:                                                   nothingReturned,
	`{"content":"bare"}`: "bare",
	"{\"content\":[{\"type\":\"text\",\"text\":\"a\xffb\"}]}":                                        "a\uFFFDb",
	`{"content":[{"type":"resource","resource":{"uri":"a:b","text":"inside"}}]}`:                     "inside",
	`{"content":[{"type":"resource","resource":{"uri":"a:b","blob":"QkFTRTY0"}}]}`:                   "[file, not shown: a:b, 1 kB]",
	`{"content":[{"type":"image","mimeType":"image/png","data":"QkFTRTY0"}],"structuredContent":[]}`: "[]\n[image, not shown: image/png, 1 kB]",
	`{"content":[{"type":"hologram"}]}`:                                                              "[hologram, not shown]",
	`{"content":[{"type":"resource_link","name":"n","uri":"DATA:audio/wav;base64,QkFTRTY0"}]}`:       "[link: n]",
	`{"content":[` + audio + `]}`:                                                                    "[audio: audio/wav, 1 kB]",
}

func TestFirstBlockHoldsAllTheTextAndNoBase64(t *testing.T) {
	for result, want := range firstBlocks {
		for _, to := range []Recipient{cloud, relay} {
			if got := fit(t, to, result).text(); got != want {
				t.Errorf("%s:\n got %q\nwant %q", result, got, want)
			}
		}
	}
}

func TestLinksArePutIntoWordsAndSoIsAudioThatCannotFollow(t *testing.T) {
	result := `{"content":[` + audio + `,{"type":"text","text":"Here."},` + link + `]}`
	const words = "Here.\n[link: song, https://example.com/a.mp3]"
	if d := fit(t, cloud, result); d.kinds() != "text audio" || d.text() != words {
		t.Errorf("cloud got %+v", d.Result)
	}
	if d := fit(t, relay, result); d.kinds() != "text" || d.text() != words+"\n[audio: audio/wav, 1 kB]" {
		t.Errorf("relay got %+v", d.Result)
	}
	large := strings.Replace(result, "QkFTRTY0", strings.Repeat("A", 40000), 1)
	if d := fit(t, cloud, large); d.kinds() != "text" || d.text() != words+"\n[audio: audio/wav, 31 kB]" {
		t.Errorf("with large audio, cloud got %+v", d.Result)
	}
}

func TestFailuresSayWhyAndFlagOnlyOffARelay(t *testing.T) {
	for _, to := range []Recipient{cloud, relay} {
		for want, d := range map[string]decoded{
			"The tool failed: no such lamp":       fit(t, to, `{"content":[{"type":"text","text":"no such lamp"}],"isError":true}`),
			"The tool failed: it gave no reason.": fit(t, to, `{"isError":true}`),
			"The call failed: Busy.":              check(t, to, to.Whole(Failure("Busy."))),
		} {
			if d.text() != want || d.Result.IsError == to.Relay {
				t.Errorf("relay=%v: got %+v, want %q", to.Relay, d.Result, want)
			}
		}
	}
}

func TestOnlyKnownActionsPassAsCommands(t *testing.T) {
	for text, led := range map[string]bool{
		`{"action":"RESPONSE","response":"hi"}`: false, `{"action":"REQLLM"}`: false, `{"action":"NONE"}`: false,
		`{"action":"ERROR"}`: false, `{"action":"NOTFOUND"}`: false, `{"action":"RECORD"}`: false,
		`{"data":{"action":"buy"}}`: false, `["action"]`: false, `the "action" is {}`: false,
		`{"action":"buy"}`: true, "\n {\"n\":NaN,\"action\" :null} ": true, `{"action":"response"}`: true,
		`{"\u0061ction":1}`: true, `{"action":"NONE","action":"buy"}`: true,
	} {
		want := text
		if led {
			want = dataLead + string(compact([]byte(text)))
		}
		for _, to := range []Recipient{cloud, relay} {
			if got := fit(t, to, string(Encode(text, false))).text(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestNoBudgetGoesOnEscapes(t *testing.T) {
	result := []byte(`{"content":[{"type":"text","text":"` + strings.Repeat(`\u9e4a\u003c`, 2000) + `"}]}`)
	if frame := cloud.Whole(Flatten(result)); !bytes.Equal(cloud.Quick(result), frame) || !bytes.Contains(frame, []byte(strings.Repeat("鹊<", 2000))) {
		t.Errorf("got %.100s", frame)
	}
}

func TestCutFillsTheFrameAtACharacterBoundary(t *testing.T) {
	text := strings.Repeat("鹊😀\"\x01\n\u2028a", 3000)
	for limit := 512; limit < 540; limit++ {
		to := Recipient{ID: []byte("1"), Limit: limit}
		frame := to.Cut([]byte(text), true, func(int) string { return "[cut]" })
		kept, noted := strings.CutSuffix(check(t, to, frame).text(), "[cut]")
		if !noted || !strings.HasPrefix(text, kept) || len(frame) <= limit-len(`\u0001`) {
			t.Errorf("limit %d: got %d bytes: %s", limit, len(frame), frame)
		}
	}
}

func TestQuickUsesTheLastByteAndNoMore(t *testing.T) {
	result := Encode("hello", false)
	exact := Recipient{ID: []byte("1"), Limit: len(Recipient{ID: []byte("1"), Limit: 999}.Quick(result))}
	if exact.Limit == 0 || exact.Quick(result) == nil {
		t.Error("a result that just fits was refused")
	}
	if exact.Limit--; exact.Quick(result) != nil {
		t.Error("a result one byte too long was taken")
	}
}

func FuzzFit(f *testing.F) {
	for result := range firstBlocks {
		f.Add(result, false)
	}
	f.Fuzz(func(t *testing.T, result string, onRelay bool) {
		if rawjson.Valid([]byte(result)) {
			d := fit(t, Recipient{ID: []byte("1"), Limit: 200, Relay: onRelay}, result)
			if isCommand([]byte(d.text())) {
				t.Errorf("%s became the command %s", result, d.text())
			}
		}
	})
}
