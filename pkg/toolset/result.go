package toolset

import (
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/toolset/arguments"
)

// resultShape returns the part of a tool's shape that concerns its results, or nil if there is none.
func resultShape(shape *v1.ToolShape, pins arguments.Pins) *result.Shape {
	say := strings.TrimSpace(shape.GetSay())
	if say == "" && len(shape.GetKeep()) == 0 {
		return nil
	}
	made := &result.Shape{Keep: shape.GetKeep(), Say: say}
	for _, pin := range pins.All() {
		made.Pinned = append(made.Pinned, pin.Name)
	}
	return made
}
