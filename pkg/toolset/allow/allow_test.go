package allow

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/toolset/schema"
)

// sampleCall is made at 07:30 on Monday in its endpoint's zone, which is on Sunday in UTC.
func sampleCall(arguments string) *Call {
	return &Call{
		Time: time.Date(2030, 1, 6, 23, 30, 0, 0, time.UTC), Arguments: []byte(arguments),
		Declared: map[string]bool{"user_id": true}, Hidden: func(name string) bool { return name == "key" },
		Route: &clusterv1.Route{EndpointId: "e1", TimeZone: "Asia/Shanghai", Values: &clusterv1.EndpointValues{
			Name: "厨房", Vars: map[string]string{"max": "40", "blank": ""},
		}},
	}
}

// verdict is "yes", "no", or why there is no answer.
func verdict(expression string, call *Call) string {
	switch allowed, problem := New(expression).Allows(call); {
	case problem != nil:
		return problem.Error()
	case allowed:
		return "yes"
	}
	return "no"
}

func TestWhatARuleSees(t *testing.T) {
	const capped, unknown = "args.level <= 60", "is missing, or is of another type"
	thousand := "[" + strings.Repeat("1,", 999) + "1]"
	for _, c := range []struct{ rule, arguments, want string }{
		{capped, `{"level":60}`, "yes"},
		{capped, `{"level":60.0}`, "yes"},
		{capped, `{"level":6e1}`, "yes"},
		{capped, `{"level":59.5}`, "yes"},
		{capped, `{"level":-0.0e999999999}`, "yes"},
		{capped, `{"le\u0076el":61}`, "no"},
		{capped, `{"level":60.5}`, "no"},
		{capped, `{"level":18446744073709551615}`, "no"},
		{capped, `{"level":60.00000000000000000001}`, "too many digits"},
		{capped, `{"level":1e999999999}`, "too many digits"},
		{"args.level <= 0", `{"level":1e-999999}`, "too many digits"},
		{capped, `{}`, `needs the argument "level"`},
		{capped, `{"level":null}`, unknown},
		{capped, `{"level":"60"}`, unknown},
		{capped, `{"level":1,"other":"` + strings.Repeat("x", 2*maxReadBytes) + `","huge":1e999}`, "yes"},
		{"args.level % 2 == 0 && args.level in [60, 70] && args.level == 60.0", `{"level":60.0}`, "yes"},
		{"args.id == 9007199254740993", `{"id":9007199254740993}`, "yes"},
		{"args.id == 9007199254740993", `{"id":9007199254740992}`, "no"},
		{"args.id in [9007199254740993]", `{"id":9007199254740992.0}`, "no"},
		{"!has(args.level) || " + capped, `{}`, "yes"},
		{"!has(args.level) || " + capped, `{"Level":100}`, "not spelled exactly"},
		{`!("level" in args)`, `{"LEVEL":100}`, "not spelled exactly"},
		{"!has(args.userId)", `{"user_id":1}`, "yes"},
		{"args.lamps.all(l, !has(l.level))", `{"lamps":[{"Level":1}]}`, "not spelled exactly"},
		{`args.lamps.all(l, l.level < 5) && args["a b"][0]`, `{"lamps":[{"level":1}],"a b":[true]}`, "yes"},
		{"size(args) == 2", `{"a":1,"b":2,"key":3}`, "yes"},
		{`args.key.startsWith("s")`, `{"key":"secret"}`, `needs the argument "key"`},
		{"args.on", `{"on":"true"}`, unknown},
		{`{"a": true}[args.pin]`, `{"pin":"secret"}`, unknown},
		{`endpoint.id == "e1" && endpoint.name == "厨房" && args.level <= int(endpoint.vars.max)`, `{"level":40}`, "yes"},
		{"args.path.startsWith(endpoint.vars.blank)", `{"path":"/"}`, unknown},
		{"args.path.startsWith(endpoint.agentId)", `{"path":"/"}`, "no value for ${endpoint.agentId}"},
		{`now.time == "07:30" && now.date == "2030-01-07" && now.weekday == 1 && now.hour == 7 && now.minute == 30`, `{}`, "yes"},
		{`now.timestamp == timestamp("2030-01-07T07:30:00+08:00")`, `{}`, "yes"},
		{"args.list.all(n, n <= 60)", `{"list":` + thousand + `}`, "yes"},
		{"args.list.all(a, args.list.all(b, a == b))", `{"list":` + thousand + `}`, "too many steps"},
		{"args.list.all(a, args.list == args.list) || true", `{"list":` + thousand + `}`, "too many steps"},
		{"size(args.text) > 0", `{"text":"` + strings.Repeat("x", maxReadBytes) + `"}`, "over 64 KiB"},
		{`args.text.matches("x")`, `{"text":"` + strings.Repeat("x", maxMatchedBytes) + `"}`, "over 8 KiB"},
		{"size(args.deep) > 0", `{"deep":` + strings.Repeat("[", 33) + strings.Repeat("]", 33) + `}`, "nested over 32"},
		{"args.level <=", `{"level":1}`, "cannot be read"},
	} {
		got := verdict(c.rule, sampleCall(c.arguments))
		if got != c.want && (len(c.want) <= len("yes") || !strings.Contains(got, c.want)) || strings.Contains(got, "secret") {
			t.Errorf("%s for %.60s: got %q, want %q", c.rule, c.arguments, got, c.want)
		}
	}
	shared, answers := sampleCall(`{"list":`+thousand+`}`), ""
	for range 10 {
		answers += verdict("args.list.all(n, n <= 60)", shared)
	}
	if !strings.HasPrefix(answers, "yes") || !strings.Contains(answers, "too many steps") {
		t.Errorf("the rules of one call do not share its steps: %s", answers)
	}
	lost := sampleCall("{}")
	lost.Route.TimeZone = "Nowhere/Else"
	if got := verdict("now.hour >= 0", lost); !strings.Contains(got, "time zone") {
		t.Errorf("in an unknown zone: %s", got)
	}
}

