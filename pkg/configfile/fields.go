package configfile

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// readFields sets each of m's settings that o has under its JSON name, except those that the caller reads itself.
// Lists and maps must be of texts.
func (o object) readFields(m proto.Message, except ...string) {
	target := m.ProtoReflect()
	for i, fields := 0, target.Descriptor().Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		if slices.Contains(except, field.JSONName()) || proto.GetExtension(field.Options(), v1.E_Field).(*v1.FieldTraits).GetOutputOnly() {
			continue
		}
		switch n := o.get(field.JSONName()); {
		case field.IsMap():
			for _, entry := range n.entries() {
				target.Mutable(field).Map().Set(protoreflect.ValueOfString(entry.key).MapKey(), protoreflect.ValueOfString(entry.expanded()))
			}
		case field.IsList():
			for _, item := range n.oneOrList() {
				target.Mutable(field).List().Append(protoreflect.ValueOfString(item.expanded()))
			}
		case n.present():
			if value := n.as(field); value.IsValid() {
				target.Set(field, value)
			}
		}
	}
}

// as reads n as one value of a field. A duration of zero is no value.
func (n node) as(field protoreflect.FieldDescriptor) protoreflect.Value {
	switch kind := field.Kind(); {
	case kind == protoreflect.BoolKind:
		return protoreflect.ValueOfBool(n.flagOr(false))
	case kind == protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(n.count())
	case kind == protoreflect.StringKind:
		return protoreflect.ValueOfString(n.expanded())
	case kind == protoreflect.MessageKind && field.Message().FullName() == "google.protobuf.Duration":
		if duration := n.duration(); duration != nil {
			return protoreflect.ValueOfMessage(duration.ProtoReflect())
		}
		return protoreflect.Value{}
	}
	panic("the config file cannot yet read " + field.FullName()) // a test gives every setting
}
