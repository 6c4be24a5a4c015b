package schedule

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	contractions = strings.NewReplacer("今晚", "今天晚上", "明早", "明天早上", "明晚", "明天晚上")
	daysAhead    = map[string]int{"today": 0, "今天": 0, "tomorrow": 1, "明天": 1, "后天": 2}
	chineseDate  = regexp.MustCompile(`^(\d{4})年(\d{1,2})月(\d{1,2})[日号]`)

	// partsOfDay have their first and last hour. 晚上12点 is in none, since it does not say which date it means.
	partsOfDay = map[string][2]int{
		"": {13, 23}, "am": {0, 11}, "pm": {12, 23},
		"凌晨": {0, 6}, "早上": {3, 11}, "上午": {3, 11}, "中午": {11, 14}, "下午": {12, 19}, "晚上": {17, 23},
	}
	// spokenClock has what comes before, a part of the day, the hour, the minutes in three forms, and am or pm.
	spokenClock = regexp.MustCompile(`^(.*?[^\d:])??(凌晨|早上|上午|中午|下午|晚上)? *(\d{1,2})(?::(\d\d)(?::00)?|点(?:(半)|(\d\d?)分?)?)? *((?i:[ap]m))?$`)
)

// inFigures rewrites the words that a model takes over from its user, as in "tomorrow 7 pm" and 明早7点半.
// What it does not know, or could read in two ways, it leaves as it is.
func inFigures(at string, today time.Time) string {
	at = chineseDate.ReplaceAllString(contractions.Replace(at), "$1-$2-$3 ")
	for word, days := range daysAhead {
		if len(at) > len(word) && strings.EqualFold(at[:len(word)], word) {
			at = today.AddDate(0, 0, days).Format(time.DateOnly) + " " + strings.TrimPrefix(strings.TrimLeft(at[len(word):], ", "), "at ")
		}
	}
	parts := spokenClock.FindStringSubmatch(at)
	if parts == nil {
		return at
	}
	part := parts[2] + strings.ToLower(parts[7])
	hours, known := partsOfDay[part]
	if !known || part == "" && !strings.Contains(at, "点") {
		return at
	}
	said, _ := strconv.Atoi(parts[3]) // the pattern has only digits there
	minutes := cmp.Or(parts[4], parts[6], strings.ReplaceAll(parts[5], "半", "30"))
	for hour := hours[0]; hour <= hours[1]; hour++ {
		if hour == said || part != "" && said > 0 && hour%12 == said%12 && said <= 12 {
			return strings.TrimSpace(fmt.Sprintf("%s %d:%02s", strings.TrimSpace(parts[1]), hour, minutes))
		}
	}
	return at
}
