package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	"queqiao/pkg/backoff"
)

// A reading is the bytes of text that a model gets for each reply, through one bridge.
type reading struct {
	name  string
	bytes []int
}

func total(bytes []int) (sum int) {
	for _, n := range bytes {
		sum += n
	}
	return sum
}

// readAll returns the readings of the replies as they are sent, through the other bridges, and through Queqiao without and with `keep`.
func readAll(ctx context.Context, queqiao bridge, others []bridge) ([]reading, error) {
	readings := []reading{{name: "as sent"}}
	for _, r := range replies() {
		readings[0].bytes = append(readings[0].bytes, len(strings.Join(r.blocks, "")))
	}
	for i, b := range slices.Concat(others, []bridge{queqiao, {name: "with keep", command: queqiao.command}}) {
		bytes, err := readThrough(ctx, b, i >= len(others), i > len(others))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.name, err)
		}
		readings = append(readings, reading{b.name, bytes})
	}
	return readings, nil
}

// reportBytes prints a Markdown table. Its ratios are to the last of the other bridges, or else to what was sent.
func reportBytes(out io.Writer, readings []reading) {
	row := func(label string, cell func(reading) any) {
		fmt.Fprintf(out, "| %s |", label)
		for _, r := range readings {
			fmt.Fprintf(out, " %v |", cell(r))
		}
		fmt.Fprintln(out)
	}
	row("reply", func(r reading) any { return r.name })
	fmt.Fprintf(out, "|---|%s\n", strings.Repeat("--:|", len(readings)))
	for i, reply := range replies() {
		row(reply.tool+": "+reply.style, func(r reading) any { return r.bytes[i] })
	}
	base, keepable := readings[len(readings)-3], slices.IndexFunc(replies(), func(r reply) bool { return r.keep == nil })
	row("all", func(r reading) any { return total(r.bytes) })
	for _, part := range []struct {
		label string
		end   int
	}{{"all", len(base.bytes)}, {"the JSON replies", keepable}} {
		row(part.label+", to "+base.name, func(r reading) any {
			return fmt.Sprintf("%.2f", float64(total(r.bytes[:part.end]))/float64(total(base.bytes[:part.end])))
		})
	}
}

func readThrough(ctx context.Context, b bridge, httpTools, keep bool) ([]int, error) {
	dir, err := os.MkdirTemp("", "queqiao-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	sockets := make(chan *websocket.Conn, 1)
	far := httptest.NewServer(replyHandler(httpTools, sockets))
	defer far.Config.Close()
	config := filepath.Join(dir, "xiaozhi.config.json")
	if err := writeReplyConfig(config, far.URL, httpTools, keep); err != nil {
		return nil, err
	}
	running, err := b.start(dir, config, nil)
	if err != nil {
		return nil, err
	}
	defer running.stop()
	for {
		select {
		case conn := <-sockets:
			stop := context.AfterFunc(ctx, func() { conn.Close() })
			bytes, err := callEach(ctx, &socket{conn: conn})
			stop()
			conn.Close()
			if err == nil || errors.Is(err, errFactLost) { // else the bridge may dial again, as Queqiao does when its tools change
				return bytes, err
			}
		case <-running.exited:
			return nil, fmt.Errorf("it exited:\n%s", running.logTail())
		case <-ctx.Done():
			return nil, fmt.Errorf("not every tool answered:\n%s", running.logTail())
		}
	}
}

var errFactLost = errors.New("a result lacks what it must say")

func callEach(ctx context.Context, s *socket) (bytes []int, err error) {
	if _, err := s.request(initializeRequest); err != nil {
		return nil, err
	}
	for all := replies(); len(bytes) < len(all); {
		list, err := s.request(`"tools/list","params":{}`)
		if err != nil {
			return nil, err
		}
		next, names := all[len(bytes)], list.Get("tools.#.name").Array()
		// Some bridges put the server's name before the tool's.
		i := slices.IndexFunc(names, func(name gjson.Result) bool { return strings.HasSuffix(name.Str, next.tool) })
		if i < 0 {
			if !backoff.Sleep(ctx, 100*time.Millisecond) {
				return nil, ctx.Err()
			}
			continue
		}
		result, err := s.request(`"tools/call","params":{"name":` + names[i].Raw + `,"arguments":{}}`)
		if err != nil {
			return nil, err
		}
		var text string
		for _, block := range result.Get("content.#.text").Array() {
			text += block.Str
		}
		if !strings.Contains(text, next.fact) {
			return nil, fmt.Errorf("%w: %s: %.300s", errFactLost, next.tool, text)
		}
		bytes = append(bytes, len(text))
	}
	return bytes, nil
}

// replyHandler plays Xiaozhi, an MCP server and an HTTP API.
func replyHandler(httpTools bool, sockets chan<- *websocket.Conn) http.Handler {
	mux, tools := http.NewServeMux(), mcp.NewServer(&mcp.Implementation{Name: "replies", Version: "1"}, nil)
	mux.Handle("/tools", harness.MCPHandler(tools))
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
			sockets <- conn
		}
	})
	for _, r := range replies() {
		if httpTools && r.mediaType != "" {
			mux.HandleFunc("/"+r.tool, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", r.mediaType)
				_, _ = io.WriteString(w, r.blocks[0])
			})
			continue
		}
		result := &mcp.CallToolResult{}
		for _, block := range r.blocks {
			result.Content = append(result.Content, &mcp.TextContent{Text: block})
		}
		tools.AddTool(&mcp.Tool{Name: r.tool, Description: r.style, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return result, nil })
	}
	return mux
}

func writeReplyConfig(path, base string, httpTools, keep bool) error {
	type object = map[string]any
	shapes, requests := object{}, object{}
	for _, r := range replies() {
		if r.keep != nil {
			shapes[r.tool] = object{"keep": r.keep}
		}
		if r.mediaType != "" {
			requests[r.tool] = object{"path": "/" + r.tool}
		}
	}
	server := object{"type": "http", "url": base + "/tools"}
	servers := object{"replies": server}
	if keep {
		server["tools"] = shapes
	}
	if httpTools {
		servers["site"] = object{"type": "http-tools", "url": base, "httpTools": requests}
	}
	data, err := json.Marshal(object{"mcpEndpoint": []string{endpointURL(base, 0)}, "mcpServers": servers})
	return errors.Join(err, os.WriteFile(path, data, 0o600))
}
