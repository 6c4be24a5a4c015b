// Package sheet reads a table of endpoints from a CSV or xlsx file, as Excel and WPS save them.
//
// Its messages name rows and columns, and quote no cell below the header, since a URL is a secret.
package sheet

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
)

const (
	// MaxBytes is the config file's limit too, and leaves room in one gRPC message.
	MaxBytes = 32 << 20
	// maxRows is as many endpoints as the registry loads at once.
	maxRows = 100_000
	// maxColumns is well above an endpoint's 64 variables.
	maxColumns = 256
	// maxCells bounds memory, which a few bytes of a wide, empty table could otherwise take.
	maxCells = 2_000_000
	// maxTitleRows is how many filled rows may stand above the header.
	maxTitleRows = 20
	// noResult stands in a cell for a formula that was never computed.
	noResult = "#UNCOMPUTED!"
)

var (
	tooLarge = problem("too_large", "The sheet is larger than the limit of %d MiB.", "表格超过 %d MiB 的上限。")
	tooMany  = problem("too_large",
		"The sheet is over a limit: %d rows, %d columns or %d cells. Split it.", "表格超过了上限（%d 行、%d 列或 %d 个单元格），请拆分后再上传。")
	noHeader = problem("no_header",
		`The sheet has no header. One row must have a cell "name", beside "url", "groups" or the names of variables.`,
		"表格没有表头。需要有一行包含“名称”，以及“地址”“分组”或变量名。")
	noRows      = problem("empty", "The sheet has no row below its header.", "表头下面没有任何数据行。")
	columnTwice = problem("column_twice", "The columns %q and %q mean the same. Keep one.", "“%s”和“%s”两列含义相同，请只保留一列。")
	badColumn   = problem("bad_column",
		`The column %q cannot name a variable. Use at most 64 letters, digits, "_" and "-".`,
		"列名“%s”不能用作变量名。变量名最多 64 个字符，只能包含文字、数字、“_”和“-”。")

	noName     = problem("no_name", "It has no name.", "此行没有名称。")
	noColumn   = problem("no_column", "Its cell number %d is under no heading. Name that column, or put quotes around a value that holds the separator.", "第 %d 个单元格上方没有列名。请为该列命名；如果是某个值含有分隔符，请给它加上引号。")
	manyLines  = problem("line_break", "Its %q has a line break, or a quote that is not closed.", "“%s”中有换行，或有未闭合的引号。")
	formulaBad = problem("formula_error", "Its %q holds a formula's error in place of a value.", "“%s”中是公式的错误值，而不是实际内容。")
	uncomputed = problem("formula_uncomputed",
		"Its %q is a formula whose result is not in the file. Recalculate and save the file in a spreadsheet, or write the value.",
		"“%s”是公式，但文件中没有保存计算结果。请用表格软件重新计算并保存，或直接填写内容。")
	rounded = problem("rounded",
		"Its %q is a number that the spreadsheet has rounded, as in 1.23E+17. Format the column as Text, and enter the digits again.",
		"“%s”是被表格软件舍入过的数字（如 1.23E+17）。请把该列设为“文本”格式，再重新输入完整的数字。")
	strayURL = problem("stray_url",
		`Its %q holds an endpoint's URL, which is a secret and no variable. Put it in the column "url".`,
		"“%s”中是接入点地址，它属于机密，不能作为变量。请把它放在“地址”列。")
)

func problem(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: "sheet_" + code, Status: codes.InvalidArgument, EN: en, ZH: zh}
}

// A Row is one endpoint.
type Row struct {
	// Number is the row's as a spreadsheet shows it.
	Number int
	// Endpoint has what the row's cells say. Its Vars have every variable's column, the empty ones too.
	Endpoint *v1.Endpoint
	// Problem is why the row cannot be used, or nil.
	Problem *cause.Error
}

// IsName reports whether a file's name says that it is a spreadsheet.
func IsName(path string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".et"}, strings.ToLower(filepath.Ext(path)))
}

// Read returns the rows below the header. A file that is broken as a whole is an error, which is a cause.
func Read(data []byte) ([]Row, error) {
	if len(data) > MaxBytes {
		return nil, tooLarge.New(MaxBytes >> 20)
	}
	read := readCSV
	if bytes.HasPrefix(data, []byte(zipMark)) || bytes.HasPrefix(data, []byte(compoundMark)) {
		read = readWorkbook
	}
	found, err := read(data)
	if err != nil {
		return nil, err
	}
	at := found.header()
	if at < 0 {
		return nil, noHeader.New()
	}
	header := found.lines[at].cells
	columns, err := readHeader(header)
	if err != nil {
		return nil, err
	}
	below := found.lines[at+1:]
	if len(below) > maxRows || len(below)*len(columns) > maxCells {
		return nil, overLimit()
	}
	var rows []Row
	for _, line := range below {
		if !slices.Equal(line.cells, header) { // it repeats where sheets were joined
			rows = append(rows, readRow(columns, line))
		}
	}
	if len(rows) == 0 {
		return nil, noRows.New()
	}
	return rows, nil
}

