package resource

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"queqiao/pkg/cause"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
)

var (
	notClearable = &cause.Kind{
		Code: "not_clearable", Status: codes.InvalidArgument,
		EN: "%q cannot be cleared this way. These can: %s.",
		ZH: "%q 不能以这种方式清除。可清除的字段有：%s。",
	}
	// The name is not quoted: a secret is sometimes typed in its place.
	renamedSecret = &cause.Kind{
		Code: "secret_renamed", Status: codes.InvalidArgument,
		EN: "In %q, a new name has no value. A stored value stays with its old name, so enter it again.",
		ZH: "“%s”中有一个新名称没有填写值。已保存的值只属于原来的名称，请重新填写。",
	}
	secretNeeded = &cause.Kind{
		Code: "secret_needed_again", Status: codes.InvalidArgument,
		EN: "This change would send the stored %q to another host or port. Enter it again, or remove it.",
		ZH: "此修改会把已保存的“%s”发往另一个主机或端口。请重新填写，或将其移除。",
	}
)

// SecretNeeded refuses an update that would send the stored secret at path to another Origin.
func SecretNeeded(m proto.Message, path string) error { return Fault(secretNeeded, m, path) }

// Origin returns the scheme, host and port of an HTTP address, in one spelling, or else "".
func Origin(address string) string {
	parsed := ParseHTTPURL(address)
	if parsed == nil {
		return ""
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	return parsed.Scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), port)
}

// Redact returns a copy of m without its secrets. A map of them keeps its keys.
func Redact[M proto.Message](m M) M { return redact(m, false) }

// Public is Redact for a reader who may not edit m.
func Public[M proto.Message](m M) M { return redact(m, true) }

func redact[M proto.Message](whole M, public bool) M {
	whole = proto.CloneOf(whole)
	walk(whole.ProtoReflect(), "", func(m protoreflect.Message, _ string, f field) {
		switch {
		case f.traits.GetSecret() && f.IsMap():
			entries := m.Mutable(f.FieldDescriptor).Map()
			for key := range entries.Range {
				entries.Set(key, entries.NewValue())
			}
		case f.traits.GetSecret(), public && f.traits.GetEditorsOnly():
			m.Clear(f.FieldDescriptor)
		default:
			dropIfEmpty(m, f)
		}
	})
	return whole
}

// Without returns a copy of m that lacks the secrets at paths, each of which must be clearable.
// Their JSON spelling will do too.
func Without[M proto.Message](m M, paths []string) (M, error) {
	m = proto.CloneOf(m)
	fold := strings.NewReplacer("_", "").Replace
	for _, path := range paths {
		allowed := clearable(m.ProtoReflect().Descriptor(), "")
		i := slices.IndexFunc(allowed, func(known string) bool { return strings.EqualFold(fold(known), fold(path)) })
		if i < 0 {
			return m, notClearable.New(path, strings.Join(allowed, ", ")).On("clear")
		}
		copyPath(m.ProtoReflect(), m.ProtoReflect().New(), allowed[i])
	}
	return m, nil
}

// clearable returns the paths that an update's `clear` may name in a message.
func clearable(message protoreflect.MessageDescriptor, prefix string) (paths []string) {
	for _, f := range fieldsOf(message) {
		if path := prefix + string(f.Name()); f.traits.GetClearable() {
			paths = append(paths, path)
		} else if isMessage(f) && f.inner() != nil && !f.traits.GetOutputOnly() {
			paths = append(paths, clearable(f.inner(), path+".")...)
		}
	}
	return paths
}

// KeepSecrets fills the secrets that next leaves empty from stored, with which it then shares memory.
// It refuses a map in which a name seems to be corrected without its value, since that would lose the value.
func KeepSecrets[M proto.Message](next, stored M) error {
	if path := keep(next.ProtoReflect(), stored.ProtoReflect(), ""); path != "" {
		return Fault(renamedSecret, next, path)
	}
	return nil
}

// keep returns the path of a map that would lose a value, or "".
func keep(next, stored protoreflect.Message, prefix string) (lost string) {
	for _, f := range fieldsOf(stored.Descriptor()) {
		d, path := f.FieldDescriptor, prefix+string(f.Name())
		switch {
		case !stored.Has(d), !next.Has(d) && (f.IsMap() || f.ContainingOneof() != nil):
		case f.traits.GetSecret() && f.IsMap():
			if !keepEntries(next.Mutable(d).Map(), stored.Get(d).Map(), f.traits.GetIgnoreCase()) {
				lost = path
			}
		case f.traits.GetSecret():
			if !next.Has(d) {
				next.Set(d, stored.Get(d))
			}
		case f.inner() == nil, f.IsList():
		case f.IsMap():
			for key, entry := range next.Get(d).Map().Range {
				if was := stored.Get(d).Map().Get(key); was.IsValid() && lost == "" {
					lost = keep(entry.Message(), was.Message(), path+"."+key.String()+".")
				}
			}
		default:
			lost = keep(next.Mutable(d).Message(), stored.Get(d).Message(), path+".")
			dropIfEmpty(next, f)
		}
		if lost != "" {
			return lost
		}
	}
	return ""
}

// keepEntries reports false if a new name is empty while an old one has gone.
func keepEntries(next, stored protoreflect.Map, ignoreCase bool) bool {
	fold := func(key protoreflect.MapKey) string {
		if ignoreCase {
			return strings.ToLower(key.String())
		}
		return key.String()
	}
	gone, newAndEmpty := make(map[string]protoreflect.Value, stored.Len()), false
	for key, value := range stored.Range {
		gone[fold(key)] = value
	}
	for key, value := range next.Range {
		was, known := gone[fold(key)]
		delete(gone, fold(key))
		switch {
		case value.String() != "":
		case known:
			next.Set(key, was)
		default:
			newAndEmpty = true
		}
	}
	return !newAndEmpty || len(gone) == 0
}

// Seal returns settings as the two columns of row id hold them: Public in the open, and all of them encrypted.
func Seal(box *secret.Box, id string, settings proto.Message) (shown, sealed []byte, err error) {
	whole, wholeErr := store.Encode(settings)
	shown, shownErr := store.Encode(Public(settings))
	if err := errors.Join(wholeErr, shownErr); err != nil {
		return nil, nil, fmt.Errorf("encode the settings of %s: %w", id, err)
	}
	return shown, box.Seal(id, whole), nil
}

// Open returns the settings that Seal encrypted. They are never nil without an error.
func Open[T any, M interface {
	*T
	proto.Message
}](box *secret.Box, id string, sealed []byte) (M, error) {
	whole, err := box.Open(id, sealed)
	if err != nil {
		return nil, err
	}
	if len(whole) == 0 {
		return new(T), nil
	}
	return store.Decode[T, M](whole)
}
