package outlet

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/upload"
)

const (
	// maxBodyBytes is above what the bus carries, so that a call that is a little too large gets a sentence.
	maxBodyBytes = 2 << 20
	// maxDepth is far beyond any tool's arguments, and keeps the SDK's decoder off deep recursion.
	maxDepth = 256
	// maxBatch bounds how much larger than a request its reply can be. Batches left MCP in 2025-06-18.
	maxBatch = 16
)

var (
	bodyTooLarge = &cause.Kind{
		Code: "outlet_body_too_large", Status: codes.InvalidArgument,
		EN: "The request is over 2 MiB.",
		ZH: "请求超过了 2 MiB。",
	}
	batchTooLong = &cause.Kind{
		Code: "outlet_batch_too_long", Status: codes.InvalidArgument,
		EN: "A batch may hold at most %d messages.",
		ZH: "一个批量请求最多包含 %d 条消息。",
	}
	badBody = &cause.Kind{
		Code: "outlet_bad_body", Status: codes.InvalidArgument,
		EN: "The request must be JSON, nested at most %d deep.",
		ZH: "请求必须是 JSON，且嵌套不超过 %d 层。",
	}
)

// readBody returns a POST's body as valid JSON, and nil for other methods. It answers a bad one itself, and then reports false.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	if r.Method != http.MethodPost {
		return nil, true
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	body = bytes.TrimSpace(body)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch refusal := upload.BodyOf(r).Refusal(); {
	case tooLarge:
		refuse(w, http.StatusRequestEntityTooLarge, bodyTooLarge.New())
	case refusal != nil:
		refuse(w, statusOf(refusal), refusal)
	case !rawjson.Valid(body) || jsonwalk.Depth(body) > maxDepth:
		refuse(w, http.StatusBadRequest, badBody.New(maxDepth))
	case tooManyElements(body):
		refuse(w, http.StatusBadRequest, batchTooLong.New(maxBatch))
	default:
		return body, true
	}
	return nil, false
}

func tooManyElements(body []byte) bool {
	count := 0
	for range jsonwalk.Elements(body) {
		count++
	}
	return count > maxBatch
}
