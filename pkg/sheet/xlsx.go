package sheet

import (
	"bytes"
	"regexp"

	"github.com/xuri/excelize/v2"
)

const (
	zipMark = "PK\x03\x04"
	// compoundMark starts an .xls or .et file, and a workbook that has a password.
	compoundMark = "\xd0\xcf\x11\xe0"
	// maxUnpackedBytes holds 100,000 rows of cloud endpoints. All of it stays in memory, so no URL reaches a temporary file.
	maxUnpackedBytes = 96 << 20
)

var (
	otherFormat = problem("format",
		"This is an old kind of workbook, or it has a password. Save it as .xlsx or CSV, with no password.",
		"这是旧格式的工作簿，或设有密码。请另存为不带密码的 .xlsx 或 CSV 文件。")
	damaged = problem("format",
		"The file is damaged, is no .xlsx workbook, or unpacks to over %d MiB. Save it again as .xlsx or CSV.",
		"文件已损坏、不是 .xlsx 工作簿，或解压后超过 %d MiB。请重新另存为 .xlsx 或 CSV 文件。")
	twoSheets = problem("two_sheets",
		"The sheets %q and %q both list endpoints. Join them, or hide one.", "工作表“%s”和“%s”都列有接入点，请合并，或隐藏其中一个。")
)

func unreadable() error { return damaged.New(maxUnpackedBytes >> 20) }

// readWorkbook returns the one visible sheet that has a header.
func readWorkbook(data []byte) (*table, error) {
	if bytes.HasPrefix(data, []byte(compoundMark)) {
		return nil, otherFormat.New()
	}
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{
		UnzipSizeLimit: maxUnpackedBytes, UnzipXMLSizeLimit: maxUnpackedBytes, ShortDatePattern: "yyyy-mm-dd",
	})
	if err != nil {
		return nil, unreadable()
	}
	defer book.Close()
	chosen, chosenName, cells := &table{}, "", 0
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); !visible {
			continue
		}
		found := &table{cells: cells} // the limit is for all sheets together
		switch err := readWorksheet(book, name, found); {
		case err != nil:
			return nil, err
		case found.header() < 0:
		case chosenName != "":
			return nil, twoSheets.New(chosenName, name)
		default:
			chosen, chosenName = found, name
		}
		cells = found.cells
	}
	return chosen, nil
}

// readWorksheet reads each cell both as it is shown, which has a number's leading zeros, and as it is stored, which has all its digits.
func readWorksheet(book *excelize.File, name string, found *table) error {
	shownRows, err := book.Rows(name)
	if err != nil {
		return nil // a chart's sheet
	}
	storedRows, err := book.Rows(name)
	if err != nil {
		return unreadable()
	}
	layout, err := readLayout(book, name)
	if err != nil {
		return err
	}
	for number := 1; shownRows.Next() && storedRows.Next(); number++ {
		shown, shownErr := shownRows.Columns()
		stored, storedErr := storedRows.Columns(excelize.Options{RawCellValue: true})
		if shownErr != nil || storedErr != nil {
			return unreadable()
		}
		for i := range min(len(shown), len(stored)) {
			switch {
			case scientific.MatchString(stored[i]):
				shown[i] = stored[i]
			case endsInZeros.MatchString(stored[i]) && isNumber(book, name, i+1, number):
				shown[i] = stored[i][:1] + "E+15" // which its row refuses as rounded
			case scientific.MatchString(shown[i]) || longDigits.MatchString(stored[i]):
				shown[i] = stored[i]
			}
		}
		for _, column := range layout.uncomputed[number] {
			shown = withCell(shown, column, noResult)
		}
		if err := found.add(number, shown); err != nil {
			return err
		}
		if len(found.lines) == maxTitleRows+1 && found.header() < 0 {
			return nil
		}
		found.cells++ // so that empty rows are bounded too
	}
	if shownRows.Error() != nil {
		return unreadable()
	}
	return found.fillMerged(layout.merged)
}

// A spreadsheet keeps 15 digits of a number, and makes zeros of the rest.
var (
	longDigits  = regexp.MustCompile(`^\d{16,}$`)
	endsInZeros = regexp.MustCompile(`^\d{15}0+$`)
)

func isNumber(book *excelize.File, sheet string, column, row int) bool {
	cell, _ := excelize.CoordinatesToCellName(column, row) // both count from 1
	kind, err := book.GetCellType(sheet, cell)
	return err != nil || kind == excelize.CellTypeNumber || kind == excelize.CellTypeUnset
}
