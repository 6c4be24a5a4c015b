package humanjson_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"queqiao/pkg/cause"
	"queqiao/pkg/humanjson"
)

func parse(saved string) (*humanjson.File, *cause.Error) {
	text, problem := humanjson.Decode([]byte(saved))
	switch text = humanjson.Unfence(text); {
	case problem != nil:
		return nil, problem
	case humanjson.IsTOML(text):
		return humanjson.ParseTOML(text)
	}
	return humanjson.Parse(text)
}

func TestReadsWhatEditorsSave(t *testing.T) {
	const text = "// 注释 \"[[\r\n{\"名\": [1,], /* } */}\r\n// the end"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"plain": text, "fenced": "\n```json\r\n" + text + "\n```\n", "BOM": "\ufeff" + text, "UTF-16LE": little, "UTF-16BE": big,
		"GBK": "{\"\xc3\xfb\": [1]}", "TOML": "# note\r\n'名' = [1,]", "CR": strings.ReplaceAll(text, "\n", ""),
	} {
		file, problem := parse(saved)
		if problem != nil {
			t.Fatalf("%s: %v", name, problem)
		}
		if file.Root.Minimize(); file.Root.String() != `{"名":[1]}` {
			t.Errorf("%s: read %s", name, file.Root.String())
		}
	}
}

func TestSaysWhereAndWhyWithoutQuoting(t *testing.T) {
	for text, want := range map[string]string{
		"{\"名\": \"SECRET\"\n \"b\": 1}": "Line 2, column 2: A comma",
		"{\r\"a\": 1,\r\"b\": SECRET}":   "Line 3, column 6: Names and text need double quotes",
		`{"名": SECRET}`:                  "Line 1, column 7: Names and text need double quotes",
		`{'a': 'SECRET'}`:                "Line 1, column 2: Names and text need double quotes",
		`{"a": "C:\Users\SECRET"}`:       "Line 1, column 7: This text",
		"{\"a\": \"SECRET,\n\"b\": 1}":   "Line 1, column 7: This text",
		`{"a"："SECRET"}`:                 "Line 1, column 5: U+FF1A looks like",
		"{\x00}\x00":                     "Line 1, column 2: The text is not UTF-8",
		"[a]\nb = SECRET":                "Line 2, column 5: This is not valid TOML",
		"[a]\nb = “SECRET”":              "Line 2, column 5: U+201C looks like",
		`a = "C:\Users\SECRET"`:          "single quotes",
		"a = 'SECRET":                    "not valid TOML",
		"a = 99999999999999999999":       "Line 1, column 5: This is not valid TOML",
		"a = " + strings.Repeat("[", 300) + strings.Repeat("]", 300): "The nesting is deeper",
		strings.Repeat("a.", 300) + "a = 1":                          "The nesting is deeper",
		"a = [" + strings.Repeat("1,", humanjson.MaxValues) + "]":    "more values than the limit",
		`{"a" "SECRET"}`:                                      "Line 1, column 6: A colon",
		`{"a": , "b": "SECRET"}`:                              "Line 1, column 7: A value",
		`"a": {"b": "SECRET"}`:                                "Line 1, column 4: More follows",
		`{"a": ["SECRET"`:                                     "ends too early",
		`{"a": 1} /* SECRET`:                                  "ends too early",
		"{\n\"\xe9\": \"SECRET\"}":                            "Line 2, column 2: The text is not UTF-8",
		"[" + strings.Repeat("\"文\",", 2000) + "SECRET]":      "Line 1, column 8002:",
		"/* \" */" + strings.Repeat("[", 1_000_000):           "Line 1, column 208: The nesting is deeper",
		"[" + strings.Repeat("1,", humanjson.MaxValues) + "]": "more values than the limit",
	} {
		_, problem := parse(text)
		if problem == nil || !strings.Contains(problem.Error(), want) || strings.Contains(problem.Cause.String(), "SECRET") {
			t.Errorf("%.40q gave %v, want %q", text, problem, want)
		}
	}
}

func TestTOMLGivesTheTreeThatJSONWould(t *testing.T) {
	for text, want := range map[string]string{
		"z = 1_000\ny = 0x10\nx = +1.5e3\nw = true\nv = 2024-02-15\nu = inf": `{"z":1000,"y":16,"x":1500,"w":true,"v":"2024-02-15","u":"inf"}`,
		`a = ['C:\x', "\u5ba2", """` + "\nb" + `""", {c.d = 1, c.e = []}]`:   `{"a":["C:\\x","客","b",{"c":{"d":1,"e":[]}}]}`,
		"[a.b]\nc = 1\n[d]\n[a]\ne.f = 2\n[a.b.g]":                           `{"a":{"b":{"c":1,"g":{}},"e":{"f":2}},"d":{}}`,
		"[[a]]\nb = 1\n[[a]]\n[a.c]\nd = 2":                                  `{"a":[{"b":1},{"c":{"d":2}}]}`,
		// What is given twice stays so, for the reader to report by entry.
		"[a]\nb = 1\nb = 2\n[a]\nc = 3\nc.d = 4": `{"a":{"b":1,"b":2},"a":{"c":3,"c":{"d":4}}}`,
	} {
		file, problem := parse(text)
		if problem != nil {
			t.Errorf("%q: %v", text, problem)
		} else if got := file.Root.String(); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
