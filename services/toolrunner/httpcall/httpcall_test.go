package httpcall_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/httpcall"
	"queqiao/services/toolrunner/source"
)

func send(t *testing.T, status int, contentType, body string) (httpcall.Reply, error) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	defer api.Close()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, api.URL, nil)
	return httpcall.Send(source.NewClient(&clusterv1.Spec{}, source.NewTransport(netguard.Guard{}, true), nil), req)
}

func TestRepliesBecomeTextThatAModelCanUse(t *testing.T) {
	const json = "application/json"
	for _, c := range []struct {
		status                  int
		contentType, body, want string
	}{
		{200, json, "\ufeff{\n  \"city\": \"\\u676d\\u5dde\",\n  \"id\": 9007199254740993\n}\n", `{"city":"杭州","id":9007199254740993}`},
		{200, json, `"on"`, "on"},
		{200, "text/plain; charset=GBK", "\xba\xbc\xd6\xdd", "杭州"},
		{200, "text/plain; charset=ISO-8859-1", "杭州", "杭州"},
		{200, "text/plain", "\xba\xbc\xd6\xdd", "杭州"},
		{200, json, "{\"city\": \"\xba\xbc\xd6\xdd\"}", `{"city":"杭州"}`},
		{200, "", "\xba\xbc\xd6\xdd", "杭州"},
		{200, "application/javascript", "\xba\xbc\xd6\xdd", "杭州"},
		{200, "text/plain; charset=UTF-16LE", "o\x00k\x00", "ok"},
		{200, "application/pdf;charset=UTF-8", "%PDF\xff\x00", "The API answered with 6 bytes that are not text (application/pdf)."},
		{500, "text/plain", "\xba\xbc\xd6\xdd", "The API failed (HTTP 500). 杭州"},
		{204, "", "", "The request succeeded, and the reply is empty."},
		{200, "application/pdf", "%PDF\xff\x00", "The API answered with 6 bytes that are not text (application/pdf)."},

		{422, json, `{"detail":[{"type":"missing","loc":["body","name"],"msg":"Field required","input":{}}]}`,
			"The API rejected the request (HTTP 422). body.name: Field required"},
		{400, "application/problem+json", `{"type":"https://x","title":"Invalid.","status":400,"errors":{"Name":["Too long."]},"traceId":"00-1"}`,
			"The API rejected the request (HTTP 400). Invalid.; Name: Too long."},
		{403, json, `{"error":{"code":7,"message":"The key hunter2 may\nnot."}}`, "The API does not allow this (HTTP 403). The key *** may not."},
		{404, "text/html", "<html>…</html>", "The API found no such thing (HTTP 404)."},
		{429, json, `{"retry":5}`, `The API is busy, so try again later (HTTP 429). {"retry":5}`},
		{500, "text/plain", strings.Repeat("长", 5000), "The API failed (HTTP 500). " + strings.Repeat("长", 300) + "…"},
		{504, "text/html", "", "The API's proxy got no answer, so the request may or may not have been carried out (HTTP 504)."},
	} {
		reply, err := send(t, c.status, c.contentType, c.body)
		if err != nil {
			t.Fatal(err)
		}
		result := reply.Result()
		if !reply.OK() {
			result = reply.Failure(nil, redact.ForOwner(&v1.Server{Headers: map[string]string{"X-Key": "hunter2"}}))
		}
		if got := gjson.GetBytes(result, "content.0.text").Str; got != c.want || gjson.GetBytes(result, "isError").Bool() != (c.status >= 400) {
			t.Errorf("%d %.40q gave %s, want %q", c.status, c.body, result, c.want)
		}
	}
}

func TestAPictureStaysAPicture(t *testing.T) {
	for _, contentType := range []string{"image/png", "image/png;charset=UTF-8", "Image/PNG; charset=GBK; charset=UTF-8"} {
		reply, _ := send(t, 200, contentType, "\x89PNG")
		if got, want := string(reply.Result()), `{"content":[{"type":"image","mimeType":"image/png","data":"iVBORw=="}]}`; got != want {
			t.Errorf("%s gave %s", contentType, got)
		}
	}
}

func TestRefusedCredentialsAndHugeRepliesAreErrors(t *testing.T) {
	if _, err := send(t, 401, "", ""); !source.CredentialsRefused.Is(err) || source.MayHaveRun(err) {
		t.Errorf("a 401 gave %v", err)
	}
	if _, err := send(t, 200, "", strings.Repeat("x", 32<<20+1)); !source.TooLarge.Is(err) || !source.MayHaveRun(err) {
		t.Errorf("5 MiB gave %v", err)
	}
}
