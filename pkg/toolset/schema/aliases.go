package schema

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxNameLength is the longest property name that all model providers accept.
	maxNameLength = 64
	// ownPrefix begins the arguments that Queqiao adds, which no alias may be taken for.
	ownPrefix = "queqiao_"
)

var (
	unsafeRun   = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
	comparisons = strings.NewReplacer("<=", "_le", ">=", "_ge", "<", "_lt", ">", "_gt")
)

// Aliases holds, by its own name, the name under which a property is offered when model providers would refuse its own.
// An alias is the same at every depth, differs from every other name in its schema, and does not depend on their order.
type Aliases map[string]string

// NewAliases reads a schema that has been through Inline.
func NewAliases(root Object) Aliases {
	taken := map[string]bool{}
	collectNames(root, taken)
	aliases, wanted := Aliases{}, map[string]int{}
	for name := range taken {
		if name == "" || len(name) > maxNameLength || unsafeRun.MatchString(name) {
			aliases[name] = strings.Trim(unsafeRun.ReplaceAllString(comparisons.Replace(name), "_"), "_")
			wanted[aliases[name]]++
		}
	}
	if len(aliases) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(aliases)) {
		alias := aliases[name]
		// Letters outside ASCII are lost, and were perhaps all that set the name apart.
		lossy := alias == "" || len(alias) > maxNameLength || strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
		if lossy || wanted[alias] > 1 || strings.HasPrefix(alias, ownPrefix) {
			alias = withHash(alias, name)
		}
		for taken[alias] {
			alias = withHash(aliases[name], name+alias)
		}
		aliases[name], taken[alias] = alias, true
	}
	return aliases
}

func withHash(base, of string) string {
	sum := sha256.Sum256([]byte(of))
	suffix := "_" + hex.EncodeToString(sum[:4])
	return cmp.Or(base[:min(len(base), maxNameLength-len(suffix))], "arg") + suffix
}

func collectNames(s Object, names map[string]bool) {
	for _, m := range s {
		switch m.Key {
		case "properties":
			for _, property := range Parse(m.Value) {
				names[property.Key] = true
				collectNames(Parse(property.Value), names)
			}
		case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf":
			for _, part := range append(parseEach(m.Value), Parse(m.Value)) {
				collectNames(part, names)
			}
		}
	}
	for _, part := range s.Conditional() {
		collectNames(part, names)
	}
}
