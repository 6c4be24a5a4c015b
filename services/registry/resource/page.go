package resource

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

const (
	defaultPageSize = 50
	// maxPageSize keeps a page of endpoints well under a megabyte.
	maxPageSize = 1000
)

var (
	badPageSize = &cause.Kind{
		Code: "bad_page_size", Status: codes.InvalidArgument,
		EN: "The page size cannot be negative.",
		ZH: "每页数量不能为负数。",
	}
	// BadPageToken is for a token that this list did not issue.
	BadPageToken = &cause.Kind{
		Code: "bad_page_token", Status: codes.InvalidArgument,
		EN: "The page token does not belong to this list. Start again from the first page.",
		ZH: "分页标记不属于此列表，请从第一页重新开始。",
	}
)

// PageSize returns the number of rows to give for a request's page_size.
func PageSize(asked int32) (int32, error) {
	switch {
	case asked < 0:
		return 0, badPageSize.New().On("page_size")
	case asked == 0:
		return defaultPageSize, nil
	}
	return min(asked, maxPageSize), nil
}

// CutPage takes the result of a query for size+1 rows. It returns the page and, if there is
// more, a token that holds the sort keys of the page's last row.
func CutPage[Row any](rows []Row, size int32, keys func(Row) []string) (page []Row, nextToken string) {
	if len(rows) <= int(size) {
		return rows, ""
	}
	joined := strings.Join(keys(rows[size-1]), "\x00")
	return rows[:size], base64.RawURLEncoding.EncodeToString([]byte(joined))
}

// PageKeys returns the n keys that CutPage put in token, and nil for the first page.
func PageKeys(token string, n int) ([]string, error) {
	if token == "" {
		return nil, nil
	}
	joined, err := base64.RawURLEncoding.DecodeString(token)
	keys := strings.Split(string(joined), "\x00")
	if err != nil || len(keys) != n || !utf8.Valid(joined) {
		return nil, BadPageToken.New().On("page_token")
	}
	return keys, nil
}
