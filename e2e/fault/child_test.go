package fault_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
)

// childVariable turns the test binary into a stdio MCP server, which answers nothing more once "deadlock" is called.
const childVariable = "FAULT_STDIO_CHILD"

func runChild() {
	server, out := harness.NewMCPServer(), &childOutput{}
	harness.AddTool(server, "deadlock", func(context.Context, json.RawMessage) string {
		out.stuck.Store(true)
		return ""
	})
	in, feed := io.Pipe()
	go func() { _ = server.Run(context.Background(), &mcp.IOTransport{Reader: in, Writer: out}) }()
	_, _ = io.Copy(feed, os.Stdin) // ends when the toolrunner does
	os.Exit(0)
}

type childOutput struct{ stuck atomic.Bool }

func (o *childOutput) Write(p []byte) (int, error) {
	if o.stuck.Load() {
		return len(p), nil
	}
	return os.Stdout.Write(p)
}

func (o *childOutput) Close() error { return nil }
