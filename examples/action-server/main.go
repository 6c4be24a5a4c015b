// Command action-server is a server of the kind that the "action-server" template is for: it takes
// actions at /mcp/messages in place of JSON-RPC.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"runtime"
	"strings"
	"time"
)

type request struct {
	Action, Tool, Resource string
	Data                   struct {
		A, B     int
		Question string
	}
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8000", "address to listen on")
	flag.Parse()
	http.HandleFunc("POST /mcp/messages", func(w http.ResponseWriter, r *http.Request) {
		var req request
		var data any
		err := json.NewDecoder(r.Body).Decode(&req)
		if err == nil {
			data, err = act(req)
		}
		w.Header().Set("Content-Type", "application/json")
		reply := map[string]any{"type": "response", "data": data}
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			reply = map[string]any{"error": err.Error()}
		}
		if err := json.NewEncoder(w).Encode(reply); err != nil {
			log.Print(err)
		}
	})
	log.Printf("listening at http://%s", *listen)
	log.Fatal((&http.Server{Addr: *listen, ReadTimeout: 10 * time.Second}).ListenAndServe())
}

func act(req request) (any, error) {
	name, isGreeting := strings.CutPrefix(req.Resource, "greeting://")
	switch {
	case req.Action == "get" && isGreeting:
		return "Hello, " + name + "!", nil
	case req.Action == "execute" && req.Tool == "add":
		return req.Data.A + req.Data.B, nil
	case req.Action == "execute" && req.Tool == "get_metrics":
		return metrics(req.Data.Question)
	}
	return nil, errors.New("unknown action")
}

func metrics(question string) (any, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	switch question = strings.ToLower(question); {
	case strings.Contains(question, "cpu"):
		return map[string]any{"cpus": runtime.NumCPU()}, nil
	case strings.Contains(question, "memory") || strings.Contains(question, "内存"):
		return map[string]any{"memoryBytes": memory.Sys}, nil
	}
	return nil, errors.New("ask about CPUs or memory")
}
