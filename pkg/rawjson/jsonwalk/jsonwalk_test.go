package jsonwalk

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"queqiao/pkg/rawjson"
)

func TestMembersKeepRepeatsAndBytes(t *testing.T) {
	var got []string
	for key, value := range Members([]byte(` { "a" : 9007199254740993, "\u0061":[1, "]\\"] ,"":{"}":"\""},"z":null}`)) {
		got = append(got, string(key)+"="+string(value))
	}
	if diff := cmp.Diff([]string{`a=9007199254740993`, `a=[1, "]\\"]`, `={"}":"\""}`, `z=null`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCompactUndoesNeedlessEscapes(t *testing.T) {
	got := AppendCompact(nil, []byte(`{ "k" : ["\u9e4a \u003c\/\n", 1.50] }`))
	if want := `{"k":["鹊 </\n",1.50]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWithoutRepeatsKeepsTheLast(t *testing.T) {
	var many string
	for i := range 2 * fewKeys {
		many += `"k` + strconv.Itoa(i) + `":0,`
	}
	for given, want := range map[string]string{
		`{"a":1, "b":{"a":"\":{"}, "c":[{"a":2},{"a":3}]}`: `{"a":1, "b":{"a":"\":{"}, "c":[{"a":2},{"a":3}]}`,
		`{"a":1,"b":2,"\u0061":3,"a":4}`:                   `{"b":2,"a":4}`,
		`[{"a":{"x":1,"x":2},"a":[{"y":1,"y":2}]}]`:        `[{"a":[{"y":2}]}]`,
		`{"a":1,` + many + `"a":2}`:                        `{` + many + `"a":2}`,
	} {
		if got := string(WithoutRepeats([]byte(given))); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}

func TestDepth(t *testing.T) {
	for value, want := range map[string]int{``: 0, `"[["`: 0, `[]`: 1, `{"a":[{"b":"[[["}],"c":[]}`: 3} {
		if got := Depth([]byte(value)); got != want {
			t.Errorf("Depth(%s) = %d, want %d", value, got, want)
		}
	}
}

// rebuild decodes by walking, to be compared with what encoding/json decodes.
func rebuild(t *testing.T, value []byte) any {
	switch value[0] {
	case '{':
		object := map[string]any{}
		for key, member := range Members(value) {
			object[string(key)] = rebuild(t, member)
		}
		return object
	case '[':
		array := []any{}
		for element := range Elements(value) {
			array = append(array, rebuild(t, element))
		}
		return array
	case '"':
		return string(Text(value))
	}
	return decode(t, value)
}

func decode(t *testing.T, data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("decode %q: %v", data, err)
	}
	return value
}

func FuzzWalk(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":"\\"}],"a":"\ud83d\ude00"}`, `["\ud800",-1e9,true]`, "\"\xff\"", `{"a":`, `["\`, `{]`, strings.Repeat("[", 50)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for range Members(data) { // these must end, whatever the input
		}
		for range Elements(data) {
		}
		compact := AppendCompact(nil, WithoutRepeats(data))
		if !rawjson.Valid(data) {
			return
		}
		want := decode(t, data)
		if diff := cmp.Diff(want, rebuild(t, bytes.TrimSpace(data))); diff != "" {
			t.Errorf("walking %q: %s", data, diff)
		}
		if diff := cmp.Diff(want, decode(t, compact)); diff != "" || !utf8.Valid(compact) {
			t.Errorf("compacting %q gave %q: %s", data, compact, diff)
		}
	})
}

func TestValuesAtAPath(t *testing.T) {
	for value, want := range map[string]struct {
		text, plain string
		number      int64
	}{
		`"\u0037"`: {"7", "7", 7}, `null`: {}, `true`: {"", "true", 0}, `[1]`: {"", "[1]", 0}, `"NaN"`: {"NaN", "NaN", 0},
		`9007199254740993`: {"", "9007199254740993", 9007199254740993}, `-2.5e1`: {"", "-2.5e1", -25}, `1e99`: {"", "1e99", 0},
	} {
		object := []byte(`{"a":0, "a": {"b.c": ` + value + `}}`)
		if text, plain, number := String(object, "a", "b.c"), Plain(object, "a", "b.c"), Int(object, "a", "b.c"); text != want.text || plain != want.plain || number != want.number {
			t.Errorf("%s was read as %q, %q and %d, want %v", value, text, plain, number, want)
		}
		if found := At(object, "a", "b", "c"); found != nil {
			t.Errorf("a missing path gave %s", found)
		}
	}
}
