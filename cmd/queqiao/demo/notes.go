package demo

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ownerHeader tells the notes server whose notes a session is for.
const ownerHeader = "X-Owner"

type noteArgs struct {
	Text string `json:"text" jsonschema:"What to remember"`
}

// newNotes returns a Streamable HTTP MCP server that keeps notes for each owner.
func newNotes() http.Handler {
	var mu sync.Mutex
	byOwner := map[string][]string{}
	answer := func(req *mcp.CallToolRequest, added ...string) (*mcp.CallToolResult, any, error) {
		mu.Lock()
		defer mu.Unlock()
		owner, text := req.Extra.Header.Get(ownerHeader), "There are no notes."
		if byOwner[owner] = append(byOwner[owner], added...); len(byOwner[owner]) > 0 {
			text = "The notes say: " + strings.Join(byOwner[owner], " ")
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "sample-notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "write_note", Description: "Keep a note. 记一条笔记。"},
		func(_ context.Context, req *mcp.CallToolRequest, args noteArgs) (*mcp.CallToolResult, any, error) {
			return answer(req, args.Text)
		})
	mcp.AddTool(server, &mcp.Tool{Name: "read_notes", Description: "Read all notes. 读取全部笔记。"},
		func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			return answer(req)
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}
