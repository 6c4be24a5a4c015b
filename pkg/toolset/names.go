package toolset

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

const (
	// maxNameLength is the most that models' function-calling APIs accept.
	maxNameLength = 64
	// hashBytes gives eight hex digits: enough to tell apart, few enough for a model to copy.
	hashBytes = 4
)

var (
	validName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	invalidRun = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// A style says how a tool's name is made from the one that it wants: its own, or its binding's
// for it. Bindings store styles in place of names, so what a style spells must never change.
type style struct {
	step   int32
	prefix string // for stepPrefixed
}

// The steps are tried in this order. Each one after stepHashed has another hash.
const (
	stepUnnamed  = iota
	stepPlain    // files.read gives files_read, and a valid name itself
	stepSlug     // differs from stepPlain only for a valid name, such as _read
	stepPrefixed // web_search
	stepHashed   // search_1a2b3c4d
)

var unnamed, plainStyle = style{step: stepUnnamed}, style{step: stepPlain}

func (s style) spell(wanted, serverID string) string {
	switch s.step {
	case stepPlain:
		return PlainName(wanted)
	case stepSlug:
		return slugName(wanted)
	case stepPrefixed:
		return s.prefix + "_" + slugName(wanted)
	}
	return withHash(slug(wanted), serverID+wanted+strconv.Itoa(int(s.step-stepHashed)))
}

// PlainName returns the name that a tool gets when no other has it.
func PlainName(wanted string) string {
	if validName.MatchString(wanted) {
		return wanted
	}
	return slugName(wanted)
}

func slugName(wanted string) string {
	base := slug(wanted)
	// Letters outside ASCII are lost in the slug, and were perhaps all that set the name apart.
	if base == "" || len(base) > maxNameLength || strings.ContainsFunc(wanted, func(r rune) bool { return r > unicode.MaxASCII }) {
		return withHash(base, wanted)
	}
	return base
}

func slug(text string) string { return strings.Trim(invalidRun.ReplaceAllString(text, "_"), "_") }

func withHash(base, of string) string {
	sum := sha256.Sum256([]byte(of))
	suffix := "_" + hex.EncodeToString(sum[:hashBytes])
	return cmp.Or(base[:min(len(base), maxNameLength-len(suffix))], "tool") + suffix
}

func usable(name string) bool { return !isReserved(name) && validName.MatchString(name) }

func renameOf(binding *v1.Binding, tool string) string { return binding.GetShapes()[tool].GetName() }

func wantedName(binding *v1.Binding, tool string) string {
	return cmp.Or(renameOf(binding, tool), tool)
}

// styleOf reads a binding's naming. A tool that it does not mention has its plain name if the
// binding takes it, unless that name is contested and the naming is older than the tool.
func styleOf(naming *v1.Naming, number int64, contested, taken bool) style {
	runs := naming.GetRuns()
	i, _ := slices.BinarySearchFunc(runs, number, func(run *v1.Naming_Run, number int64) int { return cmp.Compare(run.GetLast(), number) })
	switch {
	case i < len(runs) && runs[i].GetFirst() <= number:
		return style{runs[i].GetStep(), runs[i].GetPrefix()}
	case taken && (!contested || number < naming.GetContestedBelow()):
		return plainStyle
	}
	return unnamed
}

// offeredName returns the name of a tool that binding offers, or "" if it has none yet.
func offeredName(binding *v1.Binding, serverID string, tool *v1.Tool) string {
	given := styleOf(binding.GetNaming(), tool.GetNumber(), tool.GetContested(), true)
	if given == unnamed {
		return ""
	}
	return given.spell(wantedName(binding, tool.GetName()), serverID)
}

// AwaitsNames reports whether a catalog has overtaken the binding that names its newest tools.
func AwaitsNames(binding *v1.Binding, catalog *clusterv1.Catalog) bool {
	return binding.GetNaming().GetContestedBelow() < catalog.GetContestedBelow()
}
