package jsonpick

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/theory/jsonpath"

	"queqiao/pkg/rawjson/jsonwalk"
)

func mustParse(t *testing.T, texts ...string) (paths []*Path) {
	t.Helper()
	for _, text := range texts {
		path, problem := Parse(text)
		if problem != nil {
			t.Fatal(problem)
		}
		paths = append(paths, path)
	}
	return paths
}

func TestKeepLeavesStructureOrderAndDigits(t *testing.T) {
	const value = `{"z":1.50,"id":12345678901234567890,"days":[{"t":"晴","n":1},{"t":"雨","n":2},{"n":3}],"a-b":{},"z":null}`
	for paths, want := range map[string]string{
		`$.id|$.z`:                     `{"z":1.50,"id":12345678901234567890,"z":null}`,
		`$.days[:2].t`:                 `{"days":[{"t":"晴"},{"t":"雨"}]}`,
		`days[*].n|$.days[0].t`:        `{"days":[{"t":"晴","n":1},{"n":2},{"n":3}]}`,
		`$.days[-1,0].n`:               `{"days":[{"n":1},{"n":3}]}`,
		`$.days[?@.n>1].t|$['a-b']`:    `{"days":[{"t":"雨"}],"a-b":{}}`,
		`$..t|$.days`:                  `{"days":[{"t":"晴","n":1},{"t":"雨","n":2},{"n":3}]}`,
		`$.days[?match(@.t,'晴|雪')].n`:  `{"days":[{"n":1}]}`,
		`$`:                            value,
		`$.days[9]|$.id.x|$.days[::0]`: ``,
	} {
		if got, err := NewWalker().Keep([]byte(value), mustParse(t, strings.Split(strings.ReplaceAll(paths, "|$", "\n$"), "\n")...)); string(got) != want || err != nil {
			t.Errorf("%s kept %s, %v; want %s", paths, got, err, want)
		}
	}
}

func TestTheWalkSelectsWhatTheLibraryDoes(t *testing.T) {
	random, serial := rand.New(rand.NewPCG(1, 2)), 0
	var grow func(depth int) any
	grow = func(depth int) any {
		switch serial++; random.IntN(min(3, depth+1)) {
		case 1:
			return map[string]any{"a": grow(depth - 1), "b": grow(depth - 1), "n": serial % 3}
		case 2:
			list := make([]any, random.IntN(6))
			for i := range list {
				list[i] = grow(depth - 1)
			}
			return list
		}
		return serial
	}
	steps := strings.Fields(`.a .b .* ..a ..* ..[0] [0] [-1] [1:] [:-1] [::2] [::-2] [3:0:-1] ['a',1] [?@.n==1] [?@.a] [?@.n==$.n] [?count(@.*)>2]`)
	matched := 0
	for range 3000 {
		value, text := grow(5), "$"
		for range 1 + random.IntN(3) {
			text += steps[random.IntN(len(steps))]
		}
		var got, want []string
		for _, node := range jsonpath.MustParse(text).SelectLocated(value).Deduplicate() {
			encoded, _ := json.Marshal(node.Node)
			want = append(want, string(encoded))
		}
		encoded, _ := json.Marshal(value)
		path := mustParse(t, text)[0]
		picked, err := NewWalker().Pick(encoded, path)
		for element := range jsonwalk.Elements(picked) {
			got = append(got, string(element))
		}
		if path.singular && picked != nil {
			got = []string{string(picked)}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) || err != nil {
			t.Fatalf("%s of %s\n got %v, %v\nwant %v", text, encoded, got, err, want)
		}
		matched += min(1, len(want))
	}
	if matched < 500 {
		t.Errorf("only %d paths matched anything", matched)
	}
}

func TestDottedPaths(t *testing.T) {
	const value = `{"data":{"items":[7,{"$id":8,"0":9}],"content-type":"x","dc:title":"y","最高 温度":30}}`
	for text, want := range map[string]string{
		"data.items.0": "7", "$.data.items[0]": "7", ".data.items[1].$id": "8", "data.items.1.0": "9", "data[items][1][0]": "9",
		"data.content-type": `"x"`, "$.data.dc:title": `"y"`, "data.最高 温度": "30", "data.items.2": "", "$": value,
		"data.items[*]['$id']": "[8]", "data.items.*": `[7,{"$id":8,"0":9}]`, "$['data'].items[-2]": "7", "$..items[:1]": "[7]",
	} {
		path, problem := ParseDotted(text)
		if problem != nil {
			t.Errorf("%s: %v", text, problem)
		} else if got, _ := NewWalker().Pick([]byte(value), path); string(got) != want {
			t.Errorf("%s picked %s, want %s", text, got, want)
		}
	}
}

func TestBadAndCostlyPathsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "a[", "a.", "a[*", "$.a[?(]", "a[1:2:3:4]", "$[?@..a]", "$[?@[?@.a]]", "$[?@[*,*]]", "$[?nope(@)]", strings.Repeat("a", MaxPathBytes+1),
	} {
		if _, problem := ParseDotted(text); problem == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	mustParse(t, `$[?@.a == 'what?..,"' && search(@.b, "a,b")]`)
}

func TestWorkIsBounded(t *testing.T) {
	deep := []byte(strings.Repeat("[", 60) + "1" + strings.Repeat("]", 60))
	for _, text := range []string{"$" + strings.Repeat("[*,*]", 60), "$" + strings.Repeat("..*", 30)} { // exponential in the library
		if got, err := NewWalker().Keep(deep, mustParse(t, text)); string(got) != string(deep) {
			t.Errorf("%s kept %s, %v", text, got, err)
		}
	}
	long := fmt.Appendf(nil, `[%q]`, strings.Repeat("a", maxSearchedBytes+1))
	if _, err := NewWalker().Keep(long, mustParse(t, "$[?search(@,'b')]")); !errors.Is(err, ErrTooCostly) {
		t.Errorf("a search of a long text gave %v", err)
	}
	late := Walker{deadline: time.Now().Add(-time.Second)}
	if _, err := late.Keep(deep, mustParse(t, "$[0]")); !errors.Is(err, ErrTooCostly) {
		t.Errorf("a walk past the time limit gave %v", err)
	}
}
