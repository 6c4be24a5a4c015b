package invoke

import "queqiao/pkg/invoke/result"

// shape returns what is to be made of the call's result, or nil to leave it as it is.
func (c *call) shape() *result.Shape {
	if c.params == nil || c.tool.Result == nil {
		return nil
	}
	shape := *c.tool.Result
	shape.SpeakUpTo = c.speakUpTo
	return &shape
}
