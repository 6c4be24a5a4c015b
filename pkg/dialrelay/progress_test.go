package dialrelay

import (
	"testing"
	"time"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
)

func TestASocketsProgressIsBounded(t *testing.T) {
	t.Parallel()
	conn := natstest.NewServer(t).Connect(t)
	heard, err := conn.SubscribeSync(bus.DialInSubjects("server").Progress())
	if err != nil {
		t.Fatal(err)
	}
	passed := func(count, size int) int {
		report, params := ProgressReporter(conn, "server"), make([]byte, size)
		before, _, _ := heard.Pending()
		for range count {
			report(params)
		}
		if err := conn.FlushTimeout(time.Minute); err != nil {
			t.Fatal(err)
		}
		after, _, _ := heard.Pending()
		return after - before
	}
	if got := passed(256, 4<<10); got != 256 {
		t.Errorf("%d of 256 messages of the largest size passed", got)
	}
	if got := passed(1, 512<<10); got != 0 {
		t.Error("a message of 512 KiB passed")
	}
	start := time.Now()
	if got := passed(50_000, 10); got > 256+int(100*time.Since(start).Seconds())+1 {
		t.Errorf("%d messages passed in %v", got, time.Since(start))
	}
}
