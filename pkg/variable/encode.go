package variable

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/rawjson"
)

// InJSON encodes a value inside a JSON string.
func InJSON(before []byte, value string) ([]byte, bool) {
	quoted := rawjson.AppendString(before, value)
	return append(quoted[:len(before)], quoted[len(before)+1:len(quoted)-1]...), true
}

// inURL encodes a value in a path or query. Dots alone have no encoding that servers do not resolve.
func inURL(before []byte, value string) ([]byte, bool) {
	fits := bytes.ContainsRune(before, '?') || strings.Trim(value, ".") != "" && !climbs(value)
	return append(before, strings.ReplaceAll(url.QueryEscape(value), "+", "%20")...), fits
}

func inHeader(before []byte, value string) ([]byte, bool) {
	return append(before, value...), httpguts.ValidHeaderFieldValue(value)
}

// inUserName keeps a value from starting the password.
func inUserName(before []byte, value string) ([]byte, bool) {
	return append(before, value...), !strings.Contains(value, ":")
}

func asIs(before []byte, value string) ([]byte, bool) { return append(before, value...), true }

// inCommand keeps a value that continues a path below that path. Dots and slashes alone
// would name the path itself, which holds every other endpoint's folder.
func inCommand(before []byte, value string) ([]byte, bool) {
	return append(before, value...), !bytes.ContainsAny(before, `/\`) || strings.Trim(value, `./\`) != "" && !climbs(value)
}

func climbs(path string) bool {
	return slices.Contains(strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' }), "..")
}
