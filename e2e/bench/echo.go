package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const maxLine = 4 << 20

// An echoServer is an MCP server whose tools return their "text" argument.
type echoServer struct {
	tools      int
	delay      time.Duration
	wantsChild bool     // its tools take a second argument, and fail without it
	streams    sync.Map // SSE session id → chan []byte
}

// toolName is unique across servers, and no name ends with another.
func toolName(server string, tool int) string { return fmt.Sprintf("echo_%s_%d", server, tool) }

// answer returns the reply to one message, or nil for a notification.
func (e *echoServer) answer(server string, message []byte) []byte {
	var id, method, params gjson.Result
	for key, value := range gjson.ParseBytes(message).All() {
		switch key.Str {
		case "id":
			id = value
		case "method":
			method = value
		case "params":
			params = value
		}
	}
	if !id.Exists() || !method.Exists() {
		return nil
	}
	reply := append(append(make([]byte, 0, len(message)+128), `{"jsonrpc":"2.0","id":`...), id.Raw...)
	switch method.Str {
	case "tools/call":
		if e.wantsChild && !strings.Contains(params.Raw, `"child":"child-`) {
			return append(reply, `,"error":{"code":-32602,"message":"No child"}}`...)
		}
		time.Sleep(e.delay)
		reply = append(reply, `,"result":{"content":[{"type":"text","text":`...)
		return append(append(reply, params.Get("arguments.text").Raw...), "}]}}"...)
	case "initialize":
		return append(reply, `,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}}`...)
	case "tools/list":
		return fmt.Appendf(reply, `,"result":{"tools":[%s]}}`, e.toolList(server))
	case "ping":
		return append(reply, `,"result":{}}`...)
	}
	return append(reply, `,"error":{"code":-32601,"message":"Method not found"}}`...)
}

const echoSchema = `{"type":"object","properties":{"text":{"type":"string","description":"The text to send back."}},"required":["text"]}`

func (e *echoServer) toolList(server string) string {
	tools, schema := make([]string, e.tools), echoSchema
	if e.wantsChild {
		schema = strings.Replace(schema, `"properties":{`, `"properties":{"child":{"type":"string"},`, 1)
	}
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":%q,"description":"Sends back the text that it is given, unchanged.","inputSchema":%s}`, toolName(server, i), schema)
	}
	return strings.Join(tools, ",")
}

func serveStdio(in io.Reader, out io.Writer) error {
	server := &echoServer{tools: 1}
	reader, writer := bufio.NewReaderSize(in, maxLine), bufio.NewWriterSize(out, 64<<10)
	for {
		line, err := reader.ReadSlice('\n')
		if err != nil {
			return writer.Flush()
		}
		if reply := server.answer("0", line); reply != nil {
			_, _ = writer.Write(append(reply, '\n')) // Flush reports any error
		}
		if reader.Buffered() == 0 {
			if err := writer.Flush(); err != nil {
				return err
			}
		}
	}
}

// handler serves each transport at /<transport>/<server>.
func (e *echoServer) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /http/{server}", func(w http.ResponseWriter, r *http.Request) {
		if reply := e.answer(r.PathValue("server"), readBody(r)); reply != nil {
			writeJSON(w, reply)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	})
	mux.HandleFunc("GET /sse/{server}", e.stream)
	mux.HandleFunc("POST /sse/{server}/{session}", func(w http.ResponseWriter, r *http.Request) {
		stream, ok := e.streams.Load(r.PathValue("session"))
		if !ok {
			http.NotFound(w, r)
			return
		}
		if reply := e.answer(r.PathValue("server"), readBody(r)); reply != nil {
			select {
			case stream.(chan []byte) <- reply:
			case <-r.Context().Done():
			}
		}
		w.WriteHeader(http.StatusAccepted)
	})
	mux.HandleFunc("GET /openapi/{server}", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, fmt.Appendf(nil, `{"openapi":"3.0.3","info":{"title":"echo","version":"1"},"servers":[{"url":"/"}],"paths":{"/echo":{"get":{
			"operationId":%q,"parameters":[{"name":"text","in":"query","required":true,"schema":{"type":"string"}}],
			"responses":{"200":{"description":"The text."}}}}}}`, toolName(r.PathValue("server"), 0)))
	})
	mux.HandleFunc("GET /echo", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, r.FormValue("text"))
	})
	return mux
}

func (e *echoServer) stream(w http.ResponseWriter, r *http.Request) {
	session, replies := rand.Text(), make(chan []byte, 1024)
	e.streams.Store(session, replies)
	defer e.streams.Delete(session)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "event: endpoint\ndata: %s/%s\n\n", r.URL.Path, session)
	for {
		if len(replies) == 0 {
			w.(http.Flusher).Flush()
		}
		select {
		case reply := <-replies:
			fmt.Fprintf(w, "event: message\ndata: %s\n\n", reply)
		case <-r.Context().Done():
			return
		}
	}
}

// readBody returns nothing for a body that breaks off, which then gets no answer.
func readBody(r *http.Request) []byte {
	var body []byte
	var err error
	if r.ContentLength < 0 {
		body, err = io.ReadAll(r.Body)
	} else {
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, body)
	}
	if err != nil {
		return nil
	}
	return body
}

func writeJSON(w http.ResponseWriter, body []byte) {
	w.Header()["Content-Type"] = []string{"application/json"}
	w.Header()["Content-Length"] = []string{fmt.Sprint(len(body))}
	_, _ = w.Write(body)
}
