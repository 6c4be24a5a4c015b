// Package text turns the bytes of a file or a reply into UTF-8.
package text

import (
	"bytes"
	"cmp"
	"mime"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as valid UTF-8 with no byte order mark, and U+FFFD for what is not a
// character. The result may share data's memory. The label is a charset, a content type, or "".
//
// A byte order mark decides, then the label. With neither, text is UTF-8 if it can be, and otherwise
// GBK, as Chinese Windows saves it. Detectors that count letters take a few words of GBK for Latin-1 or Russian.
func Decode(data []byte, label string) []byte {
	_, parameters, _ := mime.ParseMediaType(label)
	from, _ := htmlindex.Get(cmp.Or(parameters["charset"], label))
	// Latin-1 is what many servers say when nobody told them anything.
	if (from == nil || from == unicode.UTF8 || from == charmap.Windows1252) && utf8.Valid(data) {
		return bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	if from == nil && isDamagedUTF8(data) {
		from = unicode.UTF8
	}
	// The decoders replace bad input, so they never fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(cmp.Or(from, simplifiedchinese.GB18030).NewDecoder()), data)
	return bytes.ToValidUTF8(decoded, []byte("\uFFFD")) // what follows UTF-8's own mark comes through unchecked
}

// isDamagedUTF8 reports Chinese in UTF-8 with a few broken characters, as a server leaves when it cuts a text by bytes.
// In GBK, about as many bytes are broken as happen to continue a character.
func isDamagedUTF8(data []byte) bool {
	whole := bytes.ToValidUTF8(data, nil)
	return len(whole)-utf8.RuneCount(whole) >= 5*(len(data)-len(whole))
}
