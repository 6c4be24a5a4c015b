package sheet

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// A layout is what a worksheet's values do not tell. The library gives it only by loading the whole
// sheet, with a pointer for every cell that a merged range covers.
type layout struct {
	// uncomputed has, by row, the columns of the formulas that have no result.
	uncomputed map[int][]int
	merged     []mergedRows
}

// mergedRows are some rows that share one cell. All count from 1.
type mergedRows struct{ column, first, last int }

// part returns a file in the workbook's archive, or nil.
func part(book *excelize.File, name string) []byte {
	stored, _ := book.Pkg.Load(name)
	data, _ := stored.([]byte)
	return data
}

func worksheetXML(book *excelize.File, name string) []byte {
	var links struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:"Target,attr"`
		}
	}
	_ = xml.Unmarshal(part(book, "xl/_rels/workbook.xml.rels"), &links) // without them there is no layout
	for _, sheet := range book.WorkBook.Sheets.Sheet {
		for _, link := range links.Relationship {
			if sheet.Name != name || link.ID != sheet.ID {
				continue
			}
			if target, absolute := strings.CutPrefix(link.Target, "/"); absolute {
				return part(book, target)
			}
			return part(book, path.Join("xl", link.Target))
		}
	}
	return nil
}

func readLayout(book *excelize.File, name string) (layout, error) {
	// A program that cannot compute formulas stores nothing or 0 for them, and asks whoever opens the file to do it.
	calc, _ := book.GetCalcProps()
	neverComputed := calc.FullCalcOnLoad != nil && *calc.FullCalcOnLoad
	found, decoder := layout{uncomputed: map[int][]int{}}, xml.NewDecoder(bytes.NewReader(worksheetXML(book, name)))
	var cell struct {
		column, row       int
		formula, hasValue bool
		isText            bool
		value             string
	}
	for inside, noted := "", 0; noted <= maxCells; {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return found, unreadable()
		}
		switch token := token.(type) {
		case xml.StartElement:
			switch inside = token.Name.Local; inside {
			case "c":
				cell.column, cell.row, _ = excelize.CellNameToCoordinates(attribute(token, "r"))
				cell.formula, cell.hasValue, cell.isText, cell.value = false, false, attribute(token, "t") == "str", ""
			case "f":
				cell.formula = true
			case "v":
				cell.hasValue = true
			case "mergeCell":
				from, to, _ := strings.Cut(attribute(token, "ref"), ":")
				column, first, _ := excelize.CellNameToCoordinates(from)
				if _, last, _ := excelize.CellNameToCoordinates(to); first > 0 && last > first {
					found.merged, noted = append(found.merged, mergedRows{column, first, last}), noted+1
				}
			}
		case xml.CharData:
			if inside == "v" {
				cell.value = string(token)
			}
		case xml.EndElement:
			inside = ""
			if token.Name.Local != "c" || !cell.formula || cell.column < 1 {
				continue
			}
			isEmptyText := cell.hasValue && cell.isText && !neverComputed
			if cell.value == "" && !isEmptyText || cell.value == "0" && neverComputed {
				found.uncomputed[cell.row], noted = append(found.uncomputed[cell.row], cell.column), noted+1
			}
		}
	}
	return found, overLimit()
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}

// withCell returns cells with a value in a column, which counts from 1.
func withCell(cells []string, column int, value string) []string {
	cells = append(cells, make([]string, max(0, column-len(cells)))...)
	cells[column-1] = value
	return cells
}

// fillMerged gives a merged cell's value, which only its first row stores, to each row that shows it. Titles are left alone.
func (t *table) fillMerged(merged []mergedRows) error {
	below := t.lines[t.header()+1:]
	for _, m := range merged {
		i, filled := slices.BinarySearchFunc(below, m.first, func(l line, number int) int { return cmp.Compare(l.number, number) })
		if !filled || m.column > len(below[i].cells) || below[i].cells[m.column-1] == "" {
			continue
		}
		for j := i + 1; j < len(below) && below[j].number <= m.last; j++ {
			if t.cells += max(1, m.column-len(below[j].cells)); t.cells > maxCells {
				return overLimit()
			}
			below[j].cells = withCell(below[j].cells, m.column, below[i].cells[m.column-1])
		}
	}
	return nil
}
