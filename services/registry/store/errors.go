package store

import (
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/services/registry/secret"
)

// PostgreSQL's error codes.
const (
	characterNotAllowed = "22021"
	malformedValue      = "22P02"
	foreignKeyViolation = "23503"
	uniqueViolation     = "23505"
	deadlockDetected    = "40P01"
	serverGoingAway     = "57P" // a prefix: shutting down, crashed or starting up
)

var (
	// NotFound also covers another tenant's rows, so that ids reveal nothing.
	NotFound = &cause.Kind{
		Code: "not_found", Status: codes.NotFound,
		EN: "Nothing has that id. It may have been deleted.",
		ZH: "找不到该 ID 对应的内容，它可能已被删除。",
	}
	// Unavailable is the answer to any request while PostgreSQL is away.
	Unavailable = &cause.Kind{
		Code: "database_unavailable", Status: codes.Unavailable,
		EN: "The database cannot be reached. Try again shortly.",
		ZH: "无法连接数据库，请稍后重试。",
	}
	// Unreadable names a row whose secret cannot be decrypted.
	Unreadable = &cause.Kind{
		Code: "secret_unreadable", Status: codes.FailedPrecondition,
		EN: "The stored secret of the entry with the id %s cannot be decrypted: it is damaged, or was stored with another secret key. " +
			"Delete that entry and add it again, or ask the operator for the earlier key or a backup.",
		ZH: "ID 为 %s 的条目所保存的机密无法解密：它已损坏，或是用另一个密钥保存的。请删除该条目后重新添加，或请运营者提供原密钥或备份。",
	}
	nulInText = &cause.Kind{
		Code: "nul_in_text", Status: codes.InvalidArgument,
		EN: "Text cannot contain the NUL character.",
		ZH: "文本不能包含 NUL 字符。",
	}
)

// IsMissing reports whether a query found no row, or was given an id that no row could have.
func IsMissing(err error) bool {
	return errors.Is(err, pgx.ErrNoRows) || sqlState(err) == malformedValue
}

// IsDuplicate reports whether a write broke a unique constraint.
func IsDuplicate(err error) bool { return sqlState(err) == uniqueViolation }

// Explain returns the cause of a database error that is no fault of the registry, else nil.
// The gRPC server applies it, so handlers return such errors as they are.
func Explain(err error) *cause.Error {
	if unreadable, ok := errors.AsType[*secret.UnreadableError](err); ok {
		return Unreadable.New(unreadable.RowID)
	}
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[*net.OpError](err)
	switch state := sqlState(err); {
	case IsMissing(err), state == foreignKeyViolation:
		return NotFound.New()
	case state == characterNotAllowed:
		return nulInText.New()
	case refused, broken, Unavailable.Is(err), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, pgconn.ErrConnClosed), strings.HasPrefix(state, serverGoingAway):
		return Unavailable.New()
	}
	return nil
}
