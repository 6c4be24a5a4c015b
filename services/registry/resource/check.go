package resource

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"unicode"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/paste"
)

// MaxNameRunes is the bound that the proto files put on names. It fits an index entry, a table cell and a log line.
const MaxNameRunes = 200

// Faults of one field. Their first argument is its label.
var (
	missing = &cause.Kind{
		Code: "field_missing", Status: codes.InvalidArgument,
		EN: "The field %q is required.",
		ZH: "必须填写“%s”。",
	}
	tooLarge = &cause.Kind{
		Code: "field_too_large", Status: codes.InvalidArgument,
		EN: "The field %q is over its limit of %v.",
		ZH: "“%s”超出了上限 %v。",
	}
	outOfRange = &cause.Kind{
		Code: "field_out_of_range", Status: codes.InvalidArgument,
		EN: "The field %q must be between %v and %v.",
		ZH: "“%s”必须在 %v 到 %v 之间。",
	}
	badCharacter = &cause.Kind{
		Code: "field_bad_character", Status: codes.InvalidArgument,
		EN: "The field %q holds a character that it cannot, such as a line break.",
		ZH: "“%s”含有不允许的字符，例如换行符。",
	}
	unknownValue = &cause.Kind{
		Code: "field_unknown_value", Status: codes.InvalidArgument,
		EN: "The field %q has a value that Queqiao does not know.",
		ZH: "“%s”的取值无法识别。",
	}
	badZone = &cause.Kind{
		Code: "field_bad_time_zone", Status: codes.InvalidArgument,
		EN: "The field %q must name a time zone, such as Asia/Shanghai.",
		ZH: "“%s”必须是时区名称，例如 Asia/Shanghai。",
	}
	badURL = &cause.Kind{
		Code: "server_url", Status: codes.InvalidArgument,
		EN: "The field %q must be a whole address that starts with https:// or http://, with no spaces.",
		ZH: "“%s”必须是以 https:// 或 http:// 开头的完整地址，且不能含有空格。",
	}
)

var (
	// Managed refuses a change to what the config file owns.
	Managed = &cause.Kind{
		Code: "managed",
		EN:   "The config file manages this. Change it there.",
		ZH:   "此项由配置文件管理，请在配置文件中修改。",
	}
	// Stale refuses an update that was made from an old copy.
	Stale = &cause.Kind{
		Code: "stale_version", Status: codes.Aborted,
		EN: "This was changed after you loaded it. Load it again and repeat your change.",
		ZH: "此项在你读取之后已被修改，请重新加载后再修改。",
	}
)

// Fault returns a failure of the field at path in m, which may be nil. The field's label comes before args.
func Fault(kind *cause.Kind, m proto.Message, path string, args ...any) error {
	en, zh := Label(m, path)
	label := cause.Wrap(&v1.Cause{Message: en, MessageZh: zh})
	return kind.New(append([]any{label}, args...)...).On(path)
}

// Missing says that a required field is empty.
func Missing(m proto.Message, path string) error { return Fault(missing, m, path) }

// BadCharacter says that a field holds a character that has no place in it.
func BadCharacter(m proto.Message, path string) error { return Fault(badCharacter, m, path) }

// UnknownValue says that a field holds none of the values that it may.
func UnknownValue(m proto.Message, path string) error { return Fault(unknownValue, m, path) }

// Size refuses a length or a count above limit.
func Size(m proto.Message, path string, size, limit int) error {
	if size > limit {
		return Fault(tooLarge, m, path, limit)
	}
	return nil
}

// Check returns the settings in given, cleaned and validated.
func Check[M proto.Message](given M) (M, error) {
	settings := Clean(given)
	return settings, Validate(settings)
}

// Clean returns a copy of given without its output-only fields, its empty messages, and what came along
// when its texts were pasted. The copy is never nil.
func Clean[M proto.Message](given M) M {
	settings := given.ProtoReflect().New()
	proto.Merge(settings.Interface(), given)
	clean(settings)
	return settings.Interface().(M)
}

func clean(settings protoreflect.Message) {
	walk(settings, "", func(m protoreflect.Message, _ string, f field) {
		switch format := f.traits.GetFormat(); {
		case f.traits.GetOutputOnly():
			m.Clear(f.FieldDescriptor)
		case format == v1.FieldTraits_FORMAT_COMMAND:
			splitCommand(m, f)
		case format != v1.FieldTraits_FORMAT_UNSPECIFIED:
			m.Set(f.FieldDescriptor, protoreflect.ValueOfString(cleaners[format](m.Get(f.FieldDescriptor).String())))
		default:
			dropIfEmpty(m, f)
		}
	})
}

