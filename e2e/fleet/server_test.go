package fleet_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	// Every agent calls calledTool. The group leaves newTool out until it is edited.
	calledTool, newTool = "tell_story", "sing"
	answerPrefix        = "ran "
)

var toolNames = []string{calledTool, newTool, "get_weather", "set_alarm", "ask_riddle", "play_music"}

func answer(call, child string) string { return answerPrefix + call + " for " + child }

// A toolServer is an MCP server that counts each call's executions. It does far less
// than the go-sdk's, so that the cores go to the cluster.
type toolServer struct {
	mu   sync.Mutex
	runs map[string]int
	// repeats counts executions after a call's first.
	repeats int
}

func (s *toolServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	request, result := gjson.ParseBytes(body), "{}"
	switch request.Get("method").Str {
	case "initialize":
		result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"toys","version":"1"}}`
	case "tools/list":
		result = toolList()
	case "tools/call":
		arguments := request.Get("params.arguments")
		call := strings.Clone(arguments.Get("call").Str)
		s.count(call)
		result = fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, answer(call, arguments.Get("child").Str))
	}
	id := request.Get("id")
	if !id.Exists() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id.Raw, result)
}

func toolList() string {
	var tools []string
	for _, name := range toolNames {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"description":"Says which call it ran, and for which child.","inputSchema":`+
			`{"type":"object","properties":{"call":{"type":"string"},"child":{"type":"string"}},"required":["call","child"]}}`, name))
	}
	return `{"tools":[` + strings.Join(tools, ",") + `]}`
}

func (s *toolServer) count(call string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[call]++; s.runs[call] > 1 {
		s.repeats++
	}
}

func (s *toolServer) ran(call string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[call] > 0
}

func (s *toolServer) repeated() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.repeats
}
