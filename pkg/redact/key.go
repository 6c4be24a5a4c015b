// Package redact decides what in a server's settings is a secret, and hides it in what the server says.
package redact

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

const (
	// minSecretBytes: shorter values are words such as "true", and hiding them would blot out ordinary text.
	minSecretBytes = 6
	// minGeneratedBytes is above the length of versions and model names, such as "v1alpha1".
	minGeneratedBytes = 12
)

var (
	keyName = regexp.MustCompile(`(?i)^-*(ak|sk|appid|sig|pwd|pass|auth|sid)$|` +
		`(key|token|secret|password|passwd|signature|credentials?|authorization|cookie|[-_](auth|pass|pwd|pat))$`)
	settingName = regexp.MustCompile(`(?i)(sort|order|group|primary|partition|page|next|continuation)[-_]?(key|token)$`)
)

// IsKey is the one rule for what is a credential: a value whose name says so, or one that a machine
// generated. The name, which may be empty, is that of a query parameter, header, variable, flag or JSON member.
func IsKey(name, value string) bool {
	return value != "" && IsKeyName(name) || looksGenerated(value)
}

// IsKeyName reports whether APIs take a credential under this name.
func IsKeyName(name string) bool { return keyName.MatchString(name) && !settingName.MatchString(name) }

// looksGenerated tells a random key from words, dates and versions, such as "2024-02-15-preview".
func looksGenerated(value string) bool {
	if len(value) < minGeneratedBytes || strings.ContainsFunc(value, unicode.IsSpace) {
		return false
	}
	for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return !isAlphanumeric(r) }) {
		var digits, capitals int
		for _, r := range run {
			if unicode.IsDigit(r) {
				digits++
			} else if unicode.IsUpper(r) {
				capitals++
			}
		}
		mixed := len(run) >= 8 && digits >= 2 && digits < len(run)
		// No date is this long a number, and no name in camel case has so many capitals.
		if mixed || digits >= 15 || len(run) >= 20 && 3*capitals >= len(run) {
			return true
		}
	}
	return false
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// KeysInURL returns the credentials in a URL, or in a path with a query. A {placeholder} is never one.
func KeysInURL(address string) []string {
	named, guessed := splitKeysInURL(address)
	return append(named, guessed...)
}

// splitKeysInURL tells the values that their name makes keys from those that only look generated.
func splitKeysInURL(address string) (named, guessed []string) {
	add := func(name, encoded string, unescape func(string) (string, error)) {
		value, err := unescape(encoded)
		if err != nil {
			value = encoded
		}
		switch {
		case strings.Contains(value, "{") || !IsKey(name, value):
		case IsKeyName(name):
			named = append(named, value, encoded)
		default:
			guessed = append(guessed, value, encoded)
		}
	}
	path, query, _ := strings.Cut(address, "?")
	if _, rest, absolute := strings.Cut(path, "://"); absolute {
		var authority string
		authority, path, _ = strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			user, password, _ := strings.Cut(authority[:at], ":")
			if password == "" {
				password = user
			}
			add("", user, url.PathUnescape)
			add("password", password, url.PathUnescape)
		}
	}
	for segment := range strings.SplitSeq(path, "/") {
		add("", segment, url.PathUnescape)
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		add("", name, url.QueryUnescape)
		add(name, value, url.QueryUnescape)
	}
	return named, guessed
}

// link finds the URLs in a value, which may be JSON, a list, a connection string or a shell's command line.
var link = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]*://([^\s/"]*@)?[^\s"',;]+`)

// keysInValue returns the credentials in a header's, a variable's or an argument's value.
// One is often only a part of it: "Bearer x", "sid=x; lang=zh", "postgres://user:x@host".
func keysInValue(name, value string) (keys []string) {
	if strings.Contains(value, "://") {
		for _, address := range append(link.FindAllString(value, -1), value) {
			keys = append(keys, KeysInURL(address)...)
		}
		value = link.ReplaceAllString(value, " ")
	}
	if IsKey(name, value) {
		keys = append(keys, value)
	}
	previous := ""
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" \r\n=:&,;\"{}", r) }) {
		// The scheme before a token is a plain word of at most six letters.
		if IsKey(previous, part) || len(part) > len("Bearer") && IsKeyName(name) {
			keys = append(keys, part)
		}
		previous = part
	}
	return keys
}
