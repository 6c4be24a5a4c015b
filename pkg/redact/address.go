package redact

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// addresses finds the words of a text that hold one of some hosts, or start with one of some paths.
type addresses struct {
	// hosts are in lower case. One without a dot may be a plain word, so it counts only in a link or before its port.
	hosts, paths map[string]bool
	longestPath  int
	everyLink    bool
	// beyondASCII are the hosts and paths with such characters. A word ends at one, since Chinese has no spaces.
	beyondASCII []string
}

// userInfo is dropped before a URL is parsed, since people do not escape the passwords in theirs.
var userInfo = regexp.MustCompile(`//[^/]*@`)

func newAddresses(urls, paths []string) *addresses {
	a := &addresses{hosts: map[string]bool{}, paths: map[string]bool{}}
	for _, address := range urls {
		if u, err := url.Parse(userInfo.ReplaceAllString(address, "//")); err == nil && u.Hostname() != "" {
			host := strings.ToLower(u.Hostname())
			a.hosts[host] = true
			if ascii, err := idna.ToASCII(host); err == nil {
				a.hosts[ascii] = true
			}
			a.addIfBeyondASCII(host)
			a.addPath(u.Path)
		}
	}
	for _, path := range paths {
		a.addPath(path)
	}
	return a
}

func (a *addresses) addIfBeyondASCII(place string) {
	if strings.ContainsFunc(place, func(r rune) bool { return r > unicode.MaxASCII }) && strings.ContainsAny(place, "./") {
		a.beyondASCII = append(a.beyondASCII, place)
	}
}

func (a *addresses) addPath(path string) {
	a.addIfBeyondASCII(strings.TrimRight(path, "/"))
	if path = strings.TrimRight(plainWord(path), "/"); path != "" {
		a.paths[path], a.longestPath = true, max(a.longestPath, len(path))
	}
}

// replace hides each such word whole, so that the rest of a link goes with its host.
func (a *addresses) replace(text string) string {
	for _, place := range a.beyondASCII {
		text = strings.ReplaceAll(text, place, hidden)
	}
	var out strings.Builder
	copied := 0
	for start := 0; start < len(text); {
		end := start + wordLength(text[start:])
		if end == start {
			start += separatorLength(text[start:])
			continue
		}
		word := strings.TrimRight(text[start:end], ".:!?")
		if strings.ContainsAny(word, "./:%") && a.holds(plainWord(word)) {
			out.WriteString(text[copied:start])
			out.WriteString(hidden)
			copied = start + len(word)
		}
		start = end
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// jsonEscape is how encoders write the punctuation of a URL, perhaps in JSON within JSON.
var jsonEscape = regexp.MustCompile(`^\\{1,7}(/|u00(2[6bBfF]|3[dD]))`)

// wordLength returns the length of the characters of a URL that text starts with.
func wordLength(text string) (n int) {
	for n < len(text) {
		switch c := text[n]; {
		case isAlphanumeric(rune(c)) || strings.IndexByte("-._~:/?#@!$&+=%", c) >= 0:
			n++
		case c == '[' && strings.HasSuffix(text[:n], "/") && strings.IndexByte(text[n:min(n+maxIPv6Bytes, len(text))], ']') > 0:
			n += strings.IndexByte(text[n:], ']') + 1
		case c == '\\' && jsonEscape.MatchString(text[n:]):
			n += len(jsonEscape.FindString(text[n:]))
		default:
			return n
		}
	}
	return n
}

const maxIPv6Bytes = 48

// separatorLength takes an escaped line break as one separator, so that its letter joins no word.
func separatorLength(text string) int {
	if len(text) > 1 && text[0] == '\\' && strings.IndexByte("nrt", text[1]) >= 0 {
		return 2
	}
	return 1
}

var unescapeJSON = strings.NewReplacer(`\u0026`, "&", `\u002b`, "+", `\u002f`, "/", `\u003d`, "=", `\`, "")

func plainWord(word string) string {
	word = strings.ToLower(word)
	if strings.Contains(word, `\`) {
		word = unescapeJSON.Replace(word)
	}
	if unescaped, err := url.PathUnescape(word); err == nil {
		return unescaped
	}
	return word
}

func (a *addresses) holds(word string) bool {
	if a.everyLink && strings.Contains(word, "://") {
		return true
	}
	for host := range a.hosts {
		if containsHost(word, host) {
			return true
		}
	}
	for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune("=:?&#", r) }) {
		for end := 2; part[0] == '/' && end <= min(len(part), a.longestPath); end++ {
			if (end == len(part) || part[end] == '/') && a.paths[part[:end]] {
				return true
			}
		}
	}
	return false
}

func containsHost(word, host string) bool {
	for from := 0; ; from++ {
		i := strings.Index(word[from:], host)
		if i < 0 {
			return false
		}
		from += i
		before, after := word[:from], word[from+len(host):]
		if before != "" && isLabelByte(before[len(before)-1]) || after != "" && isLabelByte(after[0]) {
			continue
		}
		if strings.ContainsAny(host, ".:") { // also inside a longer name, such as its own with "www."
			return true
		}
		// Two slashes alone are common in base64.
		inLink := before == "//" || strings.HasSuffix(before, "://") || strings.HasSuffix(before, "=//") ||
			strings.HasSuffix(before, "@") && strings.HasPrefix(after, "/")
		hasPort := len(after) > 1 && after[0] == ':' && after[1] >= '0' && after[1] <= '9'
		if inLink && !strings.HasPrefix(after, ".") || hasPort && !strings.HasSuffix(before, ".") {
			return true
		}
	}
}

func isLabelByte(c byte) bool { return isAlphanumeric(rune(c)) || c == '-' }

var punctuation = strings.NewReplacer(".", "_", "-", "_")

// inName reports whether a name that was made from a link, with "_" for its punctuation, holds a host.
func (a *addresses) inName(name string) bool {
	for host := range a.hosts {
		if strings.Contains(host, ".") && strings.Contains(name, punctuation.Replace(host)) {
			return true
		}
	}
	return false
}
