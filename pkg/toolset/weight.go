package toolset

import (
	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// toolOverhead is about what a Set holds for a tool beside its text.
const toolOverhead = 256

// Weight returns about how many bytes a Set of these tools holds, their schemas inlined.
func Weight(tools []*v1.Tool) (bytes int64) {
	for _, tool := range tools {
		growth := max(0, plainForm(tool).bytes()-len(tool.GetInputSchema()))
		bytes += int64(toolOverhead + proto.Size(tool) + growth)
	}
	return bytes
}
