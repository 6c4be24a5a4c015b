package sheet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"queqiao/pkg/cause"
)

// outcome words what Read returns, with a row on each line.
func outcome(data []byte) string {
	rows, err := Read(data)
	if err != nil {
		return cause.Of(err).GetCode()
	}
	var lines []string
	for _, row := range rows {
		e := row.Endpoint
		if row.Problem != nil {
			lines = append(lines, fmt.Sprint(row.Number, " ", row.Problem.Cause.GetCode()))
		} else {
			lines = append(lines, fmt.Sprint(row.Number, " ", e.GetName(), " ", e.GetUrl(), " ", e.GetGroups(), " ", e.GetVars()))
		}
	}
	return strings.Join(lines, "\n")
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const plain = "name,url,groups,child\n小熊,wss://a,\"toys,beta\",007\n"
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String("名称,地址,分组,child\r\n小熊,wss://a,toys、beta,007\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("name\turl\t\tgroups\tchild\r\n小熊\twss://a\t\ttoys,beta\t007\r\n")
	for text, number := range map[string]int{
		"```csv\n" + plain + "```\n": 3,
		plain:                        2, gbk: 2, utf16: 2, "\uFEFF" + plain: 2,
		strings.ReplaceAll(plain, "\n", "\r"):                                 2,
		"sep=;\nNAME; Url ;Groups;child\n小熊 ; wss://a;toys, beta;=\"007\"":    3,
		"Toys, spring\nName,Li\n\n,,,\n" + plain + ",,,\n\n":                  6,
		"\"A title of\ntwo lines\"\n" + plain + "name,url,groups,child\n":     3,
		",name,url,groups,child,,\n,小熊\u00a0,wss://a,\"toys\nbeta\",'007,,\n": 2,
	} {
		if got, want := outcome([]byte(text)), fmt.Sprint(number, " 小熊 wss://a [toys beta] map[child:007]"); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "sheet_no_header",
		"a,wss://a\n":                    "sheet_no_header",
		"name,url\n\n":                   "sheet_empty",
		"name,url,地址\na,b,c":             "sheet_column_twice",
		"name,age (years)\na,3":          "sheet_bad_column",
		compoundMark:                     "sheet_format",
		zipMark + "x":                    "sheet_format",
		"name,id\n\na,1.23E+17\nb,12e45": "3 sheet_rounded\n4 b  [] map[id:12e45]",
		"name;id\na;1,23457E+11":         "2 sheet_rounded",
		"name,id\n,1\na,1,2\nb,#N/A":     "2 sheet_no_name\n3 sheet_no_column\n4 sheet_formula_error",
		"name,id\na,\"1\nb,2\n":          "2 sheet_line_break",
		"name,link\na,wss://a/?token=x":  "2 sheet_stray_url",
		"name,child id\na":               "2 a  [] map[child_id:]",
		"name,id\n" + strings.Repeat("a\n", maxRows+1): "sheet_too_large",
	} {
		if got := outcome([]byte(text)); got != want {
			t.Errorf("%.60q gave %q, want %q", text, got, want)
		}
	}
}

func TestAWorkbookKeepsDigits(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	book := excelize.NewFile()
	_, err := book.NewSheet("Toys")
	must(err)
	must(book.SetCellValue("Sheet1", "A1", "Notes"))
	for cell, values := range map[string][]any{
		"A1": {"Toys"}, "A3": {"名称", "id"},
		"A4": {"text", "123456789012345000"}, "A5": {"long", 123456789012}, "A6": {"padded", 7},
		"A8": {"rounded", 123456789012345000}, "A9": {"float", 1.23456789012346e+25},
	} {
		must(book.SetSheetRow("Toys", cell, &values))
	}
	for cell, format := range map[string]string{"B5": "0.00E+00", "B6": "000"} {
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
		must(err)
		must(book.SetCellStyle("Toys", cell, cell, style))
	}
	check := func(want string) {
		t.Helper()
		data, err := book.WriteToBuffer()
		must(err)
		if got := outcome(data.Bytes()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	check("4 text  [] map[id:123456789012345000]\n5 long  [] map[id:123456789012]\n6 padded  [] map[id:007]\n8 sheet_rounded\n9 sheet_rounded")
	must(book.SetSheetRow("Sheet1", "A2", &[]string{"name", "url"}))
	check("sheet_two_sheets")
}
