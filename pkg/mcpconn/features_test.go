package mcpconn

import "testing"

func TestCapabilitiesAnswerWhatWasDeclared(t *testing.T) {
	for _, test := range []struct {
		declared, method, params string
		want                     bool
	}{
		{`{"sampling":{}}`, MethodSample, `{}`, true},
		{`{"sampling":{}}`, MethodSample, `{"tools":[]}`, false},
		{`{"sampling":{"tools":{}}}`, MethodSample, `{"tools":[]}`, true},
		{`{"sampling":null,"roots":{}}`, MethodSample, `{}`, false},
		{`{"elicitation":{}}`, MethodElicit, `{}`, true},
		{`{"elicitation":{}}`, MethodElicit, `{"mode":"url"}`, false},
		{`{"elicitation":{"url":{}}}`, MethodElicit, `{"mode":"form"}`, false},
		{`{"elicitation":{"url":{},"form":{}}}`, MethodElicit, `{"mode":"url"}`, true},
		{`{"roots":{}}`, MethodListRoots, ``, true},
		{`{"roots":{}}`, "tasks/get", `{}`, false},
	} {
		c := ReadCapabilities([]byte(test.declared))
		if c.Answer(test.method, []byte(test.params)) != test.want || ReadCapabilities([]byte(c.declaration())) != c {
			t.Errorf("%+v, declared onward as %s", test, c.declaration())
		}
		if features := (ClientFeatures{c, true, 3, "abc"}); ParseFeatures(features.String()) != features {
			t.Errorf("%v did not survive the bus", features)
		}
	}
}
