package web

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/rawjson"
	"queqiao/services/api/console/ui"
)

// Mask names the fields that an update changes.
func Mask(paths ...string) *fieldmaskpb.FieldMask { return &fieldmaskpb.FieldMask{Paths: paths} }

// Edited returns a copy of stored as the form leaves it. A control sets the field whose path is its name,
// and a field with no control, or a disabled one, stays as it is.
func Edited[M proto.Message](form *Form, stored M) M {
	edited := proto.CloneOf(stored)
	form.readMessage(edited.ProtoReflect(), "")
	return edited
}

// Changed returns the paths at which edited differs from stored, and those that the form clears.
func (f *Form) Changed(stored, edited proto.Message) []string {
	return append(differences(stored.ProtoReflect(), edited.ProtoReflect(), ""), f.Cleared()...)
}

// Cleared returns the paths of the secrets that the form asks to remove.
func (f *Form) Cleared() []string { return f.List("clear") }

// Update is how every edit is sent. It gives edited the version that the form was made from, so that the
// registry refuses it after someone else's edit, and calls send with what changed, unless nothing did.
func (f *Form) Update(stored, edited proto.Message, send func(*fieldmaskpb.FieldMask) error) (changed bool, err error) {
	paths, version := f.Changed(stored, edited), f.RequiredVersion()
	if f.Err() != nil || len(paths) == 0 {
		return false, f.Err()
	}
	m := edited.ProtoReflect()
	m.Set(m.Descriptor().Fields().ByName("version"), protoreflect.ValueOfInt64(version))
	return true, send(Mask(paths...))
}

// Save is Form.Update, after which it goes to address and says what happened.
func (r *Request) Save(ctx context.Context, stored, edited proto.Message, address string, send func(*fieldmaskpb.FieldMask) error) error {
	changed, err := r.Form.Update(stored, edited, send)
	if err != nil {
		return err
	}
	return r.SavedIf(ctx, changed, address)
}

// isGroup reports whether a field holds one message whose fields are settings, as a duration's are not.
func isGroup(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && field.Cardinality() != protoreflect.Repeated && !ui.IsDuration(field)
}

func differences(stored, edited protoreflect.Message, prefix string) (paths []string) {
	fields := stored.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		path, was, is := prefix+string(field.Name()), stored.Get(field), edited.Get(field)
		switch {
		case ui.Traits(field).GetOutputOnly():
		case isGroup(field) && chosen(was.Message()) == chosen(is.Message()):
			paths = append(paths, differences(was.Message(), is.Message(), path+".")...)
		case stored.Has(field) != edited.Has(field), !was.Equal(is):
			paths = append(paths, path)
		}
	}
	return paths
}

// choiceOf returns the oneof of a message such as ServerAuth, or nil.
func choiceOf(message protoreflect.MessageDescriptor) protoreflect.OneofDescriptor {
	if oneofs := message.Oneofs(); oneofs.Len() > 0 && !oneofs.Get(0).IsSynthetic() {
		return oneofs.Get(0)
	}
	return nil
}

func chosen(m protoreflect.Message) protoreflect.FieldDescriptor {
	if choice := choiceOf(m.Descriptor()); choice != nil {
		return m.WhichOneof(choice)
	}
	return nil
}

func (f *Form) readMessage(m protoreflect.Message, prefix string) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch path := prefix + string(field.Name()); {
		case ui.Traits(field).GetOutputOnly():
		case isGroup(field):
			f.readGroup(m, field, path)
		case !f.values.Has(path) && len(f.files[path]) == 0:
		case field.IsMap():
			f.readPairs(m, field, path)
		case field.IsList() && field.Message() != nil:
			f.readRows(m, field, path)
		case field.IsList():
			f.readLines(m, field, path)
		default:
			if value := f.readValue(m.Get(field), field, path); value.IsValid() {
				m.Set(field, value)
			} else {
				m.Clear(field)
			}
		}
	}
}

