package tryit

import (
	"slices"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	shaping "queqiao/pkg/invoke/result"
)

func TestTickingEveryFieldKeepsTheWholeResult(t *testing.T) {
	const value = `{"code":"200","天气":{"max-temp":1.50,"it's \"x\"":[]},"daily":[{"t":"晴"},{"t":"雨","wind":[1,2]}],"":null}`
	var choice fieldChoice
	choice.add("$", []byte(value), maxFieldDepth)
	var paths []string
	for _, f := range choice.fields {
		paths = append(paths, f.path)
	}
	want := []string{`$.code`, `$.天气["max-temp"]`, `$.天气["it's \"x\""]`, `$.daily[*].t`, `$.daily[*].wind[*]`, `$[""]`}
	if problem := shaping.CheckShape(&v1.ToolShape{Keep: paths}); !slices.Equal(paths, want) || problem != nil {
		t.Fatalf("offered %q, %v", paths, problem)
	}
	if kept, _ := (&shaping.Shape{Keep: paths}).Apply(shaping.Encode(value, false), nil); string(shaping.Flatten(kept).Text()) != value {
		t.Errorf("kept %s", kept)
	}
}
