package notes

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"queqiao/pkg/toolset/search"
)

type question struct{ note, asked string }

func readQuestions(t testing.TB, file string) (all []question) {
	text, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if note, asked, ok := strings.Cut(strings.TrimSpace(line), " | "); ok {
			all = append(all, question{note, asked})
		}
	}
	return all
}

// Diary returns n notes about the people and places that the questions are about, which answer none of them.
func Diary(n int) (notes []string) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string {
		all := strings.Fields(words)
		return all[random.IntN(len(all))]
	}
	for range n {
		notes = append(notes, fmt.Sprintf("%d月%d号%s%s在%s%s%s", 1+random.IntN(12), 1+random.IntN(28), pick("早上 上午 中午 下午 晚上"),
			pick("我 爸爸 妈妈 爷爷 奶奶 儿子 女儿 老婆 姐姐 弟弟 同事 邻居 老师 宝宝 舅舅"),
			pick("家里 厨房 阳台 书房 卧室 公司 学校 超市 公园 医院 小区 车上 楼下 商场 图书馆"),
			pick("买了 看到了 找到了 收拾了 提到了 洗了 忘了带 很喜欢 弄坏了 借走了 想要 放好了"),
			pick("苹果 杯子 围巾 台灯 积木 饼干 袜子 报纸 耳机 椅子 毛巾 书包 风筝 花瓶 闹钟 手套 篮球 相册 枕头 玩具车")))
	}
	return notes
}

// hitRates returns the share of a file's questions whose note comes first, and among those that recall gives.
func hitRates(t testing.TB, file string, others []string) (first, given float64) {
	questions, index := readQuestions(t, file), &search.Texts{}
	for _, q := range questions {
		index.Add(q.note)
	}
	for _, note := range others {
		index.Add(note)
	}
	for i, q := range questions {
		hits := search.SearchTexts([]*search.Texts{index}, q.asked, maxRecalled, func(search.Hit) bool { return true })
		at := slices.IndexFunc(hits, func(hit search.Hit) bool { return hit.Text == i })
		if at == 0 {
			first++
		}
		if at >= 0 {
			given++
		} else if file == "tuning.txt" {
			t.Logf("%s misses %s", q.asked, q.note)
		}
	}
	return first / float64(len(questions)), given / float64(len(questions))
}

func TestRecallFindsSpokenChinese(t *testing.T) {
	t.Parallel()
	if first, given := hitRates(t, "tuning.txt", nil); first < 0.75 || given < 0.9 {
		t.Errorf("the note comes first for %.2f of the questions, and is given for %.2f", first, given)
	}
}

func BenchmarkHitRate(b *testing.B) {
	for _, file := range []string{"tuning.txt", "held-out.txt"} {
		for _, others := range []int{0, 9900} {
			b.Run(fmt.Sprintf("%s/others=%d", file, others), func(b *testing.B) {
				var first, given float64
				for b.Loop() {
					first, given = hitRates(b, file, Diary(others))
				}
				b.ReportMetric(100*first, "%first")
				b.ReportMetric(100*given, "%given")
			})
		}
	}
}
