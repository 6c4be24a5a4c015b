package result

import (
	"bytes"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonpick"
	"queqiao/pkg/rawjson/jsonwalk"
)

// MaxKeep is more fields than a voice model can make use of.
const MaxKeep = 64

var tooManyPaths = &cause.Kind{
	Code: "too_many_paths", Status: codes.InvalidArgument,
	EN: "At most %d fields can be kept. A path such as $.now keeps all that is in it.",
	ZH: "最多保留 %d 个字段。$.now 这样的路径会保留其中的全部内容。",
}

// Advice for an owner whose shape did not apply to a result. None quotes the result.
var (
	keptNothing = &cause.Kind{
		Code: "keep_matched_nothing",
		EN:   "None of the fields to keep is in the result, so it was passed on whole. Try a call, and check the paths.",
		ZH:   "结果中没有任何要保留的字段，因此已完整传递。请试调用一次，并检查路径。",
	}
	notJSON = &cause.Kind{
		Code: keptNothing.Code,
		EN:   "The result is not JSON, so no fields could be chosen and it was passed on whole.",
		ZH:   "结果不是 JSON，无法挑选字段，因此已完整传递。",
	}
	tooCostly = &cause.Kind{
		Code: "shape_too_costly",
		EN:   "The result is too large for the paths in the tool's shape, so it was passed on whole.",
		ZH:   "对于工具调整中的路径来说，结果过大，因此已完整传递。",
	}
	// AtLastCall leads one of these in an endpoint's advice.
	AtLastCall = &cause.Kind{Code: "result_not_shaped", EN: "At its last call: %s", ZH: "上次调用时：%s"}
	// ReadsAsFailure is no fault of the shape.
	ReadsAsFailure = &cause.Kind{
		Code: "result_reads_as_failure",
		EN:   "The result reads as a failure, so it was passed on whole.",
		ZH:   "结果看起来表示失败，因此已完整传递。",
	}
)

// A Shape is what a tool's owner wants made of its results, for one recipient. It is stored with a slow call's ticket.
type Shape struct {
	Keep []string `json:",omitempty"`
	Say  string   `json:",omitempty"`
	// Pinned names the arguments whose values must not be said.
	Pinned []string `json:",omitempty"`
	// SpeakUpTo, unless it is zero, is the largest result in which the recipient takes a sentence to speak as it is.
	SpeakUpTo int `json:",omitzero"`
}

// CheckShape returns the first fault in the `keep` or `say` of a tool's shape, on that field.
func CheckShape(shape *v1.ToolShape) *cause.Error {
	if _, problem := parsePaths(shape.GetKeep()); problem != nil {
		return problem.On("keep")
	}
	if _, problem := parseSentence(shape.GetSay()); problem != nil {
		return problem.On("say")
	}
	return nil
}

func parsePaths(texts []string) (paths []*jsonpick.Path, problem *cause.Error) {
	if len(texts) > MaxKeep {
		return nil, tooManyPaths.New(MaxKeep)
	}
	paths = make([]*jsonpick.Path, len(texts))
	for i := 0; i < len(texts) && problem == nil; i++ {
		paths[i], problem = jsonpick.Parse(texts[i])
	}
	return paths, problem
}

// Apply returns the sentence for an MCP result, or else the fields to keep, or else the result itself.
// params is the call as its server got it. advice says why a part of the shape did not apply. s may be nil.
func (s *Shape) Apply(result, params []byte) (shaped []byte, advice *v1.Cause) {
	if s == nil || result == nil || IsError(result) {
		return result, nil
	}
	shaped, problem := s.apply(result, params)
	if problem != nil {
		advice = problem.Cause
	}
	return shaped, advice
}

func (s *Shape) apply(result, params []byte) (shaped []byte, advice *cause.Error) {
	b := readBody(result)
	if b.size > MaxTextBytes {
		return result, tooCostly.New()
	}
	if b.reportsFailure(s.Say != "") {
		return result, ReadsAsFailure.New()
	}
	walker := jsonpick.NewWalker()
	if s.Say != "" {
		if shaped, advice = s.say(walker, b, jsonwalk.Get(params, "arguments")); advice == nil {
			return shaped, nil
		}
	}
	if len(s.Keep) == 0 {
		return result, advice
	}
	shaped, problem := s.keep(walker, b)
	if problem != nil {
		return result, problem
	}
	return shaped, advice
}

// A body is a result taken apart.
type body struct {
	lines [][]byte // of all its text
	// values is each line that is a JSON object or array, or else the structured content.
	// Python servers send a list as a block for each item, and a reduced result has each on a line.
	values     [][]byte
	structured bool
	others     []byte // the blocks that have no text, each after a comma
	size       int
}

func readBody(result []byte) (b body) {
	p := parse(result)
	text := compact(jsonwalk.Text(p.content))
	for block := range jsonwalk.Elements(p.content) {
		if own, _ := new(Content).read(block); own != nil {
			text = appendLine(text, compact(own))
		} else {
			b.others = append(append(b.others, ','), block...)
		}
	}
	if b.size = len(text); b.size > MaxTextBytes {
		return b
	}
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		if b.lines = append(b.lines, line); isValue(line) {
			b.values = append(b.values, compact(line))
		}
	}
	if b.values == nil && isContainer(p.structured) {
		b.values, b.structured = [][]byte{p.structuredText()}, true
		b.size += len(p.structured)
	}
	return b
}

func isValue(line []byte) bool { return isContainer(line) && rawjson.Valid(line) }

// Values returns the JSON values of a result that a shape's paths apply to.
func Values(result []byte) [][]byte { return readBody(result).values }

// keep leaves the text between the JSON values, and all other blocks, as they are.
func (s *Shape) keep(walker *jsonpick.Walker, b body) ([]byte, *cause.Error) {
	paths, problem := parsePaths(s.Keep)
	if problem != nil {
		return nil, problem
	}
	if b.values == nil {
		return nil, notJSON.New()
	}
	lines, values := b.lines, b.values
	if b.structured {
		lines = values
	}
	var text []byte
	matched := false
	for _, line := range lines {
		if isValue(line) {
			kept, err := walker.Keep(values[0], paths)
			if err != nil {
				return nil, tooCostly.New()
			}
			line, values, matched = kept, values[1:], matched || kept != nil
		}
		text = appendLine(text, line)
	}
	if !matched {
		return nil, keptNothing.New()
	}
	return encode(NoCommand(text), b.others, false), nil
}
