package configfile

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/pkg/cause"
	"queqiao/pkg/humanjson"
)

var (
	wantText     = problem("wrong_type", "%q must be text in double quotes.", "%q 必须是用双引号括起来的文本。")
	wantFlag     = problem("wrong_type", "%q must be true or false.", "%q 必须是 true 或 false。")
	wantCount    = problem("wrong_type", "%q must be a whole number above zero.", "%q 必须是大于零的整数。")
	wantList     = problem("wrong_type", "%q must be a list in square brackets.", "%q 必须是用方括号括起来的列表。")
	wantObject   = problem("wrong_type", "%q must be an object in braces.", "%q 必须是用花括号括起来的对象。")
	wantDuration = problem("wrong_type", `%q must be a time such as "30s" or "5m".`, `%q 必须是时长，如 "30s" 或 "5m"。`)
	needsUnit    = problem("ambiguous",
		`%[1]q could be in seconds or milliseconds. Write "%[2]vs" or "%[2]vms".`,
		`%[1]q 的单位可能是秒，也可能是毫秒，请写成 "%[2]vs" 或 "%[2]vms"。`)
	holdsNUL = problem("wrong_type", "%q holds a NUL character.", "%q 含有 NUL 字符。")
)

// A node is one value of the file, or the absence of one. An absent node reads as zero.
type node struct {
	r     *reader
	key   string // of the member that it is, or whose list it is in
	keyAt int
	value *hujson.Value
}

// present counts null and "" as absent, since programs write them for what is unset.
func (n node) present() bool {
	if n.value == nil {
		return false
	}
	literal, ok := n.value.Value.(hujson.Literal)
	return !ok || string(literal) != "null" && string(literal) != `""`
}

func (n node) is(kind hujson.Kind) bool { return n.value != nil && n.value.Value.Kind() == kind }

// fail places a problem at the value. An absent node has no place, and was reported if it is required.
func (n node) fail(kind *cause.Kind, args ...any) {
	if n.value != nil && n.r.problem == nil {
		n.r.failAt(n.value.StartOffset, kind.New(args...))
	}
}

func (n node) failAtKey(kind *cause.Kind, args ...any) {
	if n.r.problem == nil {
		n.r.failAt(n.keyAt, kind.New(args...))
	}
}

// text returns a string as it is, and a number or flag as it was typed.
func (n node) text() string {
	if !n.present() {
		return ""
	}
	literal, ok := n.value.Value.(hujson.Literal)
	if !ok {
		n.fail(wantText, n.key)
		return ""
	}
	text := humanjson.Text(literal)
	if strings.ContainsRune(text, 0) {
		n.fail(holdsNUL, n.key)
	}
	return text
}

func (n node) name() string { return strings.TrimSpace(n.text()) }

// flag returns nil when n is absent.
func (n node) flag() *bool {
	if !n.present() {
		return nil
	}
	value, err := strconv.ParseBool(strings.ToLower(n.setting()))
	if err != nil {
		n.fail(wantFlag, n.key)
	}
	return &value
}

func (n node) flagOr(absent bool) bool {
	if value := n.flag(); value != nil {
		return *value
	}
	return absent
}

func (n node) count() int32 {
	if !n.present() {
		return 0
	}
	value, err := strconv.ParseFloat(n.setting(), 64)
	if err != nil || value < 1 || value > math.MaxInt32 || value != math.Trunc(value) {
		n.fail(wantCount, n.key)
		return 0
	}
	return int32(value)
}

// duration also takes a bare number, which some clients mean in seconds (up to an hour) and
// others in milliseconds (from a second up). Where both readings are sane, it asks.
func (n node) duration() *durationpb.Duration {
	if !n.present() {
		return nil
	}
	text := strings.ReplaceAll(n.setting(), " ", "")
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		switch {
		case number == 0:
			return nil
		case number < 1000:
			text = strconv.FormatFloat(number, 'f', -1, 64) + "s"
		case number > 3600:
			text = strconv.FormatFloat(number, 'f', -1, 64) + "ms"
		default:
			n.fail(needsUnit, n.key, number)
		}
	}
	value, err := time.ParseDuration(text)
	if err != nil || value <= 0 {
		n.fail(wantDuration, n.key)
	}
	return durationpb.New(value)
}

// durationIn reads a number whose unit the setting fixes.
func (n node) durationIn(unit time.Duration) *durationpb.Duration {
	number, err := strconv.ParseFloat(cmp.Or(n.setting(), "0"), 64)
	if inRange := number >= 0 && number <= math.MaxInt32; err != nil || !inRange {
		n.fail(wantCount, n.key)
	} else if number > 0 {
		return durationpb.New(time.Duration(number * float64(unit)))
	}
	return nil
}

func (n node) list() []node {
	if !n.present() {
		return nil
	}
	array, ok := n.value.Value.(*hujson.Array)
	if !ok {
		n.fail(wantList, n.key)
		return nil
	}
	items := make([]node, len(array.Elements))
	for i := range items {
		element := &array.Elements[i]
		items[i] = node{r: n.r, key: n.key, keyAt: element.StartOffset, value: element}
	}
	return items
}

// oneOrList lets a lone item go without its brackets.
func (n node) oneOrList() []node {
	if n.present() && !n.is('[') {
		return []node{n}
	}
	return n.list()
}

func (n node) names() []string {
	var names []string
	for _, item := range n.oneOrList() {
		if name := item.name(); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// json returns the value as compact standard JSON, with numbers and key order as written.
func (n node) json() string {
	if n.value == nil {
		return ""
	}
	value := n.value.Clone()
	value.Minimize()
	return value.String()
}
