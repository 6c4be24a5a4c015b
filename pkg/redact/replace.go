package redact

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"queqiao/pkg/rawjson"
)

// spellings returns each secret as it is, and as it stands in a URL or in JSON.
// The longest come first, since a secret may begin with a shorter one.
func spellings(secrets []string) (all []string) {
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			quoted := rawjson.AppendString(nil, secret)
			inJSON := string(quoted[1 : len(quoted)-1])
			all = append(all, secret, url.QueryEscape(secret), url.PathEscape(secret), inJSON, strings.ReplaceAll(inJSON, "/", `\/`))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// replacer hides each secret wherever it stands.
func replacer(lists ...[]string) func(string) string {
	var pairs []string
	for _, spelling := range spellings(slices.Concat(lists...)) {
		pairs = append(pairs, spelling, hidden)
	}
	if len(pairs) == 0 {
		return func(text string) string { return text }
	}
	return strings.NewReplacer(pairs...).Replace
}

// resultReplacer is replacer for text that must otherwise stay true. A short key, which a number, a word or
// base64 may hold by chance, is hidden only where it stands alone, and one of maybeID only in a link.
func resultReplacer(keys, maybeID []string) func(string) string {
	var long, short []string
	for _, key := range keys {
		if len(key) < minGeneratedBytes {
			short = append(short, key)
		} else {
			long = append(long, key)
		}
	}
	anywhere, alone, linked := replacer(long), spellings(short), spellings(maybeID)
	return func(text string) string {
		return hideWhere(hideWhere(anywhere(text), linked, inLink), alone, standsAlone)
	}
}

// hideWhere hides the secrets whose surroundings fit.
func hideWhere(text string, secrets []string, fits func(before, after string) bool) string {
	const longestEscape = len(`\u002f`)
	for _, secret := range secrets {
		var out strings.Builder
		copied := 0
		for from := 0; ; {
			i := strings.Index(text[from:], secret)
			if i < 0 {
				break
			}
			start, end := from+i, from+i+len(secret)
			from = start + 1
			if fits(text[max(start-longestEscape, 0):start], text[end:]) {
				out.WriteString(text[copied:start])
				out.WriteString(hidden)
				copied, from = end, end
			}
		}
		if copied > 0 {
			text = out.String() + text[copied:]
		}
	}
	return text
}

var (
	endsInEscape = regexp.MustCompile(`(?i)(%[0-9a-f]{2,4}|\\[nrt]|\\u[0-9a-f]{4})$`)
	endsInLink   = regexp.MustCompile(`(?i)([/=]|(%|\\u00)(2f|3d))$`)
)

func standsAlone(before, after string) bool {
	return (after == "" || !isAlphanumeric(rune(after[0]))) &&
		(before == "" || !isAlphanumeric(rune(before[len(before)-1])) || endsInEscape.MatchString(before))
}

func inLink(before, _ string) bool { return endsInLink.MatchString(before) }
