package limits_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// addOutlet returns the URL of a new outlet with the tools of the server at serverURL.
func (b *bridge) addOutlet(t *testing.T, serverURL string) string {
	return b.URL + "/mcp/" + must(bind(t, b.Operator, &v1.Endpoint{}, &v1.Binding{ServerId: addServer(t, b.Operator, &v1.Server{Url: serverURL})}))
}

// ask returns the unread body of an outlet's reply, which ends with the test. The error of a refusal is its text.
func ask(t *testing.T, method, url, token, body string) (io.Reader, error) {
	request := must(http.NewRequestWithContext(harness.Context(t), method, url, strings.NewReader(body)))
	request.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Mcp-Session-Id": {"any.0"},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
	}
	return response.Body, nil
}

func TestOutlet(t *testing.T) {
	t.Parallel()
	b := startBridge(t, usualGrowth)
	url := b.addOutlet(t, b.server.url)
	// relayed fails unless the client gets each of so many progress messages. The result must come regardless.
	relayed := func(t *testing.T, count, size int) error {
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":`+
			`{"name":"progress","arguments":{"count":%d,"size":%d},"_meta":{"progressToken":1}}}`, count, size)
		reply := string(must(io.ReadAll(must(ask(t, "POST", url, b.OperatorToken, call)))))
		if !strings.Contains(reply, "finished") {
			t.Errorf("the call ended with %s", reply[max(0, len(reply)-300):])
		}
		if got := strings.Count(reply, "notifications/progress"); got < count {
			return fmt.Errorf("%d of %d were dropped", count-got, count)
		}
		return nil
	}
	b.tryEach(t, []limit{
		{name: "batch", under: 16, over: 30_000, refusal: "400", try: func(t *testing.T, count int) error {
			return errOf(ask(t, "POST", url, b.OperatorToken, "["+numbered(count, `{"jsonrpc":"2.0","id":%d,"method":"tools/list"}`)+"]"))
		}},
		{name: "a progress message", under: 63 * kib, over: 900 * kib, refusal: "dropped", try: func(t *testing.T, size int) error { return relayed(t, 1, size) }},
		{name: "progress messages", under: 256, over: 20_000, refusal: "dropped", try: func(t *testing.T, count int) error { return relayed(t, count, 10) }},
		{name: "streams for changes", under: 64, over: 65, refusal: "64 streams open", try: func(t *testing.T, count int) (err error) {
			user := b.addTenant(t, false)
			endpoint := must(v1.NewEndpointServiceClient(user.Conn).CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "outlet"}}))
			for i := 0; i < count && err == nil; i++ {
				id := endpoint.GetId() // in many spellings, which must share one cap
				_, err = ask(t, "GET", b.URL+"/mcp/"+strings.ToUpper(id[:i%len(id)])+id[i%len(id):], user.Token, "")
			}
			return err
		}},
	})
}

// readListLate reads, after so many seconds, a list that is too long for the system's buffers.
func (b *bridge) readListLate(t *testing.T, seconds int) error {
	url := b.addOutlet(t, b.server.listing(paged(1, 15, mib)))
	reply := must(ask(t, "POST", url, b.OperatorToken, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	pause(t.Context(), seconds)
	if _, err := io.Copy(io.Discard, reply); err != nil {
		return fmt.Errorf("closed: %w", err)
	}
	return nil
}
