package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gorilla/websocket"
)

// The bare forwarder is the baseline: one process that passes calls on with encoding/json and
// net/http. It has no broker, database, limits, history, retries or checks.

type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
}

// An upstream sends one request to a server and returns its result.
type upstream func(method string, params json.RawMessage) (json.RawMessage, error)

type forwarder struct {
	list   json.RawMessage
	byTool map[string]upstream
	only   upstream // set when there is one server, and so nothing to look up
}

func forward(ctx context.Context, configPath string) error {
	var config configFile
	data, err := os.ReadFile(configPath)
	if err := errors.Join(err, json.Unmarshal(data, &config)); err != nil {
		return err
	}
	f, err := newForwarder(config)
	if err != nil {
		return err
	}
	dialer := websocket.Dialer{WriteBufferSize: 64 << 10, WriteBufferPool: &sync.Pool{}}
	for _, endpoint := range config.Endpoints {
		url, plain := endpoint.(string)
		if !plain {
			return errors.New("the forwarder has no variables")
		}
		conn, response, err := dialer.DialContext(ctx, url, nil)
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		go f.serve(&socket{conn: conn})
	}
	<-ctx.Done()
	return nil
}

func newForwarder(config configFile) (*forwarder, error) {
	f := &forwarder{byTool: map[string]upstream{}}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	var all []map[string]any
	for _, server := range config.Servers {
		send, err := httpUpstream(client, server.URL), error(nil)
		if server.Command != "" {
			if send, err = stdioUpstream(exec.Command(server.Command, server.Args...)); err != nil {
				return nil, err
			}
		}
		var list struct{ Tools []map[string]any }
		listed, err := send("tools/list", nil)
		if err := errors.Join(err, json.Unmarshal(listed, &list)); err != nil {
			return nil, err
		}
		for _, tool := range list.Tools {
			f.byTool[tool["name"].(string)] = send
		}
		if all = append(all, list.Tools...); len(config.Servers) == 1 {
			f.only = send
		}
	}
	var err error
	f.list, err = json.Marshal(map[string]any{"tools": all})
	return f, err
}

func (f *forwarder) serve(s *socket) {
	for {
		var request message
		_, frame, err := s.conn.ReadMessage()
		if err != nil || json.Unmarshal(frame, &request) != nil {
			return
		}
		go func() {
			result, err := f.answer(request)
			reply, encodeErr := json.Marshal(message{JSONRPC: "2.0", ID: request.ID, Result: result})
			if err != nil || encodeErr != nil || s.write(reply) != nil {
				_ = s.conn.Close()
			}
		}()
	}
}

func (f *forwarder) answer(request message) (json.RawMessage, error) {
	switch {
	case request.Method == "tools/list":
		return f.list, nil
	case request.Method != "tools/call":
		return json.RawMessage("{}"), nil
	case f.only != nil:
		return f.only(request.Method, request.Params)
	}
	var params struct{ Name string }
	if err := json.Unmarshal(request.Params, &params); err != nil {
		return nil, err
	}
	return f.byTool[params.Name](request.Method, request.Params)
}

func httpUpstream(client *http.Client, url string) upstream {
	return func(method string, params json.RawMessage) (json.RawMessage, error) {
		body, err := json.Marshal(message{JSONRPC: "2.0", ID: json.RawMessage("1"), Method: method, Params: params})
		if err != nil {
			return nil, err
		}
		response, err := client.Post(url, "application/json", bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		var reply message
		body, err = io.ReadAll(response.Body)
		err = errors.Join(err, json.Unmarshal(body, &reply))
		return reply.Result, err
	}
}

func stdioUpstream(cmd *exec.Cmd) (upstream, error) {
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	var waiting sync.Map // id → chan json.RawMessage
	go func() {
		lines := bufio.NewScanner(stdout)
		lines.Buffer(make([]byte, 64<<10), maxLine)
		for lines.Scan() {
			var reply message
			if json.Unmarshal(lines.Bytes(), &reply) != nil {
				continue
			}
			if result, ok := waiting.LoadAndDelete(string(reply.ID)); ok {
				result.(chan json.RawMessage) <- reply.Result
			}
		}
	}()
	var lastID atomic.Int64
	return func(method string, params json.RawMessage) (json.RawMessage, error) {
		id, result := strconv.FormatInt(lastID.Add(1), 10), make(chan json.RawMessage, 1)
		waiting.Store(id, result)
		// Encode makes one Write, and a file takes one Write at a time.
		if err := json.NewEncoder(stdin).Encode(message{JSONRPC: "2.0", ID: json.RawMessage(id), Method: method, Params: params}); err != nil {
			return nil, err
		}
		return <-result, nil
	}, nil
}
