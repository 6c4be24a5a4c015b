package resource

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// An audit event stays a few kilobytes, however large the edit.
const (
	maxChanges    = 50
	maxValueRunes = 100
)

// Diff returns how two versions of a resource's settings differ, in the order of its fields.
// Of a secret, or of what is for editors only, it says just whether it was set, replaced or removed.
func Diff[M proto.Message](before, after M) []*v1.Change {
	changes := diff(before.ProtoReflect(), after.ProtoReflect(), "")
	changes = changes[:min(len(changes), maxChanges)]
	for _, change := range changes {
		en, zh := Label(after, change.Field)
		change.Field, change.Label, change.LabelZh = clip(change.Field), clip(en), clip(zh)
	}
	return changes
}

func diff(before, after protoreflect.Message, prefix string) (changes []*v1.Change) {
	for _, f := range fieldsOf(after.Descriptor()) {
		d, path := f.FieldDescriptor, prefix+string(f.Name())
		was, is := before.Get(d), after.Get(d)
		switch {
		case f.traits.GetOutputOnly(), before.Has(d) == after.Has(d) && was.Equal(is):
		case f.IsMap() && !f.traits.GetEditorsOnly():
			changes = append(changes, diffEntries(f, was.Map(), is.Map(), path+".")...)
		case f.traits.GetSecret(), f.traits.GetEditorsOnly():
			changes = append(changes, hiddenChange(path, before.Has(d), after.Has(d)))
		case f.IsList() && f.inner() != nil:
			changes = append(changes, diffItems(after.NewField(d).List().NewElement(), was.List(), is.List(), path)...)
		case f.inner() != nil:
			if f.ContainingOneof() != nil && before.Has(d) != after.Has(d) {
				changes = append(changes, hiddenChange(path, before.Has(d), after.Has(d)))
			}
			changes = append(changes, diff(was.Message(), is.Message(), path+".")...)
		case f.HasPresence() && !before.Has(d):
			changes = append(changes, &v1.Change{Field: path, To: clip(spell(d, is))})
		case f.HasPresence() && !after.Has(d):
			changes = append(changes, &v1.Change{Field: path, From: clip(spell(d, was))})
		default:
			changes = append(changes, valueChange(path, spell(d, was), spell(d, is)))
		}
	}
	return changes
}

// diffItems compares two lists of messages place by place. empty stands for an item that one of them lacks.
func diffItems(empty protoreflect.Value, before, after protoreflect.List, path string) (changes []*v1.Change) {
	item := func(list protoreflect.List, i int) protoreflect.Message {
		if i < list.Len() {
			return list.Get(i).Message()
		}
		return empty.Message()
	}
	for i := range max(before.Len(), after.Len()) {
		changes = append(changes, diff(item(before, i), item(after, i), fmt.Sprintf("%s[%d].", path, i))...)
	}
	return changes
}

func diffEntries(f field, before, after protoreflect.Map, prefix string) (changes []*v1.Change) {
	keys := map[string]protoreflect.MapKey{}
	for _, entries := range []protoreflect.Map{before, after} {
		for key := range entries.Range {
			keys[key.String()] = key
		}
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		was, is := before.Get(keys[name]), after.Get(keys[name])
		switch {
		case was.Equal(is):
		case f.traits.GetSecret() || !was.IsValid() || !is.IsValid():
			changes = append(changes, hiddenChange(prefix+name, was.IsValid(), is.IsValid()))
		case f.inner() != nil:
			changes = append(changes, diff(was.Message(), is.Message(), prefix+name+".")...)
		default:
			changes = append(changes, valueChange(prefix+name, spell(f.MapValue(), was), spell(f.MapValue(), is)))
		}
	}
	return changes
}

func hiddenChange(path string, was, is bool) *v1.Change {
	change := &v1.Change{Field: path, Hidden: true, To: "replaced"}
	if !was {
		change.To = "set"
	} else if !is {
		change.To = "removed"
	}
	return change
}

// valueChange leaves out a long common beginning, which would hide the difference.
func valueChange(path, from, to string) *v1.Change {
	if clip(from) == clip(to) && from != to {
		was, is, same := []rune(from), []rune(to), 0
		for same < min(len(was), len(is)) && was[same] == is[same] {
			same++
		}
		start := max(0, same-maxValueRunes/4)
		from, to = "…"+string(was[start:]), "…"+string(is[start:])
	}
	return &v1.Change{Field: path, From: clip(from), To: clip(to)}
}

// spell writes an enum's value without its type's prefix, as in "editor", and an unspecified one as "".
func spell(d protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch value := value.Interface().(type) {
	case protoreflect.List:
		items := make([]string, value.Len())
		for i := range items {
			items[i] = spell(d, value.Get(i))
		}
		return strings.Join(items, ", ")
	case protoreflect.EnumNumber:
		values := d.Enum().Values()
		if known := values.ByNumber(value); known != nil {
			prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
			return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(string(known.Name()), prefix), "UNSPECIFIED"))
		}
	}
	return fmt.Sprint(plain(value))
}

func clip(text string) string {
	if clipped := fmt.Sprintf("%.*s", maxValueRunes, text); len(clipped) < len(text) {
		text = clipped + "…"
	}
	return strings.ReplaceAll(text, "\x00", "") // the log's text column refuses it
}
