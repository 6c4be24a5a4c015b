package limits_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// longestWait is above every time limit that is waited out.
const longestWait = 4 * time.Minute

// limitsOfMinutes are for TestSlowPeers.
func (b *bridge) limitsOfMinutes() []limit {
	return []limit{
		{name: "a body", under: 110, over: never, refusal: "status 4", try: b.sendBodySlowly},
		{name: "a stdio handshake", under: 140, over: never, refusal: "in time", try: func(t *testing.T, seconds int) error {
			return errOf(discover(t, b.Operator, &v1.Server{Stdio: &v1.StdioSource{Command: "sh", Args: []string{"-c", lateServer, strconv.Itoa(seconds)}}}))
		}},
		{name: "a dial-in handshake", under: 140, over: never, refusal: "close 4004", try: b.dialInLate},
		{name: "a discovery", under: 150, over: never, refusal: "in time", try: func(t *testing.T, seconds int) error {
			const secondsAPage = 10
			return errOf(discover(t, b.Operator, &v1.Server{Url: b.server.listing(func(method string, number int) string {
				if method == "tools/list" {
					pause(t.Context(), secondsAPage)
				}
				return paged(seconds/secondsAPage, 1, 0)(method, number)
			})}))
		}},
		{name: "the outlet without a registry", under: 110, over: 130, refusal: "503", try: useOutletWithoutRegistry},
	}
}

// lateServer is a stdio server with no tools, which takes $0 seconds to start.
const lateServer = `sleep $0
while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"tools":[]}}'
done`

// sendBodySlowly sends a byte every second, so the connection is never idle.
func (b *bridge) sendBodySlowly(t *testing.T, seconds int) error {
	conn := must(net.Dial("tcp", strings.TrimPrefix(b.URL, "http://")))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(longestWait))
	signIn := fmt.Sprintf(`{"email":%q,"password":%q}`, b.addTenant(t, false).GetEmail(), harness.Password)
	_, _ = fmt.Fprintf(conn, "POST /api/v1/auth:signIn HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", seconds+len(signIn))
	go func() {
		for range seconds {
			if _, err := io.WriteString(conn, " "); err != nil || !pause(t.Context(), 1) {
				return
			}
		}
		_, _ = io.WriteString(conn, signIn)
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d: %s", response.StatusCode, must(io.ReadAll(response.Body)))
	}
	return nil
}

// dialInLate answers pings at once, and initialize after so many seconds.
func (b *bridge) dialInLate(t *testing.T, seconds int) error {
	_, url := b.addDialIn(t, b.Operator)
	conn := must(dial(t, url))
	_ = conn.SetReadDeadline(time.Now().Add(longestWait))
	for {
		_, frame, err := conn.ReadMessage()
		if err != nil {
			return err
		}
		switch request := gjson.ParseBytes(frame); request.Get("method").Str {
		case "initialize":
			go func() {
				if pause(t.Context(), seconds) {
					_ = conn.WriteMessage(websocket.TextMessage, []byte(b.server.reply(nil, request, usualList)))
				}
			}()
		case "notifications/initialized":
			return nil
		}
	}
}

// useOutletWithoutRegistry makes a known client's call so many seconds after the only registry has died.
func useOutletWithoutRegistry(t *testing.T, seconds int) error {
	cluster := harness.NewCluster(t, natstest.NewServer(t).URL(), pgtest.NewDB(t))
	registry := cluster.Start(t, "registry").WaitReady(t)
	cluster.Start(t, "toolrunner").WaitReady(t)
	api := cluster.Start(t, "api").WaitReady(t)
	binding := &v1.Binding{ServerId: addServer(t, cluster.Operator, &v1.Server{Url: startServer(t).url})}
	url := api.URL + "/mcp/" + must(bind(t, cluster.Operator, &v1.Endpoint{}, binding))
	call := func() error {
		reply, err := ask(t, "POST", url, cluster.OperatorToken, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"measure","arguments":{}}}`)
		if err != nil {
			return err
		}
		if text := string(must(io.ReadAll(reply))); !strings.Contains(text, "2 bytes") {
			return errors.New(text)
		}
		return nil
	}
	if err := call(); err != nil {
		t.Fatal(err)
	}
	registry.Kill()
	pause(t.Context(), seconds)
	return call()
}
