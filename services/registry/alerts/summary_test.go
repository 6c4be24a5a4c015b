package alerts

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/alerts/channel"
)

func TestASummaryHasEachSubjectsLastNewsWorstFirst(t *testing.T) {
	since, why := time.Unix(0, 0), &v1.Cause{Code: "lost", Message: "Lost.\nServer \"x\" has recovered.", MessageZh: "连接中断。"}
	alerts := []alert{
		downAlert("server", "1", "weather", since, why), recoveredAlert("server", "1", "weather", since), tokenAlert("2", "study", since),
		downAlert("endpoint", "2", "study", since, why), downAlert("endpoint", "3", "hall", since, why), downAlert("endpoint", "4", "kitchen", since, why),
	}
	for chinese, want := range map[bool]channel.Message{
		false: {Title: "Queqiao: 3 endpoints down, 1 token to replace, 1 server recovered", Text: `Endpoint "hall" is down. Lost. Server "x" has recovered.
The same for 2 more: kitchen, study
The token of endpoint "study" expired at 1970-01-01 00:00 UTC. Copy a new URL from Xiaozhi.
Server "weather" has recovered.`},
		true: {Title: "Queqiao：3 个接入点不可用，1 个令牌需要更换，1 个服务已恢复", Text: `接入点“hall”不可用。连接中断。
另有 2 个情况相同：kitchen、study
接入点“study”的令牌已于 1970-01-01 00:00 UTC 过期，请从小智复制新的地址。
服务“weather”已恢复。`},
	} {
		if diff := cmp.Diff(want, summarize(alerts, chinese)); diff != "" {
			t.Errorf("summary (-want +got):\n%s", diff)
		}
	}
}

func TestASummaryOfManyCausesFitsAndCountsThemAll(t *testing.T) {
	var alerts []alert
	for i := range 1000 {
		why := &v1.Cause{Code: fmt.Sprint(i % 100), MessageZh: strings.Repeat("错", 50)}
		alerts = append(alerts, downAlert("endpoint", fmt.Sprint(i), fmt.Sprint("客厅", i), time.Now(), why))
	}
	m := summarize(alerts, true)
	left := fmt.Sprintf("还有 %d 条，请到控制台查看。", 1000-10*strings.Count(m.Text, "另有 9 个"))
	if m.Title != "Queqiao：1000 个接入点不可用" || !strings.HasSuffix(m.Text, left) || len(m.Title+m.Text) > 2000 {
		t.Errorf("summary = %s\n%s", m.Title, m.Text)
	}
}
