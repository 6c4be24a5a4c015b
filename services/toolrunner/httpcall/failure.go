package httpcall

import (
	"cmp"
	"net/http"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/source"
)

// maxDetailDepth reaches the likes of {"error":{"errors":[{"message":…}]}}.
const maxDetailDepth = 4

var (
	apiReported = apiFailure("api_reported", "The API reported a failure. %s", "接口报告失败。%s")
	apiRejected = apiFailure("api_rejected", "The API rejected the request (HTTP %d). %s", "接口拒绝了该请求（HTTP %d）。%s")
	apiForbids  = apiFailure("api_forbids", "The API does not allow this (HTTP %d). %s", "接口不允许此操作（HTTP %d）。%s")
	apiNotFound = apiFailure("api_not_found", "The API found no such thing (HTTP %d). %s", "接口没有找到对应的内容（HTTP %d）。%s")
	apiBusy     = apiFailure("api_busy", "The API is busy, so try again later (HTTP %d). %s", "接口繁忙，请稍后再试（HTTP %d）。%s")
	apiFailed   = apiFailure("api_failed", "The API failed (HTTP %d). %s", "接口出错（HTTP %d）。%s")
	apiCutOff   = apiFailure("api_cut_off",
		"The API's proxy got no answer, so the request may or may not have been carried out (HTTP %d). %s",
		"接口的代理没有收到应答，该请求可能已执行，也可能没有（HTTP %d）。%s")
)

func apiFailure(code, en, zh string) *cause.Kind { return &cause.Kind{Code: code, EN: en, ZH: zh} }

// MarkBroken keeps a tool that cannot be called in its server's list, with its fault as its description,
// and out of "all tools". It then neither takes the others down nor goes missing without a word.
func MarkBroken(tool *v1.Tool, problem *cause.Error) {
	tool.Description, tool.InputSchema, tool.OptIn = "This cannot be called. "+problem.Error(), `{"type":"object"}`, true
}

// Failure returns an error result of one sentence, then what the API said, with secrets masked.
// That is said, if the tool knows where to find it, and otherwise what common frameworks write.
func (r Reply) Failure(said []byte, masker *redact.Masker) []byte {
	var detail string
	switch {
	case said != nil:
		detail = cmp.Or(explanation(said, 0), httprequest.Text(said))
	case r.JSON:
		detail = cmp.Or(explanation(r.Body, 0), httprequest.Text(r.Body))
	case r.text && (r.MediaType == "text/plain" || r.MediaType == ""):
		detail = string(r.Body)
	}
	detail = strings.Join(strings.Fields(masker.Error(detail)), " ")
	failure := apiReported.New(detail)
	if !r.OK() {
		failure = statusKind(r.Status).New(r.Status, detail)
	}
	return source.TextResult(strings.TrimSpace(failure.Error()), true)
}

func statusKind(status int) *cause.Kind {
	switch status {
	case http.StatusForbidden:
		return apiForbids
	case http.StatusNotFound, http.StatusGone:
		return apiNotFound
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return apiBusy
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return apiCutOff
	}
	if status >= http.StatusInternalServerError {
		return apiFailed
	}
	return apiRejected
}

// explanation gathers the words of an error body, and leaves out its trace ids and links.
func explanation(value []byte, depth int) string {
	if value[0] == '"' || depth > maxDetailDepth {
		return string(jsonwalk.Text(value))
	}
	var parts []string
	add := func(label string, value []byte) {
		if text := explanation(value, depth+1); text != "" {
			parts = append(parts, strings.TrimPrefix(label+": ", ": ")+text)
		}
	}
	for element := range jsonwalk.Elements(value) {
		add("", element)
	}
	for key, member := range jsonwalk.Members(value) {
		switch key := strings.ToLower(string(key)); key {
		case "errors": // by field in ASP.NET Core and Laravel, and elsewhere a list
			for field, messages := range jsonwalk.Members(member) {
				add(string(field), messages)
			}
			if member[0] != '{' {
				add("", member)
			}
		case "msg": // FastAPI names the field beside it
			var field []string
			if loc := jsonwalk.Get(value, "loc"); loc != nil {
				field = httprequest.Texts(loc)
			}
			add(strings.Join(field, "."), member)
		case "error", "message", "detail", "title", "error_description", "errmsg", "errormessage", "reason":
			add("", member)
		}
	}
	return strings.Join(parts, "; ")
}
