package notes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestSplitKeepsEachPartWithItsContext(t *testing.T) {
	t.Parallel()
	sentence := strings.Repeat("水", 199) + "。"
	for text, want := range map[string][]string{
		"# 手册\r\n\r\n##保修\r\n保修多久？\r\n\r\n两年。\r\n## 退货\r\n七天。": {"手册 > 保修\n保修多久？\n两年。", "手册 > 退货\n七天。"},
		"# 只有标题\n# 另一个\n":                           {"只有标题", "另一个"},
		"# 脚本\n```sh\n# a comment\n```\n":           {"脚本\n# a comment"},
		"价目\n\n| 名 | 价 |\n|---|--:|\n| 茶 | 5 |\n":   {"价目\n| 名 | 价 |\n| 茶 | 5 |"},
		"名 | 价\n-|-\n" + sentence + "\n" + sentence: {"名 | 价\n" + sentence, "名 | 价\n" + sentence},
		sentence + sentence:                         {sentence, sentence},
		" \n\n---\n":                                nil,
	} {
		if diff := cmp.Diff(want, slices.Collect(split(text))); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func TestSplitKeepsAQuestionWithItsAnswer(t *testing.T) {
	t.Parallel()
	for _, gap := range []string{"\n", "\n\n"} {
		var text string
		for i := range 40 {
			text += fmt.Sprintf("**问%d：%s？**%s答%[1]d：可以。%[3]s", i, strings.Repeat("这样", i%25), gap)
		}
		for part := range split(text) {
			if !strings.HasPrefix(part, "**问") || !strings.HasSuffix(part, "可以。") {
				t.Errorf("a part is %q", part)
			}
		}
	}
}

func TestSplitLeavesOutEmbeddedPictures(t *testing.T) {
	t.Parallel()
	got := slices.Collect(split("按这里 ![开关](data:image/png;base64," + strings.Repeat("iVBOR+/w0K", 500) + "==) 开机。"))
	if want := []string{"按这里 ![开关]() 开机。"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSplitLosesNoTextAndKeepsToTheLimit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	marks := []string{"\n", "\n\n", "\n# ", "\n### ", "\n###### ", "。", "？\n", " ", "\n|---|\n", "\n```\n", "\n| "}
	for range 100 {
		var text strings.Builder
		next := '一' // each character is used once
		for range 30 {
			text.WriteString(marks[random.IntN(len(marks))])
			for range random.IntN(1 + random.IntN(2)*500) {
				text.WriteRune(next)
				next++
			}
		}
		kept := map[rune]bool{}
		for part := range split(text.String()) {
			if size := utf8.RuneCountInString(part); size == 0 || size > maxNoteRunes {
				t.Fatalf("a part has %d characters", size)
			}
			for _, r := range part {
				kept[r] = true
			}
		}
		for r := '一'; r < next; r++ {
			if !kept[r] {
				t.Fatalf("%c is lost", r)
			}
		}
	}
}
