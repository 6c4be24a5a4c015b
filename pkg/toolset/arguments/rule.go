// Package arguments prepares what a model sent for the tool that it called: it repairs what the model
// plainly meant, refuses what is plainly wrong, and applies pinned values. The server remains
// the judge of everything else, so a keyword that is not understood here is ignored.
package arguments

import (
	"bytes"
	"cmp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

// A kind is a set of JSON types.
type kind uint8

const (
	kindString kind = 1 << iota
	kindInteger
	kindNumber
	kindBoolean
	kindObject
	kindArray
	kindNull
	kindAny = 1<<iota - 1
)

var kindsByName = map[string]kind{
	"string": kindString, "integer": kindInteger, "number": kindNumber | kindInteger,
	"boolean": kindBoolean, "object": kindObject, "array": kindArray, "null": kindNull,
}

// kindOf does not tell integers from other numbers: 2.0 is both.
func kindOf(value []byte) kind {
	switch value[0] {
	case '"':
		return kindString
	case '{':
		return kindObject
	case '[':
		return kindArray
	case 't', 'f':
		return kindBoolean
	case 'n':
		return kindNull
	}
	return kindInteger | kindNumber
}

// filledFormats have no empty value.
var filledFormats = []string{
	"date", "date-time", "time", "duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6", "uri", "iri", "url", "uuid",
}

// A rule is what a schema plainly demands of one value. Checking a value takes no longer for a large schema.
// A nil rule accepts anything.
type rule struct {
	kinds kind
	// doubtful is set when the schema may not apply to the value. The rule then repairs, and refuses nothing.
	doubtful     bool
	refusesEmpty bool // the string ""
	// defaulted is set for a property with a default. Generators list those as required, yet their servers do without them.
	defaulted bool

	enum         map[scalar]bool
	enumKinds    kind // the values that must be in enum
	enumText     string
	lower, upper *bound

	properties map[string]*rule
	required   []string
	others     *rule // for the values of properties that are not named
	freeForm   bool  // its members are not, or not only, named ones
	members    map[string]member

	tuple []*rule
	items *rule
}

// A member is what index has worked out for one key that a model may send.
type member struct {
	name     string // the server's own, where the key is an alias
	key      []byte // name, encoded and with its colon
	rule     *rule
	required int    // its place in rule.required, or -1
	mark     uint64 // one bit, which few other members share
}

// unnamedMark is shared by all keys that a schema does not name. Those that it names have the lower bits.
const unnamedMark = 1 << 63

type bound struct {
	text      string
	value     float64
	exclusive bool
}

// Options are what Compile needs to know beside the schema.
type Options struct {
	// Aliases are accepted in place of the names that they stand for.
	Aliases schema.Aliases
	// RefusesBlanks is set for a server that refuses empty or blank text, though its schemas do not say so.
	RefusesBlanks bool
}

// Rules are what one tool's schema demands of its arguments.
type Rules struct {
	root    *rule
	options Options
}

// Compile reads a schema that has been through schema.Unroll.
func Compile(s schema.Object, options Options) *Rules {
	root := compile(s)
	root.index(options.Aliases)
	return &Rules{root, options}
}

func compile(s schema.Object) *rule {
	r := &rule{
		refusesEmpty: refusesEmpty(s),
		defaulted:    s.Get("default") != nil || string(s.Get("readOnly")) == "true",
		lower:        compileBound(s.Get("minimum"), s.Get("exclusiveMinimum")),
		upper:        compileBound(s.Get("maximum"), s.Get("exclusiveMaximum")),
		properties:   map[string]*rule{},
		required:     s.Required(),
		tuple:        compileEach(append(s.Each("prefixItems"), s.Each("items")...)),
		items:        compileOptional(s.Get("items")),
	}
	for _, name := range s.Types() {
		r.kinds |= kindsByName[name]
	}
	r.kinds = cmp.Or(r.kinds, kindAny)
	r.compileEnum(s)
	r.refusesEmpty = r.refusesEmpty || r.kinds&kindString == 0
	for _, m := range s.Properties() {
		r.properties[m.Key] = compile(schema.Parse(m.Value))
	}
	patterned := s.Get("patternProperties") != nil
	if !patterned {
		r.others = compileOptional(s.Get("additionalProperties"))
	}
	r.freeForm = (len(r.properties) == 0 || r.others != nil) && string(s.Get("additionalProperties")) != "false" || patterned

	r = both(r, combine(compileEach(s.Each("anyOf")), either))
	r = both(r, combine(compileEach(s.Each("oneOf")), either))
	r = both(r, combine(compileEach(s.Each("allOf")), both))
	r = both(r, combine(compileEach(s.Conditional()), either).doubt())
	if string(s.Get("nullable")) == "true" {
		r.kinds |= kindNull
	}
	return r
}

func (r *rule) compileEnum(s schema.Object) {
	options := slices.Collect(jsonwalk.Elements(s.Get("enum")))
	if only := s.Get("const"); only != nil {
		options = [][]byte{only}
	}
	if options == nil {
		return
	}
	r.enum, r.enumKinds, r.enumText = map[scalar]bool{}, kindAny, string(bytes.Join(options, []byte(", ")))
	var kinds kind
	for _, option := range options {
		r.enum[scalarOf(option)] = true
		kinds |= kindOf(option)
	}
	r.kinds = cmp.Or(r.kinds&kinds, kinds) // where the two disagree, the values are the better guide
	r.refusesEmpty = r.refusesEmpty || !r.enum[scalar{kind: kindString}]
}

func compileOptional(raw []byte) *rule {
	if s := schema.Parse(raw); len(s) > 0 {
		return compile(s)
	}
	return nil
}

func compileEach(schemas []schema.Object) (rules []*rule) {
	for _, s := range schemas {
		rules = append(rules, compile(s))
	}
	return rules
}

// compileBound reads both spellings of an exclusive bound: a number, or draft 4's flag.
func compileBound(inclusive, exclusive []byte) *bound {
	if value, err := strconv.ParseFloat(string(exclusive), 64); err == nil {
		return &bound{string(exclusive), value, true}
	}
	if value, err := strconv.ParseFloat(string(inclusive), 64); err == nil {
		return &bound{string(inclusive), value, string(exclusive) == "true"}
	}
	return nil
}

// refusesEmpty reports whether the keywords about strings rule out "".
func refusesEmpty(s schema.Object) bool {
	if number(s.Get("minLength")) > 0 || slices.Contains(filledFormats, string(jsonwalk.Text(s.Get("format")))) {
		return true
	}
	pattern := string(jsonwalk.Text(s.Get("pattern")))
	// Go cannot read lookarounds, and flags and Unicode classes can make a short pattern slow to read.
	if pattern == "" || strings.Count(pattern, "(?") > strings.Count(pattern, "(?:") {
		return false
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl&^syntax.UnicodeGroups)
	return err == nil && needsText(parsed)
}

// needsText reports whether every match of a pattern has a character in it.
func needsText(pattern *syntax.Regexp) bool {
	switch pattern.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(pattern.Sub, needsText)
	case syntax.OpRepeat:
		return pattern.Min > 0 && needsText(pattern.Sub[0])
	case syntax.OpAlternate:
		return !slices.ContainsFunc(pattern.Sub, func(choice *syntax.Regexp) bool { return !needsText(choice) })
	}
	return false
}

