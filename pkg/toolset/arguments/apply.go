package arguments

import (
	"bytes"
	"strconv"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// A problem is a wrong value. Its path is built on the way out, so a good call pays nothing for it.
type problem struct {
	kind   *cause.Kind
	path   string
	detail []any
}

func (p *problem) under(step string) *problem {
	if p.path != "" && p.path[0] != '[' {
		step += "."
	}
	p.path = step + p.path
	return p
}

func (p *problem) cause() *cause.Error {
	return p.kind.New(append([]any{p.path}, p.detail...)...).On(p.path)
}

// apply appends value to out, repaired as r asks.
func (rs *Rules) apply(r *rule, out, value []byte) ([]byte, *problem) {
	switch given := kindOf(value); {
	case r == nil && given&(kindObject|kindArray) != 0:
		return append(out, jsonwalk.WithoutRepeats(value)...), nil
	case r == nil, given == kindNull: // many servers accept a null that their schema does not mention
		return append(out, value...), nil
	}
	var wrong *problem
	if r.kinds&kindOf(value) == 0 {
		if value, wrong = r.convert(value); wrong != nil && !r.doubtful {
			return nil, wrong
		}
	}
	switch kindOf(value) {
	case kindObject:
		if out, wrong = rs.applyMembers(r, append(out, '{'), value, nil); wrong != nil {
			return nil, wrong
		}
		return append(out, '}'), nil
	case kindArray:
		return rs.applyElements(r, out, value)
	}
	return append(out, value...), r.checkScalar(value)
}

// applyMembers appends the members of object after an opening brace, under the server's own names, and of those
// with one key only the last. Those that are supplied otherwise are left out, and are not missed.
func (rs *Rules) applyMembers(r *rule, out, object []byte, supplied func(name string) bool) ([]byte, *problem) {
	applied, mayRepeat, wrong := rs.applyEveryMember(r, out, object, supplied)
	if mayRepeat || wrong != nil { // a wrong value may be overridden further on
		if single := jsonwalk.WithoutRepeats(object); len(single) < len(object) {
			applied, _, wrong = rs.applyEveryMember(r, out, single, supplied)
		}
	}
	return applied, wrong
}

// applyEveryMember only notes whether a key may be repeated, which spares the usual call a search.
func (rs *Rules) applyEveryMember(r *rule, out, object []byte, supplied func(name string) bool) (_ []byte, mayRepeat bool, wrong *problem) {
	var few [16]bool // spares the usual call an allocation
	present := append(few[:0], make([]bool, len(r.required))...)
	var marks uint64
	for key, value := range jsonwalk.Members(object) {
		m, named := r.members[string(key)]
		if !named {
			m = member{rule: r.others, required: -1, mark: unnamedMark}
			if supplied != nil {
				m.name = string(key)
			}
		}
		mayRepeat, marks = mayRepeat || marks&m.mark != 0, marks|m.mark
		if supplied != nil && supplied(m.name) || named && m.required < 0 && rs.meansAbsent(m.rule, value) {
			continue
		}
		if m.required >= 0 {
			present[m.required] = true
		}
		if named {
			out = append(separate(out), m.key...)
		} else {
			out = append(rawjson.AppendString(separate(out), key), ':')
		}
		if out, wrong = rs.apply(m.rule, out, value); wrong != nil {
			return nil, mayRepeat, wrong.under(string(key))
		}
	}
	for i, name := range r.required {
		if !present[i] && (supplied == nil || !supplied(name)) {
			return nil, mayRepeat, &problem{kind: missing, path: name}
		}
	}
	return out, mayRepeat, nil
}

// meansAbsent reports a value that the server would refuse, and that models send for what they mean to leave out.
func (rs *Rules) meansAbsent(r *rule, value []byte) bool {
	switch {
	case value[0] != '"':
		return kindOf(value) == kindNull && r.kinds&kindNull == 0
	case rs.options.RefusesBlanks:
		return len(bytes.TrimSpace(jsonwalk.Text(value))) == 0
	}
	return r.refusesEmpty && len(value) == len(`""`)
}

func separate(out []byte) []byte {
	if out[len(out)-1] == '{' {
		return out
	}
	return append(out, ',')
}

func (rs *Rules) applyElements(r *rule, out, array []byte) ([]byte, *problem) {
	out = append(out, '[')
	i := 0
	for value := range jsonwalk.Elements(array) {
		if i > 0 {
			out = append(out, ',')
		}
		element := r.items
		if i < len(r.tuple) {
			element = r.tuple[i]
		}
		var wrong *problem
		if out, wrong = rs.apply(element, out, value); wrong != nil {
			return nil, wrong.under("[" + strconv.Itoa(i) + "]")
		}
		i++
	}
	return append(out, ']'), nil
}