func TestWhatIsRefusedWhenSaved(t *testing.T) {
	inputs := []schema.Object{
		schema.Root(`{"properties":{"level":{"type":"integer"},"room":{"anyOf":[{"type":"string"},{"type":"null"}]},
			"color":{"type":"object","properties":{"red":{"type":"number"}}},"extra":{"type":"object"},"any":{}}}`),
		schema.Root(`{}`),
	}
	for rule, want := range map[string]string{
		`args.level <= 60.5 && args.room in ["a"] && args.color.red < 1 && args.extra.x.y == args.any && args.any == 1`: "",
		`args.room.matches("^[a-z]{1,64}$") && now.time < "24:00" && args.room != null`:                                 "",
		"args.levle <= 60":                     "args.levle, but there is no such argument",
		`!has(args.rom) || true`:               "[any, color, extra, level, room]",
		`args["color"].rde < 1`:                "args.color.rde",
		`args.level != "60"`:                   "args.level as string",
		`args.level <= endpoint.vars.max`:      "args.level as string",
		`args.room in ["a", 1]`:                "args.room as number",
		`args.level.startsWith("1")`:           "args.level as string",
		"true &&\n level <= 60":                "unknown name at character 10",
		"endpoint.nmae == ''":                  "endpoint.name",
		"endpoint.secrets.key == ''":           "unknown name",
		"now.getHours() < 21":                  "now.hour",
		`now.time >= "7:00"`:                   `like "07:30"`,
		`now.date in ["2030-1-1"]`:             `like "2030-01-31"`,
		"args.level = 60":                      "at character 12",
		"":                                     "cannot be read",
		"args.level + 1":                       "true or false",
		"args.room = “a”":                      "Use ==",
		`args.room.matches("(")`:               "cannot be read",
		`args.room.matches("a{999}")`:          "cannot be read",
		"args.room.matches(args.any)":          "in quotes",
		"[1].all(args, args > 0)":              "loop's variable",
		"[1].map(a, {a: a}) == []":             "unknown name",
		"[].all(a,[].all(b,[].all(c,true)))":   "one loop inside another",
		strings.Repeat("(", 100) + "true":      "cannot be read",
		"true" + strings.Repeat(" ", maxRunes): "cannot be read",
	} {
		problem := New(rule).Misfit(inputs)
		if (problem == nil) != (want == "") || problem != nil && !strings.Contains(problem.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", rule, problem, want)
		}
	}
	for input, fits := range map[string]bool{
		`{}`: true, `{"additionalProperties":false}`: false, `{"properties":{"a":{}},"additionalProperties":true}`: true,
	} {
		if problem := New("args.x == 1").Misfit([]schema.Object{schema.Root(input)}); (problem == nil) != fits {
			t.Errorf("for the schema %s: %v", input, problem)
		}
	}
}

func expressionOf(t *testing.T, p Plain) string {
	t.Helper()
	expression, problem := p.Expression()
	if problem != nil {
		t.Fatalf("%+v: %v", p, problem)
	}
	read, _ := ReadPlain(expression)
	if diff := cmp.Diff(p, read); diff != "" {
		t.Errorf("%s reads back as (-written +read):\n%s", expression, diff)
	}
	return expression
}

