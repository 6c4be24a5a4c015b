package telemetry

import (
	"log/slog"
	"strings"
	"testing"

	"queqiao/pkg/cause"
)

func TestOnlyThePlainLogFollowsTheLanguage(t *testing.T) {
	for _, test := range []struct {
		language string
		json     bool
		want     string
	}{
		{"zh", false, " INF 已停止 role=api calls=2\n"},
		{"en", false, " INF stopped role=api calls=2\n"},
		{"zh", true, `"msg":"stopped","role":"api","calls":2}` + "\n"},
	} {
		t.Setenv("QUEQIAO_LANG", test.language)
		var out strings.Builder
		NewLog(&out, slog.LevelInfo, test.json).With("role", "api").Info("stopped", cause.InChinese("已停止"), "calls", 2)
		if !strings.HasSuffix(out.String(), test.want) {
			t.Errorf("in %s, logged %q, want it to end with %q", test.language, &out, test.want)
		}
	}
}
