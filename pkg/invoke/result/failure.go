package result

import (
	"bytes"
	"slices"
	"strings"

	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	// openingBytes of a text are searched for failureWords: about one sentence.
	openingBytes = 80
	// envelopeDepth reaches a failure in the likes of {"data":{"results":[{"error":…}]}}.
	envelopeDepth = 3
)

// failureWords are looked for at the start of a line that is not JSON, and of a JSON result's status or message.
var failureWords = []string{
	"error", "fail", "exception", "traceback", "unable", "cannot", "can't", "could not", "couldn't", "not found", "notfound", "no such", "invalid",
	"denied", "refused", "forbidden", "unauthorized", "not allowed", "not supported", "unsupported", "unsuccessful", "offline", "unavailable",
	"timed out", "timeout", "sorry", "nothing was", "'success': false",
	"失败", "错误", "出错", "异常", "无法", "未能", "不成功", "未找到", "没有找到", "找不到", "不存在", "无效", "拒绝", "无权", "没有权限",
	"不支持", "离线", "不在线", "不可用", "超时", "抱歉",
}

// reportsFailure knows the ways in which servers that never set isError say that they failed.
// With inAnyPart, one failed item of a list or one failure inside an envelope counts too.
func (b body) reportsFailure(inAnyPart bool) bool {
	lines := slices.DeleteFunc(slices.Clone(b.lines), func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 })
	if len(lines) > 0 && (isFailureLine(lines[0]) || isFailureLine(lines[len(lines)-1])) {
		return true
	}
	if inAnyPart {
		return slices.ContainsFunc(b.values, func(value []byte) bool { return holdsFailure(value, envelopeDepth) })
	}
	return len(b.values) == 1 && isFailure(b.values[0])
}

func isFailureLine(line []byte) bool {
	return bytes.EqualFold(bytes.TrimSpace(line), []byte("false")) || hasFailureWord(opening(line)) && !isValue(line)
}

// opening returns the start of a text, in lower case.
func opening[Text string | []byte](text Text) string {
	return strings.ToLower(string(text[:min(len(text), openingBytes)]))
}

func hasFailureWord(text string) bool {
	return slices.ContainsFunc(failureWords, func(word string) bool { return strings.Contains(text, word) })
}

func holdsFailure(value []byte, depth int) bool {
	if !isContainer(value) || depth < 0 {
		return false
	}
	for _, member := range jsonwalk.Members(value) {
		if holdsFailure(member, depth-1) {
			return true
		}
	}
	for element := range jsonwalk.Elements(value) {
		if holdsFailure(element, depth-1) {
			return true
		}
	}
	return isFailure(value)
}

func isFailure(object []byte) bool {
	// APIs disagree on which code is a success, so an unusual one counts only beside a message that tells of none.
	unusualCode, explained := false, false
	for key, value := range jsonwalk.Members(object) {
		name, plain := opening(key), opening(jsonwalk.Plain(value))
		isSet := !slices.Contains([]string{"", "false", "0", "[]", "{}"}, plain)
		saysSo := !isContainer(value) && hasFailureWord(plain)
		switch name {
		case "success", "ok", "succeeded":
			saysSo = !isSet && !isContainer(value)
		case "error", "errors", "err", "iserror", "errcode", "errno", "error_code", "errorcode", "failed":
			saysSo = isSet && plain != "ok" && plain != "200"
		case "result", "response_type", "action":
			saysSo = saysSo || plain == "false"
		case "status", "code", "status_code", "statuscode":
			code := jsonwalk.Int(value)
			saysSo = saysSo || code >= 400 && code <= 599
			unusualCode = unusualCode || plain == "false" || code != 0 && code/100 != 2
		case "msg", "message", "errmsg":
			explained = explained || isSet && plain != "ok" && !strings.Contains(plain, "success") && !strings.Contains(plain, "成功")
		case "info", "detail":
		default:
			continue
		}
		if saysSo {
			return true
		}
	}
	return unusualCode && explained
}