func overLimit() error { return tooMany.New(maxRows, maxColumns, maxCells) }

// A table has a file's filled lines.
type table struct {
	lines []line
	cells int
}

// A line's cells are trimmed, and the last is not empty.
type line struct {
	number int
	cells  []string
}

func (t *table) add(number int, cells []string) error {
	for i, cell := range cells {
		cells[i] = strings.TrimFunc(cell, func(char rune) bool { return unicode.IsSpace(char) || unicode.Is(unicode.Cf, char) })
	}
	t.cells += max(0, len(cells)-1)
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) > 0 {
		t.lines = append(t.lines, line{number, cells})
	}
	if len(cells) > maxColumns || t.cells > maxCells || len(t.lines) > maxRows+maxTitleRows+1 {
		return overLimit()
	}
	return nil
}

// header returns the index of the line that names the columns, or -1. A title may say "Name: …" too,
// so a line that has more of the known columns comes first.
func (t *table) header() int {
	best, most := -1, 0
	for i, line := range t.lines[:min(len(t.lines), maxTitleRows+1)] {
		known := map[role]bool{}
		for _, cell := range line.cells {
			if role := roleOf(cell); role != variableRole {
				known[role] = true
			}
		}
		if known[nameRole] && len(line.cells) > 1 && len(known) > most {
			best, most = i, len(known)
		}
	}
	return best
}

// A role is what a column holds.
type role int

const (
	variableRole role = iota
	nameRole
	urlRole
	groupsRole
)

var roles = map[string]role{
	"name": nameRole, "名称": nameRole, "名字": nameRole, "名稱": nameRole, "接入点名称": nameRole,
	"url": urlRole, "地址": urlRole, "网址": urlRole, "網址": urlRole, "链接": urlRole, "接入点": urlRole, "接入点地址": urlRole, "mcp接入点": urlRole,
	"groups": groupsRole, "group": groupsRole, "分组": groupsRole, "分組": groupsRole, "组": groupsRole,
}

func roleOf(heading string) role {
	return roles[strings.ToLower(strings.Join(strings.Fields(heading), ""))]
}

type column struct {
	heading  string // empty for a column that has none
	role     role
	variable string
}

func readHeader(headings []string) ([]column, error) {
	columns := make([]column, len(headings))
	for i, heading := range headings {
		if heading == "" {
			continue
		}
		c := column{heading: heading, role: roleOf(heading)}
		if c.role == variableRole {
			if c.variable = strings.Join(strings.Fields(heading), "_"); !variable.ValidName(c.variable) {
				return nil, badColumn.New(heading)
			}
		}
		for _, earlier := range columns[:i] {
			if earlier.heading != "" && earlier.role == c.role && earlier.variable == c.variable {
				return nil, columnTwice.New(earlier.heading, heading)
			}
		}
		columns[i] = c
	}
	return columns, nil
}

var (
	// scientific matches how a spreadsheet writes a long number. A hexadecimal id such as 12e45 has no sign.
	scientific = regexp.MustCompile(`^\d(?:[.,]\d+)?[eE]\+\d+$`)
	// guarded matches the two ways in which people keep a spreadsheet from taking digits for a number.
	guarded      = regexp.MustCompile(`^(?:="([^"]*)"|'(\d+))$`)
	formulaError = regexp.MustCompile(`^#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|#{2,})$`)
	endpointURL  = regexp.MustCompile(`(?i)^wss?://.*token=`)
)

func readRow(columns []column, l line) Row {
	row := Row{Number: l.number, Endpoint: &v1.Endpoint{Vars: map[string]string{}}}
	fail := func(kind *cause.Kind, args ...any) {
		if row.Problem == nil {
			row.Problem = kind.New(args...)
		}
	}
	for i := range max(len(columns), len(l.cells)) {
		var c column
		var value string
		if i < len(columns) {
			c = columns[i]
		}
		if i < len(l.cells) {
			value = l.cells[i]
		}
		if parts := guarded.FindStringSubmatch(value); parts != nil {
			value = parts[1] + parts[2]
		}
		if c.variable != "" {
			row.Endpoint.Vars[c.variable] = value
		}
		switch {
		case c.heading == "":
			if value != "" {
				fail(noColumn, i+1)
			}
		case scientific.MatchString(value):
			fail(rounded, c.heading)
		case value == noResult:
			fail(uncomputed, c.heading)
		case formulaError.MatchString(value):
			fail(formulaBad, c.heading)
		case c.role != urlRole && endpointURL.MatchString(value):
			fail(strayURL, c.heading)
		case c.role == groupsRole:
			row.Endpoint.Groups = splitNames(value)
		case strings.ContainsAny(value, "\r\n"):
			fail(manyLines, c.heading)
		case c.role == nameRole:
			row.Endpoint.Name = value
		case c.role == urlRole:
			row.Endpoint.Url = value
		}
	}
	if row.Endpoint.Name == "" {
		fail(noName)
	}
	return row
}

func splitNames(list string) (names []string) {
	for name := range strings.FieldsFuncSeq(list, func(char rune) bool { return strings.ContainsRune(",;|，；、\r\n", char) }) {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}
