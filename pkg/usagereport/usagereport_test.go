package usagereport

import "testing"

func TestNamesStayText(t *testing.T) {
	for name, want := range map[string]string{
		"": "", "bear-17": "bear-17", "客厅": "客厅", "a, \"b\"": "a, \"b\"", "Marco 5": "Marco 5", "March 5": "'March 5", "May's": "May's", "a;b": "a;b",
		"=1+1": "'=1+1", "+86": "'+86", "-x": "'-x", "@x": "'@x", " =1": "' =1", "＝1": "'＝1", "'x": "''x",
		"007": "'007", "12345678901234567890": "'12345678901234567890", "1-2": "'1-2", "TRUE": "'TRUE", "Sep-1": "'Sep-1",
		"a;=1+1": "a;'=1+1", "a\t@x": "a\t'@x",
	} {
		if got := asText(name); got != want {
			t.Errorf("%q is written as %q, want %q", name, got, want)
		}
	}
}
