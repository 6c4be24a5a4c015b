package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"strings"

	"queqiao/pkg/humanjson"
)

// separators are what spreadsheets write in their locales, and what a Chinese keyboard types for a comma.
const separators = ",;\t，|"

// readCSV takes the first separator with which the top of the file has a header.
func readCSV(data []byte) (*table, error) {
	text, problem := humanjson.Decode(data)
	if problem != nil {
		return nil, problem
	}
	text = humanjson.Unfence(text)
	for _, separator := range separators {
		if top, err := parseCSV(text, separator, maxTitleRows+1); err != nil {
			return nil, err
		} else if top.header() >= 0 {
			return parseCSV(text, separator, math.MaxInt)
		}
	}
	return nil, noHeader.New()
}

// parseCSV stops after limit filled lines.
func parseCSV(text []byte, separator rune, limit int) (*table, error) {
	// The reader holds a whole record before its cells can be counted.
	if bytes.Count(text, []byte(string(separator))) > maxCells {
		return nil, overLimit()
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	found := &table{}
	for number, lastLine := 0, 0; len(found.lines) < limit; {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		// A spreadsheet counts an empty line as a row, and a cell of several lines as part of one.
		first, _ := reader.FieldPos(0)
		last, _ := reader.FieldPos(len(cells) - 1)
		number, lastLine = number+first-lastLine, last+strings.Count(cells[len(cells)-1], "\n")
		if err := found.add(number, cells); err != nil {
			return nil, err
		}
	}
	return found, nil
}
