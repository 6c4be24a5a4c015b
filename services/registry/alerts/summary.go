package alerts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"queqiao/services/registry/alerts/channel"
	"queqiao/services/registry/store/db"
)

const (
	// maxSummaryBytes leaves room for the title in WeCom's 2,048, the least that any service takes.
	maxSummaryBytes = 1700
	// maxListBytes is about ten names, or a few lines on a phone.
	maxListBytes = 200
)

// A headline counts the alerts of one type.
type headline struct{ alertType, one, many, zh string }

// headlines are in the order in which a summary has them: the worst first.
var headlines = []headline{
	{"endpoint.down", "1 endpoint down", "%d endpoints down", "%d 个接入点不可用"},
	{"server.down", "1 server down", "%d servers down", "%d 个服务不可用"},
	{scheduleType, "1 scheduled call failed", "%d scheduled calls failed", "%d 个定时任务失败"},
	{tokenType, "1 token to replace", "%d tokens to replace", "%d 个令牌需要更换"},
	{"endpoint.recovered", "1 endpoint recovered", "%d endpoints recovered", "%d 个接入点已恢复"},
	{"server.recovered", "1 server recovered", "%d servers recovered", "%d 个服务已恢复"},
}

// word makes one message of queued alerts. A webhook is given one at a time.
func (to destination) word(queued []db.OldestAlertsRow) (channel.Message, error) {
	if to.IsWebhook() {
		return channel.Message{ID: queued[0].ID, JSON: queued[0].Body}, nil
	}
	alerts := make([]alert, len(queued))
	for i, row := range queued {
		if err := json.Unmarshal(row.Body, &alerts[i]); err != nil {
			return channel.Message{}, fmt.Errorf("read alert %s: %w", row.ID, err)
		}
	}
	return summarize(alerts, to.chinese), nil
}

// summarize words alerts, oldest first, for a person. The title counts them all, and always has
// "Queqiao", for robots that demand a keyword. The text has as much as fits.
func summarize(alerts []alert, chinese bool) channel.Message {
	say := func(en, zh string) string {
		if chinese {
			return zh
		}
		return en
	}
	groups, counts, left := group(alerts), map[string]int{}, 0
	var lines []string
	size := 0
	for _, same := range groups {
		counts[same[0].Type] += len(same)
		// A server's error may have line breaks, with which it could pass for another alert.
		text := strings.Join(strings.Fields(say(same[0].Text, same[0].TextZH)), " ")
		if others := same[1:]; len(others) > 0 {
			text += fmt.Sprintf(say("\nThe same for %d more: %s", "\n另有 %d 个情况相同：%s"), len(others), names(others, say(", ", "、")))
		}
		if size += len(text) + 1; size > maxSummaryBytes && len(lines) > 0 {
			left += len(same)
		} else {
			lines = append(lines, text)
		}
	}
	if left > 0 {
		lines = append(lines, fmt.Sprintf(say("And %d more. See the console.", "还有 %d 条，请到控制台查看。"), left))
	}
	var parts []string
	for _, h := range headlines {
		if count := counts[h.alertType]; count == 1 && !chinese {
			parts = append(parts, h.one)
		} else if count > 0 {
			parts = append(parts, fmt.Sprintf(say(h.many, h.zh), count))
		}
	}
	title := cmp.Or(strings.Join(parts, say(", ", "，")), say("test", "测试"))
	return channel.Message{Title: say("Queqiao: ", "Queqiao：") + title, Text: strings.Join(lines, "\n")}
}

// group keeps the last alert about each subject, and gathers those of one type and cause.
func group(alerts []alert) (groups [][]alert) {
	type about struct {
		id    string
		token bool
	}
	latest := map[about]alert{}
	for _, a := range alerts {
		latest[about{a.Data.ID, a.Type == tokenType}] = a
	}
	type news struct{ alertType, detail string }
	byNews := map[news][]alert{}
	for _, a := range latest {
		key := news{a.Type, a.Data.Cause + a.Data.ExpireTime.String()}
		byNews[key] = append(byNews[key], a)
	}
	byName := func(a, b alert) int {
		return cmp.Or(cmp.Compare(a.Data.Name, b.Data.Name), cmp.Compare(a.Data.ID, b.Data.ID))
	}
	for _, same := range byNews {
		slices.SortFunc(same, byName)
		groups = append(groups, same)
	}
	rank := func(a alert) int {
		return slices.IndexFunc(headlines, func(h headline) bool { return h.alertType == a.Type })
	}
	slices.SortFunc(groups, func(a, b []alert) int { return cmp.Or(rank(a[0])-rank(b[0]), len(b)-len(a), byName(a[0], b[0])) })
	return groups
}

func names(alerts []alert, separator string) string {
	var listed []string
	size := 0
	for _, a := range alerts {
		if size += len(a.Data.Name) + len(separator); size > maxListBytes {
			listed = append(listed, "…")
			break
		}
		listed = append(listed, a.Data.Name)
	}
	return strings.Join(listed, separator)
}
