package dialsource

import (
	"context"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/mcpconn"
	"queqiao/services/toolrunner/mcpsource"
)

// A budget counts what the sockets list in one survey. Together they may list as much as one server.
type budget struct{ bytes atomic.Int64 }

type budgetKey struct{}

// overspends counts a page, if it was asked for in a survey.
func overspends(ctx context.Context, page []byte) bool {
	b, _ := ctx.Value(budgetKey{}).(*budget)
	return b != nil && b.bytes.Add(int64(len(page))) > mcpconn.MaxListBytes
}

// holds also counts the tools that failing sockets keep from earlier surveys.
func (b *budget) holds(peers []*peer) bool {
	tools, size := 0, 0
	for _, p := range peers {
		tools += len(p.tools)
		for _, tool := range p.tools {
			size += proto.Size(tool)
		}
	}
	return tools <= mcpsource.MaxTools && max(int64(size), b.bytes.Load()) <= mcpconn.MaxListBytes
}
