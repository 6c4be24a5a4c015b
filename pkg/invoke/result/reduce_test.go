package result

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func textBlock(text string) string { return `{"type":"text","text":"` + text + `"}` }

func binaryBlock(kind string, size int) string {
	return `{"type":"` + kind + `","mimeType":"a/b","data":"` + strings.Repeat("A", size) + `"}`
}

func resultOf(blocks ...string) string { return `{"content":[` + strings.Join(blocks, ",") + `]}` }

func TestAnAgentReadsTheSameOfAReducedResult(t *testing.T) {
	results := []string{
		resultOf(audio, textBlock("Here."), link),
		resultOf(textBlock("A screenshot."), binaryBlock("image", 600_000)),
		resultOf(binaryBlock("image", 600_000), audio),
		resultOf(textBlock("Listen."), binaryBlock("audio", 600_000)),
		`{"isError":true,"content":[` + binaryBlock("image", 9000) + `,` + textBlock("no") + `]}`,
		`{"isError":true}`,
	}
	for result := range firstBlocks {
		results = append(results, result)
	}
	for _, result := range results {
		reduced := Reduce([]byte(result), cloud.Limit, MaxTextBytes)
		if len(reduced) > 300 {
			t.Errorf("%.100s kept %d bytes", result, len(reduced))
		}
		for _, to := range []Recipient{cloud, relay} {
			if diff := cmp.Diff(fit(t, to, result), fit(t, to, string(reduced))); diff != "" {
				t.Errorf("%.100s: %s", result, diff)
			}
		}
	}
}

func TestStructuredContentThatRepeatsABlockHasNoBase64(t *testing.T) {
	data := strings.Repeat("QkFT/TY0", 1000)
	for _, block := range []string{`{"type":"image","data":"` + data + `"}`, `{"type":"resource","resource":{"blob":"` + data + `"}}`} {
		structured := `{"width":640,"data":"` + strings.ReplaceAll(data, "/", `\/`) + `","src":["data:a/b;base64,` + data + `"],"name":"a \"b\", c"}`
		got := fit(t, cloud, `{"content":[`+block+`],"structuredContent":`+structured+`}`).text()
		if want := `{"width":640,"data":"(not shown)","src":["(not shown)"],"name":"a \"b\", c"}` + "\n["; !strings.HasPrefix(got, want) {
			t.Errorf("got %.300s", got)
		}
	}
}

func TestReduceKeepsTheFirstTextAndEveryDescription(t *testing.T) {
	const limit = 1 << 20
	note, full := fmt.Sprintf(textLeftOut, 1), strings.Repeat("x", limit)
	more := strings.Repeat("y", slackBytes+1)
	for _, c := range []struct{ result, want string }{
		{resultOf(textBlock(full + more[1:])), full + more[1:]},
		{resultOf(textBlock(full), textBlock(more)), full + note},
		{resultOf(textBlock(full[1:] + "鹊桥" + more)), full[1:] + "鹊" + note},
		{resultOf(textBlock(full+more), binaryBlock("image", 4), audio), full + "\n[image, not shown: a/b, 1 kB]\n[audio: audio/wav, 1 kB]" + note},
		{`{"structuredContent":"` + full + more + `"}`, `"` + full[1:] + note},
	} {
		reduced := Reduce([]byte(c.result), cloud.Limit, limit)
		if again := Reduce(reduced, cloud.Limit, limit); !bytes.Equal(again, reduced) {
			t.Errorf("reducing %d bytes again left %d", len(reduced), len(again))
		}
		if got := string(Flatten(reduced).Text()); got != c.want {
			t.Errorf("got %d bytes that end %q, want %d that end %q", len(got), got[max(len(got)-200, 0):], len(c.want), c.want[len(c.want)-200:])
		}
	}
	endless := resultOf(strings.Repeat(`{"type":"a"},`, 300_000) + audio)
	if reduced := Reduce([]byte(endless), cloud.Limit, limit); len(reduced) > 2*limit || !strings.Contains(string(reduced), "Only the first") {
		t.Errorf("descriptions took %d bytes", len(reduced))
	}
}
