package dialin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
)

// BenchmarkCallThroughOneSocket has one agent make 32 calls at once for each core, to a peer that answers instantly.
func BenchmarkCallThroughOneSocket(b *testing.B) {
	hosted, agent := host(b)
	conn, resp, err := websocket.DefaultDialer.Dial(dialURL(hosted.URL), nil)
	if err != nil {
		b.Fatal(err)
	}
	defer resp.Body.Close()
	defer conn.Close()
	go echo(conn)
	text := strings.Repeat("x", 64)
	arguments := `{"text":"` + text + `"}`
	harness.ExpectCall(b, agent, "echo", arguments, text)

	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if result, err := agent.Call(b.Context(), "echo", arguments); result.Text != text {
				b.Errorf("echo = %q, %v", result.Text, err)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}

func echo(conn *websocket.Conn) {
	for {
		_, frame, err := conn.ReadMessage()
		if err != nil {
			return
		}
		request := gjson.ParseBytes(frame)
		result := `{"protocolVersion":"2024-11-05","tools":[{"name":"echo"}]}` // serves initialize and tools/list
		if text := request.Get("params.arguments.text"); text.Exists() {
			result = `{"content":[{"type":"text","text":` + text.Raw + `}]}`
		}
		if id := request.Get("id"); id.Exists() {
			_ = conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id.Raw, result)) // the next read fails too
		}
	}
}
