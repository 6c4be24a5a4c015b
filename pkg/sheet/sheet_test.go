package sheet

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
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

// workbook makes a file as other programs write it, from the XML of its one sheet.
func workbook(t *testing.T, calc, rows, merges string) []byte {
	t.Helper()
	const links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	const main = `xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
	link := func(kind, target string) string {
		return `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="r1" Type="` +
			links + "/" + kind + `" Target="` + target + `"/></Relationships>`
	}
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, text := range map[string]string{
		"_rels/.rels":                link("officeDocument", "xl/workbook.xml"),
		"xl/_rels/workbook.xml.rels": link("worksheet", "/xl/worksheets/sheet1.xml"),
		"xl/workbook.xml":            `<workbook ` + main + ` xmlns:r="` + links + `"><sheets><sheet name="Toys" sheetId="1" r:id="r1"/></sheets>` + calc + `</workbook>`,
		"xl/worksheets/sheet1.xml":   `<worksheet ` + main + `><sheetData>` + rows + `</sheetData><mergeCells>` + merges + `</mergeCells></worksheet>`,
	} {
		w, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(w, text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestFormulasAndMergedCells(t *testing.T) {
	row := func(number int, name, rest string) string {
		return fmt.Sprintf(`<row r="%d"><c r="A%[1]d" t="str"><v>%s</v></c><c r="B%[1]d"%[3]s</c></row>`, number, name, rest)
	}
	top := row(1, "Toys", ">") + row(3, "name", ` t="str"><v>id</v>`)
	const askedToCompute, title = `<calcPr fullCalcOnLoad="1"/>`, `<mergeCell ref="A1:B2"/>`
	for _, c := range []struct{ calc, cell, want string }{
		{"", `><f>1+1</f><v>2</v>`, "4 a  [] map[id:2]"},
		{"", `><f>1-1</f><v>0</v>`, "4 a  [] map[id:0]"},
		{"", ` t="str"><f>""</f><v></v>`, "4 a  [] map[id:]"},
		{"", ` t="str"><f>"c"</f>`, "4 sheet_formula_uncomputed"},
		{"", `><f>1+1</f><v/>`, "4 sheet_formula_uncomputed"},
		{askedToCompute, `><f>1+1</f><v>0</v>`, "4 sheet_formula_uncomputed"},
		{askedToCompute, `><v>0</v>`, "4 a  [] map[id:0]"},
	} {
		if got := outcome(workbook(t, c.calc, top+row(4, "a", c.cell), title)); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
	rows := top + row(4, "a", "><v>7</v>") + row(6, "b", ">") + row(7, "c", ">")
	for merge, want := range map[string]string{"B4:B6": "c  [] map[id:]", "B4:XFD1048576": "c  [] map[id:7]"} {
		got := outcome(workbook(t, "", rows, title+`<mergeCell ref="`+merge+`"/>`))
		if want = "4 a  [] map[id:7]\n6 b  [] map[id:7]\n7 " + want; got != want {
			t.Errorf("merging %s gave %q, want %q", merge, got, want)
		}
	}
}
