package resource

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
)

var unknownPath = &cause.Kind{
	Code: "unknown_mask_path", Status: codes.InvalidArgument,
	EN: "The update mask names %q, which is not a field.",
	ZH: "更新掩码中的 %q 不是有效字段。",
}

// Update returns the settings that a masked update leaves, cleaned but not yet validated.
// A secret that it leaves empty keeps its stored value, unless clear names it.
func Update[M proto.Message](stored, update M, mask *fieldmaskpb.FieldMask, clear []string) (M, error) {
	next, err := Merge(stored, update, mask)
	if err != nil {
		return next, err
	}
	kept, err := Without(stored, clear)
	if err != nil {
		return next, err
	}
	return next, KeepSecrets(next, kept)
}

// Merge is the first step of Update, for a resource that decides which secrets may stay.
// Its result has only the secrets that the update gives.
func Merge[M proto.Message](stored, update M, mask *fieldmaskpb.FieldMask) (M, error) {
	next := Redact(stored)
	err := applyMask(next, update, mask)
	clean(next.ProtoReflect())
	return next, err
}

// applyMask copies the masked fields of update into target, and clears those that update lacks.
// A path may lead into a message ("options.deadline") or a map ("headers.X-Key"), and "*"
// stands for every field. With no paths, whatever update has set is copied.
// Output-only fields are copied like any other, for the caller to ignore.
func applyMask(target, update proto.Message, mask *fieldmaskpb.FieldMask) error {
	to, from := target.ProtoReflect(), proto.Clone(update).ProtoReflect()
	paths := mask.GetPaths()
	if len(paths) == 0 {
		paths = setPaths(from, "")
	}
	if slices.Contains(paths, "*") {
		proto.Reset(target)
		proto.Merge(target, update)
		return nil
	}
	for _, path := range paths {
		if !copyPath(to, from, path) {
			return unknownPath.New(path).On("update_mask")
		}
	}
	return nil
}

// setPaths lists what m has set. Well-known types, such as durations, count as single values.
func setPaths(m protoreflect.Message, prefix string) []string {
	var paths []string
	for field, value := range m.Range {
		path := prefix + string(field.Name())
		if !isMessage(field) || field.Message().ParentFile().Package() == "google.protobuf" {
			paths = append(paths, path)
		} else if inner := setPaths(value.Message(), path+"."); len(inner) > 0 {
			paths = append(paths, inner...)
		} else if field.ContainingOneof() != nil {
			paths = append(paths, path) // the choice itself is the value
		}
	}
	return paths
}

func isMessage(field protoreflect.FieldDescriptor) bool {
	return field.Message() != nil && field.Cardinality() != protoreflect.Repeated
}

// copyPath reports whether path names a field.
func copyPath(to, from protoreflect.Message, path string) bool {
	name, rest, nested := strings.Cut(path, ".")
	field := to.Descriptor().Fields().ByName(protoreflect.Name(name))
	if field == nil {
		field = to.Descriptor().Fields().ByJSONName(name)
	}
	switch {
	case field == nil:
		return false
	case !nested && from.Has(field):
		to.Set(field, from.Get(field))
	case !nested:
		to.Clear(field)
	case field.IsMap():
		return copyEntry(to.Mutable(field).Map(), from.Get(field).Map(), field.MapValue().Message() != nil, rest)
	case !isMessage(field):
		return false
	case !to.Has(field) && !from.Has(field):
		// Only check the path: creating the message could switch a oneof.
		return copyPath(to.NewField(field).Message(), from.Get(field).Message(), rest)
	default:
		return copyPath(to.Mutable(field).Message(), from.Get(field).Message(), rest)
	}
	return true
}

// copyEntry copies or deletes the entry that path names. Keys may hold dots, so in a map of
// messages the key is the longest part of path that either map has, and the rest leads into it.
func copyEntry(to, from protoreflect.Map, ofMessages bool, path string) bool {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		key := protoreflect.ValueOfString(path[:end]).MapKey()
		switch whole := end == len(path); {
		case whole && from.Has(key):
			to.Set(key, from.Get(key))
		case whole && (to.Has(key) || !ofMessages):
			to.Clear(key)
		case from.Has(key):
			return copyPath(to.Mutable(key).Message(), from.Get(key).Message(), path[end+1:])
		case to.Has(key):
			return copyPath(to.Mutable(key).Message(), to.NewValue().Message(), path[end+1:])
		default:
			continue
		}
		return true
	}
	return path != ""
}
