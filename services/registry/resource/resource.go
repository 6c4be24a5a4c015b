// Package resource does for every kind of resource what the annotations in its proto file ask:
// it cleans, checks, updates, redacts, seals and compares messages. It also lists them in pages.
//
// A handler creates with Check, edits with Update and then Validate, stores with Seal, and tells
// the audit log the Diff. None of those names a field, so a new one is covered by its annotations.
package resource

import (
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A field is a descriptor with its annotation, which may be nil.
type field struct {
	protoreflect.FieldDescriptor
	traits *v1.FieldTraits
}

// fieldCache holds a []field for each message descriptor, because reading options is slow.
var fieldCache sync.Map

// fieldsOf returns a message's fields in the order of their declaration.
func fieldsOf(message protoreflect.MessageDescriptor) []field {
	if known, ok := fieldCache.Load(message); ok {
		return known.([]field)
	}
	fields := make([]field, message.Fields().Len())
	for i := range fields {
		descriptor := message.Fields().Get(i)
		fields[i] = field{descriptor, proto.GetExtension(descriptor.Options(), v1.E_Field).(*v1.FieldTraits)}
	}
	fieldCache.Store(message, fields)
	return fields
}

// inner returns the type of the messages that f holds, alone or in a list or map. It is nil
// for other values, among them the well-known types such as durations.
func (f field) inner() protoreflect.MessageDescriptor {
	message := f.Message()
	if f.IsMap() {
		message = f.MapValue().Message()
	}
	if message == nil || message.ParentFile().Package() == "google.protobuf" {
		return nil
	}
	return message
}

// walk visits each field that is set in m or in a message inside it, inner ones first.
// prefix is the path of the message that has the field: "", or a text that ends in a dot.
func walk(m protoreflect.Message, prefix string, visit func(m protoreflect.Message, prefix string, f field)) {
	for _, f := range fieldsOf(m.Descriptor()) {
		if !m.Has(f.FieldDescriptor) {
			continue
		}
		if f.inner() != nil {
			path, value := prefix+string(f.Name()), m.Get(f.FieldDescriptor)
			switch {
			case f.IsMap():
				for key, entry := range value.Map().Range {
					walk(entry.Message(), path+"."+key.String()+".", visit)
				}
			case f.IsList():
				for i := range value.List().Len() {
					walk(value.List().Get(i).Message(), path+"["+strconv.Itoa(i)+"].", visit)
				}
			default:
				walk(value.Message(), path+".", visit)
			}
		}
		visit(m, prefix, f)
	}
}

// dropIfEmpty unsets a message that says nothing, so that equal settings compare equal.
// In a oneof, even an empty one is a choice.
func dropIfEmpty(m protoreflect.Message, f field) {
	if isMessage(f) && f.ContainingOneof() == nil && proto.Size(m.Get(f.FieldDescriptor).Message().Interface()) == 0 {
		m.Clear(f.FieldDescriptor)
	}
}

// Label returns what forms call the field at path in a message of m's type, in English and Chinese.
// A field with no label, or of a nil m, is called by its path.
func Label(m proto.Message, path string) (en, zh string) {
	if m == nil {
		return path, path
	}
	return labelIn(m.ProtoReflect().Descriptor(), path, path)
}

func labelIn(message protoreflect.MessageDescriptor, path, fallback string) (en, zh string) {
	name, rest, _ := strings.Cut(path, ".")
	name, _, _ = strings.Cut(name, "[")
	descriptor := message.Fields().ByName(protoreflect.Name(name))
	if descriptor == nil {
		return fallback, fallback
	}
	switch f := fieldsOf(message)[descriptor.Index()]; {
	case rest != "" && f.inner() != nil && !f.IsMap():
		return labelIn(f.inner(), rest, fallback)
	case f.traits.GetEn() == "":
		return fallback, fallback
	case rest != "":
		return f.traits.GetEn() + ": " + rest, f.traits.GetZh() + "：" + rest
	default:
		return f.traits.GetEn(), f.traits.GetZh()
	}
}