// index fills in the members of r and of the rules inside it, so that a call looks each key up once.
func (r *rule) index(aliases schema.Aliases) {
	if r == nil {
		return
	}
	r.members = make(map[string]member, len(r.properties))
	add := func(name string, value *rule, required int) {
		mark := cmp.Or(r.members[name].mark, 1<<(len(r.members)%63))
		r.members[name] = member{name, append(rawjson.AppendString(nil, name), ':'), value, required, mark}
	}
	for name, property := range r.properties {
		add(name, property, -1)
	}
	names := r.required
	r.required = nil
	for _, name := range names {
		known, seen := r.members[name]
		if property := r.properties[name]; (!seen || known.required < 0) && (property == nil || !property.defaulted) {
			add(name, cmp.Or(property, r.others), len(r.required))
			r.required = append(r.required, name)
		}
	}
	for name := range r.properties {
		if alias := aliases[name]; alias != "" && r.properties[alias] == nil {
			r.members[alias] = r.members[name]
		}
	}
	for inner := range r.inside {
		inner.index(aliases)
	}
	r.properties = nil
}

// inside yields the rules for the members and elements of a value, some of them nil.
func (r *rule) inside(yield func(*rule) bool) {
	for _, property := range r.properties {
		if !yield(property) {
			return
		}
	}
	for _, inner := range append(slices.Clip(r.tuple), r.items, r.others) {
		if !yield(inner) {
			return
		}
	}
}
