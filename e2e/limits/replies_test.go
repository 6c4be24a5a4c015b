package limits_test

import (
	"fmt"
	"testing"

	"queqiao/e2e/harness"
)

func TestLargeDeepAndEndlessReplies(t *testing.T) {
	t.Parallel()
	b := startBridge(t, replyGrowth)
	for _, reply := range []struct {
		tool string
		size int
		want string
	}{
		{"text", 32*mib - kib, "ticket="},
		{"text", 32 * mib, "over 32 MiB"},
		{"nested", 9990, `{"deep":[[[`},
		{"nested", 400_000, "outcome is unknown"},
		{"endless_json", 0, "over 32 MiB"},
		{"endless_line", 0, "over 32 MiB"},
		{"endless_event", 0, "over 32 MiB"},
	} {
		t.Run(fmt.Sprint(reply.tool, " ", reply.size), func(t *testing.T) {
			harness.ExpectCall(t, b.agent, reply.tool, fmt.Sprintf(`{"size":%d}`, reply.size), reply.want)
		})
	}
	b.expectUnharmed(t)
}
