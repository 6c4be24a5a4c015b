package httprequest

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// pathPlaceholder matches {name} in a path. OpenAPI allows nearly any name.
var pathPlaceholder = regexp.MustCompile(`\{([^{}/]+)\}`)

// Placeholders returns the names in a path's or a query's {name}s.
func Placeholders(template string) []string {
	var names []string
	for _, match := range pathPlaceholder.FindAllStringSubmatch(template, -1) {
		names = append(names, match[1])
	}
	return names
}

// Escape encodes text for a path segment or a query. Spaces become %20, which means the same in both.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// Fill replaces each {name} in template with what encode returns for it.
func Fill(template string, encode func(name string) (string, error)) (filled string, err error) {
	if !strings.Contains(template, "{") {
		return template, nil
	}
	filled = pathPlaceholder.ReplaceAllStringFunc(template, func(match string) string {
		var text string
		if err == nil {
			text, err = encode(match[1 : len(match)-1])
		}
		return text
	})
	return filled, err
}

// Segment encodes an argument for a path, with commas between a list's elements.
func (a Arguments) Segment(name string) (string, error) {
	if !a.Given(name) {
		return "", MissingArgument.New(name)
	}
	return a.CheckSegment(name, Field{Values: Texts(a[name]), Separator: ","}.Value())
}

// CheckSegment returns the encoding of a given argument for a path, or refuses what could lead elsewhere
// even when encoded: nothing at all, or dots that a server resolves after decoding.
func (a Arguments) CheckSegment(name, encoded string) (string, error) {
	texts := Texts(a[name])
	decoded, _ := url.PathUnescape(encoded) // and "" if it cannot
	if strings.Trim(strings.Join(texts, ""), `/\`) == "" || strings.Trim(decoded, `/\;`) == "" || slices.ContainsFunc(append(texts, decoded), climbs) {
		return "", UnfitArgument.New(name)
	}
	return encoded, nil
}

func climbs(text string) bool {
	parts := strings.FieldsFunc(text, func(char rune) bool { return char == '/' || char == '\\' || char == ';' })
	return slices.Contains(parts, ".") || slices.Contains(parts, "..")
}

// Join adds an encoded path and query pairs to base, whose own query, often a key, is kept.
func Join(base *url.URL, path string, query []string) string {
	joined := url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host}
	if path == "" {
		path = base.EscapedPath()
	} else {
		path = strings.TrimRight(base.EscapedPath(), "/") + "/" + strings.TrimPrefix(encodeLiteral(path), "/")
	}
	if base.RawQuery != "" {
		query = slices.Insert(query, 0, base.RawQuery)
	}
	if len(query) > 0 {
		path += "?" + encodeLiteral(strings.Join(query, "&"))
	}
	return joined.String() + path
}

// unencoded matches what an author may write in a template but a URL may not hold, such as Chinese.
// Left in a path, it would make Go decode the arguments' escapes and encode them less strictly.
var unencoded = regexp.MustCompile(`[^\w\-.~!$&'()*+,;=:@/%\[\]]+`)

func encodeLiteral(text string) string { return unencoded.ReplaceAllStringFunc(text, Escape) }
