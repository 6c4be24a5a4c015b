package text_test

import (
	"testing"

	"queqiao/pkg/text"
)

func TestDecode(t *testing.T) {
	const gbk = "\xbf\xcd\xcc\xfc" // 客厅
	for _, test := range []struct{ data, label, want string }{
		{"", "", ""},
		{"客厅", "", "客厅"},
		{"\uFEFF客厅", "", "客厅"},
		{"\uFEFF客厅", "gbk", "客厅"},
		{"\uFEFF客\xff厅", "", "客\uFFFD厅"},
		{"\xff\xfe\xa2\x5b\x85\x53", "", "客厅"},
		{"\xfe\xff\x5b\xa2\x53\x85", "text/plain; charset=utf-8", "客厅"},
		{"o\x00k\x00", "text/plain; charset=UTF-16LE", "ok"},
		{"ROOM=" + gbk + "\n", "", "ROOM=客厅\n"},
		{gbk, "application/json", "客厅"},
		{gbk, "text/plain; charset=unheard-of", "客厅"},
		{gbk, `text/html;Charset="GB2312"`, "客厅"},
		{"\xc4\xa3\xca\xbd", "GBK", "模式"}, // which is valid UTF-8 too
		{"\xab\xc8\xc6\x55", "big5", "客廳"},
		{"客厅", "text/plain; charset=ISO-8859-1", "客厅"},
		{"caf\xe9", "text/plain; charset=ISO-8859-1", "café"},
		{"客\xe5\x8e", "utf-8", "客\uFFFD"},
		{"客厅温度正常，湿\xe5\xba", "", "客厅温度正常，湿\uFFFD"},
		{"caf\xe9", "", "caf\uFFFD"},
	} {
		if got := text.Decode([]byte(test.data), test.label); string(got) != test.want {
			t.Errorf("Decode(%q, %q) = %q, want %q", test.data, test.label, got, test.want)
		}
	}
}