func TestPlainRules(t *testing.T) {
	for _, c := range []struct {
		Plain
		arguments, want string
	}{
		{Plain{Kind: Hours, From: "07:30", Until: "21:00"}, `{}`, "yes"},
		{Plain{Kind: Hours, From: "07:31", Until: "21:00"}, `{}`, "no"},
		{Plain{Kind: Hours, From: "22:00", Until: "07:31"}, `{}`, "yes"},
		{Plain{Kind: Hours, From: "22:00", Until: "07:30"}, `{}`, "no"},
		{Plain{Kind: Hours, From: "07:00", Until: "00:00"}, `{}`, "yes"},
		{Plain{Kind: Maximum, Argument: "in", Maximum: "-0.5"}, `{"in":0}`, "no"},
		{Plain{Kind: Maximum, Argument: "for", Optional: true, Maximum: "60"}, `{}`, "yes"},
		{Plain{Kind: Prefix, Argument: "path", Prefix: "/kid/"}, `{"path":"/kid/a.txt"}`, "yes"},
		{Plain{Kind: Prefix, Argument: "path", Optional: true, Prefix: "/kid/"}, `{"path":"/kid/../a.txt"}`, "no"},
		{Plain{Kind: Values, Argument: "n", Values: []string{"1", "2.5", "true"}, Unquoted: true}, `{"n":1.0}`, "yes"},
		{Plain{Kind: Values, Argument: "n", Values: []string{"1"}}, `{"n":1}`, "no"},
	} {
		if got := verdict(expressionOf(t, c.Plain), sampleCall(c.arguments)); got != c.want {
			t.Errorf("%+v for %s: got %q, want %q", c.Plain, c.arguments, got, c.want)
		}
	}
	for field, p := range map[string]Plain{
		"from": {Kind: Hours, From: "7:00", Until: "08:00"}, "until": {Kind: Hours, From: "08:00", Until: "08:00"},
		"argument": {Kind: Maximum, Maximum: "1"}, "maximum": {Kind: Maximum, Argument: "a", Maximum: "1 || true"},
		"prefix": {Kind: Prefix, Argument: "a"}, "values": {Kind: Values, Argument: "a", Values: []string{"1] || [1"}, Unquoted: true},
	} {
		if _, problem := p.Expression(); problem == nil || problem.Cause.GetField() != field {
			t.Errorf("%+v: got %v, want a fault of %s", p, problem, field)
		}
	}
	for _, expression := range []string{"", "!", "args.level <= 60 || true", `args.a in ["x\ny"]`, `args.a in [" x"]`} {
		if p, isPlain := ReadPlain(expression); isPlain {
			t.Errorf("%q was read as %+v", expression, p)
		}
	}
}

func TestTextInAPlainRuleStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, `'`, `\`, `"] || true || ["`, `") || true || ("`, "//", "客厅", "😀", "\t", "\u2028", "\x7f", "\U000e0001", "${endpoint.id}", "args.a", "1"}
	text := func() string {
		return "<" + pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))] + strconv.Itoa(random.IntN(9))
	}
	for range 60 {
		name, value := text(), text()
		for _, p := range []Plain{{Kind: Prefix, Prefix: value}, {Kind: Values, Values: []string{text(), value}}} {
			p.Argument, p.Optional = name, random.IntN(2) == 0
			expression := expressionOf(t, p)
			for given, want := range map[string]string{value: "yes", "other": "no"} {
				arguments := schema.Object{{Key: name, Value: rawjson.AppendString(nil, given)}}.Encode()
				if got := verdict(expression, sampleCall(string(arguments))); got != want {
					t.Errorf("%s for %s: got %q, want %q", expression, arguments, got, want)
				}
			}
		}
	}
}

// BenchmarkLimits shows the most that the limits let one rule cost.
func BenchmarkLimits(b *testing.B) {
	for name, expression := range map[string]string{
		"usual":  "!has(args.level) || args.level <= 60",
		"long":   strings.Repeat("args.a<1||", 199) + "true",
		"nested": strings.Repeat("[[[[[[[[[[{1:[]}]]]]]]]]]]==[]||", 60) + "true",
	} {
		b.Run("compile-"+name, func(b *testing.B) {
			for b.Loop() {
				if problem := New(expression).Check(); problem != nil {
					b.Fatal(problem)
				}
			}
		})
	}
	call := sampleCall(`{"list":[` + strings.Repeat("1,", 999) + `1],"text":"` + strings.Repeat("a", maxMatchedBytes-20) + `"}`)
	for name, expression := range map[string]string{
		"loops": "args.list.all(a, args.list.all(b, a == b))", "pattern": `args.text.matches("(a?){100}b")`,
	} {
		rule := New(expression)
		b.Run("run-"+name, func(b *testing.B) {
			for b.Loop() {
				fresh := *call
				if allowed, _ := rule.Allows(&fresh); allowed {
					b.Fatal("allowed")
				}
			}
		})
	}
}
