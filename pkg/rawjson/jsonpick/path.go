// Package jsonpick applies JSONPaths (RFC 9535) to JSON text, so that key order and digits stay.
//
// The library parses paths and evaluates filters. The walk is this package's own, because the library's
// needs decoded values and can take exponential time, and tenants write both the paths and the JSON.
package jsonpick

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/registry"
	"github.com/theory/jsonpath/spec"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

const (
	// MaxPathBytes is several times the longest path that people write.
	MaxPathBytes = 512
	// maxSearchedBytes and maxPatternBytes bound one match() or search(), which cannot be interrupted.
	maxSearchedBytes, maxPatternBytes = 16 << 10, 128
)

var (
	badPath = &cause.Kind{
		Code: "bad_json_path", Status: codes.InvalidArgument,
		EN: `%.80q is not a JSONPath such as $.daily[:3].text or $['max-temp'] (%s).`,
		ZH: `%.80q 不是有效的 JSONPath，应形如 $.daily[:3].text 或 $['max-temp']（%s）。`,
	}
	longPath = &cause.Kind{
		Code: badPath.Code, Status: codes.InvalidArgument,
		EN: "A JSONPath may have at most %d bytes.", ZH: "JSONPath 最长 %d 字节。",
	}
	costlyFilter = &cause.Kind{
		Code: badPath.Code, Status: codes.InvalidArgument,
		EN: `A filter of %.80q could take too long: inside one, "..", another filter and lists such as [0,1] are not allowed.`,
		ZH: `%.80q 中的过滤条件可能耗时过长：过滤条件内不能使用“..”、另一个过滤条件或 [0,1] 这样的列表。`,
	}
)

// A Path is a parsed JSONPath. It is safe for concurrent use.
type Path struct {
	segments []*spec.Segment
	singular bool // it names one place, not a list of matches
	usesRoot bool // in a filter
}

var (
	parser = sync.OnceValue(func() *jsonpath.Parser {
		functions := registry.New()
		for _, name := range []string{"match", "search"} {
			bound(functions.Get(name))
		}
		return jsonpath.NewParser(jsonpath.WithRegistry(functions))
	})
	// These read a filter as the library writes it: strings in double quotes, and a space after the comma between arguments.
	quoted      = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	multiplying = regexp.MustCompile(`\.\.|.\?|,[^ ]`)
	dottedPath  = regexp.MustCompile(`^\.?[^.\[\]]*(\.[^.\[\]]+|\[[\pL\d_][\pL\d_-]*\])*$`)
)

// bound makes a function of a text and a regular expression end the walk when either is too long.
func bound(function *spec.FuncExtension) {
	plain := *function
	*function = *spec.Extension(plain.Name(), plain.ReturnType(), plain.Validate, func(args []spec.PathValue) spec.PathValue {
		for i, limit := range []int{maxSearchedBytes, maxPatternBytes} {
			if value := spec.ValueFrom(args[i]); value != nil {
				if text, _ := value.Value().(string); len(text) > limit {
					panic(ErrTooCostly)
				}
			}
		}
		return plain.Evaluate(args)
	})
}

// Parse reads a JSONPath, whose leading "$." may be left out.
func Parse(text string) (*Path, *cause.Error) {
	if len(text) > MaxPathBytes {
		return nil, longPath.New(MaxPathBytes)
	}
	whole := strings.TrimSpace(text)
	if strings.HasPrefix(whole, "[") || strings.HasPrefix(whole, ".") {
		whole = "$" + whole
	} else if !strings.HasPrefix(whole, "$") {
		whole = "$." + whole
	}
	parsed, err := parser().Parse(whole)
	if err != nil {
		return nil, badPath.New(text, strings.TrimPrefix(err.Error(), "jsonpath: "))
	}
	p := &Path{segments: parsed.Query().Segments(), singular: parsed.Query().Singular() != nil}
	for _, segment := range p.segments {
		for _, selector := range segment.Selectors() {
			if filter, is := selector.(*spec.FilterSelector); is {
				bare := quoted.ReplaceAllString(filter.String(), `""`)
				if multiplying.MatchString(bare) {
					return nil, costlyFilter.New(text)
				}
				p.usesRoot = p.usesRoot || strings.Contains(bare, "$")
			}
		}
	}
	return p, nil
}

// ParseDotted also reads the likes of "data.items.0" and "$.content-type", in which
// any text between dots is a key, and a number is a key or an index.
func ParseDotted(text string) (*Path, *cause.Error) {
	steps := strings.NewReplacer("[", ".", "]", "").Replace(text)
	steps = strings.TrimPrefix(strings.TrimPrefix(steps, "$."), ".")
	if len(text) > MaxPathBytes || text == "" || text == "$" || !dottedPath.MatchString(text) || strings.Contains("."+steps+".", ".*.") {
		return Parse(text)
	}
	p := &Path{singular: true}
	for step := range strings.SplitSeq(steps, ".") {
		selectors := []spec.Selector{spec.Name(step)}
		if index, err := strconv.Atoi(step); err == nil {
			selectors = append(selectors, spec.Index(index))
		}
		p.segments = append(p.segments, spec.Child(selectors...))
	}
	return p, nil
}
