package console

import (
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
)

// maxStreamsPerUser bounds what one user makes the registry watch and poll. Only a visible tab
// holds a stream, so this leaves room for a classroom that shares an account.
const maxStreamsPerUser = 32

var tooManyStreams = &cause.Kind{
	Code: "too_many_streams", Status: codes.ResourceExhausted,
	EN: "You have %d live pages open already. Close one.",
	ZH: "你已经打开了 %d 个实时更新的页面，请先关闭一个。",
}

// streams counts each user's open event streams.
type streams struct{ open limit.Counter }