var cleaners = map[v1.FieldTraits_Format]func(string) string{
	v1.FieldTraits_FORMAT_LINE:         paste.Line,
	v1.FieldTraits_FORMAT_URL:          paste.URL,
	v1.FieldTraits_FORMAT_HTTP_URL:     paste.URL,
	v1.FieldTraits_FORMAT_TOKEN:        paste.Token,
	v1.FieldTraits_FORMAT_BEARER_TOKEN: paste.BearerToken,
	v1.FieldTraits_FORMAT_TIME_ZONE:    paste.Line,
}

func splitCommand(m protoreflect.Message, command field) {
	program, words := paste.Command(m.Get(command.FieldDescriptor).String())
	m.Set(command.FieldDescriptor, protoreflect.ValueOfString(program))
	if len(words) == 0 {
		return
	}
	argsField := m.Descriptor().Fields().ByName("args")
	given, args := m.Get(argsField).List(), m.NewField(argsField)
	for _, word := range words {
		args.List().Append(protoreflect.ValueOfString(word))
	}
	for i := range given.Len() {
		args.List().Append(given.Get(i))
	}
	m.Set(argsField, args)
}

// Validate returns the first way in which settings break their bounds and formats. It quotes no value.
func Validate(settings proto.Message) error {
	err := protovalidate.Validate(settings, failFast)
	if broken, ok := errors.AsType[*protovalidate.ValidationError](err); ok {
		return explain(settings, broken.Violations[0])
	}
	walk(settings.ProtoReflect(), "", func(m protoreflect.Message, prefix string, f field) {
		if format := f.traits.GetFormat(); err == nil && format != v1.FieldTraits_FORMAT_UNSPECIFIED {
			if kind := checkFormat(format, m.Get(f.FieldDescriptor).String()); kind != nil {
				err = Fault(kind, settings, prefix+string(f.Name()))
			}
		}
	})
	return err
}

var failFast = protovalidate.WithFailFast()

func checkFormat(format v1.FieldTraits_Format, text string) *cause.Kind {
	switch format {
	case v1.FieldTraits_FORMAT_LINE:
		if strings.ContainsFunc(text, unicode.IsControl) {
			return badCharacter
		}
	case v1.FieldTraits_FORMAT_TIME_ZONE:
		if calendar.Zone(text) == nil {
			return badZone
		}
	case v1.FieldTraits_FORMAT_HTTP_URL:
		if ParseHTTPURL(text) == nil {
			return badURL
		}
	case v1.FieldTraits_FORMAT_TOKEN, v1.FieldTraits_FORMAT_BEARER_TOKEN:
		if !httpguts.ValidHeaderFieldValue(text) {
			return badCharacter
		}
	}
	return nil
}

// ParseHTTPURL returns nil unless text is a whole http:// or https:// address.
func ParseHTTPURL(text string) *url.URL {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || strings.Contains(text, " ") {
		return nil
	}
	return parsed
}

// explain words a broken rule, since protovalidate's own messages are in English only.
func explain(settings proto.Message, broken *protovalidate.Violation) error {
	elements := broken.Proto.GetField().GetElements()
	elements[len(elements)-1].ClearSubscript() // a key that breaks a rule may be a secret in the wrong box
	path := protovalidate.FieldPathString(broken.Proto.GetField())

	group, rule, _ := strings.Cut(broken.Proto.GetRuleId(), ".")
	switch cmp.Or(rule, group) {
	case "required", "min_len", "min_items", "min_pairs":
		return Missing(settings, path)
	case "max_len", "max_bytes", "max_items", "max_pairs", "lte":
		return Fault(tooLarge, settings, path, plain(broken.RuleValue))
	case "gte_lte":
		all := proto.GetExtension(broken.FieldDescriptor.Options(), validate.E_Field).(*validate.FieldRules).ProtoReflect()
		bounds := all.Get(all.Descriptor().Fields().ByName(protoreflect.Name(group))).Message()
		fields := bounds.Descriptor().Fields()
		return Fault(outOfRange, settings, path, plain(bounds.Get(fields.ByName("gte"))), plain(bounds.Get(fields.ByName("lte"))))
	case "pattern", "not_contains":
		return BadCharacter(settings, path)
	}
	return UnknownValue(settings, path)
}

// plain returns a value in a form that prints well.
func plain(value protoreflect.Value) any {
	if m, ok := value.Interface().(protoreflect.Message); ok {
		if duration, ok := m.Interface().(*durationpb.Duration); ok {
			return duration.AsDuration()
		}
		return m.Interface()
	}
	return value.Interface()
}

// Editable refuses a change to a managed row, and one made from another version than the stored.
// Version 0 skips that check.
func Editable(managed bool, stored, given int64) error {
	switch {
	case managed:
		return Managed.New()
	case given != 0 && given != stored:
		return Stale.New().On("version")
	}
	return nil
}

// Enabled applies the default of an optional `enabled` field.
func Enabled(given *bool) *bool { return new(given == nil || *given) }
