package rawjson

import "testing"

func TestStringEnd(t *testing.T) {
	for text, want := range map[string]string{`"" "`: `""`, `"a\"b",""`: `"a\"b"`, `"a\\"b"`: `"a\\"`, `"\\\""x`: `"\\\""`, `"open\"`: `"open\"`, `"`: `"`} {
		if got := text[:StringEnd([]byte(text), 0)]; got != want {
			t.Errorf("the string at the start of %s is %s, want %s", text, got, want)
		}
	}
}

func TestLastObject(t *testing.T) {
	for text, want := range map[string]string{
		`it's "50% {done{"a":"}\"{\\","b":{}} `: `{"a":"}\"{\\","b":{}}`, `{} and more`: ``, `"a":1}`: ``,
	} {
		if got := string(LastObject([]byte(text))); got != want {
			t.Errorf("the object at the end of %s is %s, want %s", text, got, want)
		}
	}
}

func TestPartsAreCountedWhereverTheTextIsCut(t *testing.T) {
	text := []byte(`{"a,\"[":[1,"\\",{"\\\",":2}],"b":"{"}`)
	for first := range len(text) {
		for second := first; second < len(text); second++ {
			var counter PartCounter
			if got := counter.Count(text[:first]) + counter.Count(text[first:second]) + counter.Count(text[second:]); got != 6 {
				t.Errorf("cut at %d and %d: %d parts, want 6", first, second, got)
			}
		}
	}
}