// readGroup reads an inner message. If that is a choice, the control with its path names the chosen field.
func (f *Form) readGroup(m protoreflect.Message, field protoreflect.FieldDescriptor, path string) {
	choice := choiceOf(field.Message())
	switch {
	case choice == nil:
		had := m.Has(field)
		f.readMessage(m.Mutable(field).Message(), path+".")
		if !had && proto.Size(m.Get(field).Message().Interface()) == 0 {
			m.Clear(field)
		}
	case !f.values.Has(path):
	case f.Text(path) == "":
		m.Clear(field)
	default:
		member := choice.Fields().ByName(protoreflect.Name(f.Text(path)))
		if member == nil {
			f.Reject(path, formUnreadable.New())
			return
		}
		f.readMessage(m.Mutable(field).Message().Mutable(member).Message(), path+"."+string(member.Name())+".")
	}
}

// switches are the values of ui.Setting's boxes and of ui.Confirm.
var switches = map[string]bool{"on": true, "off": false, "always": true, "never": false}

// readValue returns an invalid Value for a field that is to be unset.
func (f *Form) readValue(stored protoreflect.Value, field protoreflect.FieldDescriptor, path string) (value protoreflect.Value) {
	text := f.Text(path)
	switch kind := field.Kind(); {
	case len(f.files[path]) > 0:
		return protoreflect.ValueOfString(f.File(path))
	case kind == protoreflect.StringKind:
		return protoreflect.ValueOfString(f.readText(stored.String(), field, path))
	case text == "":
		return value
	case ui.IsDuration(field):
		if duration := f.Seconds(path); duration != nil {
			return protoreflect.ValueOfMessage(duration.ProtoReflect())
		}
	case kind == protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(f.Number(path))
	case kind == protoreflect.EnumKind:
		if known := field.Enum().Values().ByName(protoreflect.Name(text)); known != nil {
			return protoreflect.ValueOfEnum(known.Number())
		}
	case kind == protoreflect.BoolKind:
		if on, known := switches[text]; known {
			return protoreflect.ValueOfBool(on)
		}
	}
	f.Reject(path, formUnreadable.New())
	return value
}

func (f *Form) readText(stored string, field protoreflect.FieldDescriptor, path string) string {
	if field.Name() == "password" { // which may begin or end with a space
		return f.Exact(path)
	}
	// A browser changes line ends, and Text trims. Neither is an edit.
	if text := f.Text(path); text != strings.TrimSpace(strings.ReplaceAll(stored, "\r\n", "\n")) {
		return text
	}
	return stored
}

// readLines reads a list of texts. Secret ones, a command's arguments, keep their spaces.
func (f *Form) readLines(m protoreflect.Message, field protoreflect.FieldDescriptor, path string) {
	m.Clear(field)
	for item := range strings.SplitSeq(f.Exact(path), ui.Separator(field)) {
		trimmed := strings.TrimSpace(item)
		if trimmed == "" {
			continue
		}
		if !ui.Traits(field).GetSecret() {
			item = trimmed
		}
		m.Mutable(field).List().Append(protoreflect.ValueOfString(item))
	}
}

// readPairs reads what ui.Setting posts for a map.
func (f *Form) readPairs(m protoreflect.Message, field protoreflect.FieldDescriptor, path string) {
	m.Clear(field)
	pairs := m.Mutable(field).Map()
	for _, row := range f.Rows(path+".key", path+".value") {
		key, value := protoreflect.ValueOfString(row.Text(path+".key")).MapKey(), row.Text(path+".value")
		if pairs.Has(key) {
			f.Reject(path+"."+key.String(), repeatedName.New())
		}
		if field.Name() == "pin" && value != "" && !rawjson.Valid([]byte(value)) { // text needs no quotes here
			value = string(rawjson.AppendString(nil, value))
		}
		if key.String() != "" || value != "" {
			pairs.Set(key, protoreflect.ValueOfString(value))
		}
	}
}

// readRows reads a list of messages. Each row's ui.RowIndex says which stored one it edits.
func (f *Form) readRows(m protoreflect.Message, field protoreflect.FieldDescriptor, path string) {
	names := []string{path + ".index"}
	for name := range f.values {
		if strings.HasPrefix(name, path+".") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	stored, list := m.Get(field).List(), m.NewField(field).List()
	for _, row := range f.Rows(names...) {
		item := list.AppendMutable().Message()
		if i, err := strconv.Atoi(row.Text(names[0])); err == nil && i >= 0 && i < stored.Len() {
			proto.Merge(item.Interface(), stored.Get(i).Message().Interface())
		}
		row.readMessage(item, path+".")
		if f.err == nil {
			f.err = row.err
		}
	}
	m.Set(field, protoreflect.ValueOfList(list))
}
