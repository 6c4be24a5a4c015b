package dialrelay

import (
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"queqiao/pkg/bus"
	"queqiao/pkg/rawjson"
)

// What one socket may report, since it goes to every runner: a short sentence, from many calls at once.
const (
	maxProgressBytes  = 4 << 10
	progressPerSecond = 100
	progressBurst     = 256
)

// ProgressReporter returns a function that passes the params of one socket's progress
// notifications to the runners. It drops those that are too large or come too fast.
func ProgressReporter(conn *nats.Conn, serverID string) func(params []byte) {
	pace := rate.NewLimiter(progressPerSecond, progressBurst)
	return func(params []byte) {
		if len(params) <= maxProgressBytes && pace.Allow() {
			_ = conn.Publish(bus.DialInSubjects(serverID).Progress(), params) // progress may be lost
		}
	}
}

// OnProgress passes what any of a server's sockets reports to progress, as valid JSON, until stop is called.
func OnProgress(conn *nats.Conn, serverID string, progress func(params []byte)) (stop func(), err error) {
	return subscribe(conn, bus.DialInSubjects(serverID).Progress(), func(msg *nats.Msg) {
		if rawjson.Valid(msg.Data) {
			progress(msg.Data)
		}
	})
}
