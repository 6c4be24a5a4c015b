package resource

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/secret"
)

// resources returns an empty message of each type that an update with a mask carries, or that has
// an annotated field. So the tests cover a new resource by themselves.
func resources(t *testing.T) (all []proto.Message) {
	found := map[protoreflect.FullName]bool{}
	for mt := range protoregistry.GlobalTypes.RangeMessages {
		message := mt.Descriptor()
		if message.ParentFile().Package() != "queqiao.v1" {
			continue
		}
		if message.Fields().ByName("update_mask") != nil {
			found[message.Fields().Get(0).Message().FullName()] = true
		}
		if slices.ContainsFunc(fieldsOf(message), func(f field) bool { return f.traits != nil }) {
			found[message.FullName()] = true
		}
	}
	for name := range found {
		mt, err := protoregistry.GlobalTypes.FindMessageByName(name)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, mt.New().Interface())
	}
	if !found["queqiao.v1.Server"] || !found["queqiao.v1.Webhook"] || !found["queqiao.v1.Group"] {
		t.Fatalf("found only %v", found)
	}
	return all
}

func TestEverySettingIsLabelledInBothLanguages(t *testing.T) {
	var check func(message protoreflect.MessageDescriptor)
	check = func(message protoreflect.MessageDescriptor) {
		for _, f := range fieldsOf(message) {
			switch {
			case f.traits.GetOutputOnly():
			case f.traits.GetEn() == "" || f.traits.GetZh() == "":
				t.Errorf("%s needs (field).en and (field).zh, or (field).output_only", f.FullName())
			case f.traits.GetClearable() && !f.traits.GetSecret():
				t.Errorf("%s is clearable, but no secret", f.FullName())
			case f.traits.GetFormat() != 0 && (f.Kind() != protoreflect.StringKind || f.IsList()):
				t.Errorf("%s has a format, but is not one text", f.FullName())
			case f.IsList() && f.inner() != nil && slices.ContainsFunc(fieldsOf(f.inner()), func(f field) bool { return f.traits.GetSecret() }):
				t.Errorf("%s is a list with secrets, which an update could not match up; make it a map", f.FullName())
			case f.inner() != nil:
				check(f.inner())
			}
		}
	}
	for _, like := range resources(t) {
		check(like.ProtoReflect().Descriptor())
	}
}

// random returns settings of like's type with about two thirds of their fields set.
// The texts that no audit log or read-only key may see start with "SECRET".
func random(r *rand.Rand, like proto.Message) proto.Message {
	m := like.ProtoReflect().New()
	fill(r, m, "text")
	return Clean(m.Interface())
}

func fill(r *rand.Rand, m protoreflect.Message, text string) {
	for _, f := range fieldsOf(m.Descriptor()) {
		if r.IntN(3) == 0 || f.traits.GetOutputOnly() {
			continue
		}
		text := text
		if f.traits.GetSecret() || f.traits.GetEditorsOnly() {
			text = "SECRET"
		}
		switch d := f.FieldDescriptor; {
		case f.IsMap():
			entries := m.Mutable(d).Map()
			for range 2 {
				key := protoreflect.ValueOfString(fmt.Sprint("key", r.IntN(3))).MapKey()
				entries.Set(key, randomValue(r, entries.NewValue(), text))
			}
		case f.IsList():
			list := m.Mutable(d).List()
			list.Append(randomValue(r, list.NewElement(), text))
		default:
			m.Set(d, randomValue(r, m.NewField(d), text))
		}
	}
}

func randomValue(r *rand.Rand, empty protoreflect.Value, text string) protoreflect.Value {
	switch like := empty.Interface().(type) {
	case protoreflect.Message:
		fill(r, like, text)
		return empty
	case string:
		return protoreflect.ValueOf(fmt.Sprint(text, r.IntN(1000)))
	case bool:
		return protoreflect.ValueOf(r.IntN(2) == 0)
	case protoreflect.EnumNumber:
		return protoreflect.ValueOf(protoreflect.EnumNumber(r.IntN(3)))
	case int32:
		return protoreflect.ValueOf(r.Int32N(1000))
	case int64:
		return protoreflect.ValueOf(r.Int64N(1000))
	case float64:
		return protoreflect.ValueOf(r.Float64())
	}
	panic(fmt.Sprintf("teach randomValue to make a %T", empty.Interface()))
}

// leaves returns each value in m by its path, and the paths that lead to them.
func leaves(m proto.Message) (values map[string]string, paths []string) {
	values = map[string]string{}
	walk(m.ProtoReflect(), "", func(m protoreflect.Message, prefix string, f field) {
		path, value := prefix+string(f.Name()), m.Get(f.FieldDescriptor)
		if !strings.Contains(path, "[") {
			paths = append(paths, path)
		}
		switch {
		case f.inner() != nil:
		case f.IsMap():
			for key, entry := range value.Map().Range {
				values[path+"."+key.String()], paths = entry.String(), append(paths, path+"."+key.String())
			}
		default:
			values[path] = spell(f.FieldDescriptor, value)
		}
	})
	slices.Sort(paths)
	return values, paths
}

// reach returns the part of a message that a path may change: itself or, inside a oneof, the message that has the choice.
func reach(message protoreflect.MessageDescriptor, path string) string {
	names := strings.Split(path, ".")
	for i, name := range names {
		d := message.Fields().ByName(protoreflect.Name(name))
		if oneof := d.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
			return strings.Join(names[:i], ".")
		}
		if !isMessage(d) {
			break
		}
		message = d.Message()
	}
	return path
}

func within(path, part string) bool {
	return part == "" || path == part || strings.HasPrefix(path, part+".") || strings.HasPrefix(path, part+"[")
}

func TestAnUpdateChangesNothingOutsideItsMask(t *testing.T) {
	for _, like := range resources(t) {
		r := rand.New(rand.NewPCG(1, 2))
		for range 200 {
			stored, update := random(r, like), random(r, like)
			before, storedPaths := leaves(stored)
			given, givenPaths := leaves(update)
			paths := append(storedPaths, givenPaths...)
			if len(paths) == 0 {
				continue
			}
			masked := paths[r.IntN(len(paths))]
			untouched := proto.Clone(stored)
			next, err := Update(stored, update, &fieldmaskpb.FieldMask{Paths: []string{masked}}, nil)
			if err != nil || !proto.Equal(stored, untouched) {
				t.Fatalf("masking %s of %v gave %v, and left %v", masked, untouched, err, stored)
			}
			after, _ := leaves(next)
			part := reach(like.ProtoReflect().Descriptor(), masked)
			for _, values := range []map[string]string{before, after, given} {
				for path := range values {
					want, isGiven := given[path]
					if !within(path, part) {
						want = before[path]
					} else if !isGiven || !within(path, masked) {
						continue
					}
					if after[path] != want {
						t.Fatalf("masking %s of %T made %s %q, want %q", masked, like, path, after[path], want)
					}
				}
			}
		}
	}
}

func TestSecretsAreHiddenAndNeverLost(t *testing.T) {
	box, err := secret.NewBox(make([]byte, secret.KeyBytes))
	if err != nil {
		t.Fatal(err)
	}
	for _, like := range resources(t) {
		r := rand.New(rand.NewPCG(3, 4))
		for range 50 {
			stored, other := random(r, like), random(r, like)
			shown, sealed, err := Seal(box, "id", stored)
			changes := Diff(stored, other)
			if err != nil || bytes.Contains(append(shown, sealed...), []byte("SECRET")) || strings.Contains(fmt.Sprint(changes), "SECRET") {
				t.Fatalf("%v is shown as %q and logged as %v: %v", stored, shown, changes, err)
			}
			if (len(changes) == 0) != proto.Equal(stored, other) {
				t.Fatalf("from %v to %v, the changes are %v", stored, other, changes)
			}
			if back, err := Update(stored, Redact(stored), &fieldmaskpb.FieldMask{Paths: []string{"*"}}, nil); err != nil || !proto.Equal(back, stored) {
				t.Fatalf("%v, read and sent back, became %v: %v", stored, back, err)
			}
		}
	}
}

func TestACorrectedNameAsksForItsValue(t *testing.T) {
	stored := &v1.Server{Headers: map[string]string{"X-Kye": "secret"}}
	mask := &fieldmaskpb.FieldMask{Paths: []string{"headers"}}
	if _, err := Update(stored, &v1.Server{Headers: map[string]string{"X-Key": ""}}, mask, nil); !renamedSecret.Is(err) {
		t.Errorf("a new name gave %v", err)
	}
	next, err := Update(stored, &v1.Server{Headers: map[string]string{"x-kye": "", "Empty": ""}}, mask, nil)
	if err != nil || next.GetHeaders()["x-kye"] != "secret" {
		t.Errorf("another letter case gave %v, %v", next, err)
	}
}

func TestErrorsUseTheLabel(t *testing.T) {
	for text, want := range map[string]string{
		`name:"s" auth:{bearer:{token:" "}}`:                 `auth.bearer.token|The field "Token" is required.|必须填写“令牌”。`,
		`name:"s" timeout:{seconds:3601}`:                    `timeout|The field "Call timeout" must be between 1ms and 1h0m0s.|“调用超时”必须在 1ms 到 1h0m0s 之间。`,
		`name:"` + strings.Repeat("名", MaxNameRunes+1) + `"`: `name|The field "Name" is over its limit of 200.|“名称”超出了上限 200。`,
		`name:"s" kind:99`:                                   `kind|The field "Kind" has a value that Queqiao does not know.|“类型”的取值无法识别。`,
	} {
		_, err := Check(parse(t, &v1.Server{}, text))
		if why := cause.Of(err); why.GetField()+"|"+why.GetMessage()+"|"+why.GetMessageZh() != want {
			t.Errorf("%.40s gave %v", text, why)
		}
	}
}

func TestCheckCleansWhatWasPasted(t *testing.T) {
	got, err := Check(parse(t, &v1.Server{}, `id:"x" name:" s " url:"'https://a.test/'。" openapi:{} auth:{bearer:{token:"Bearer t"}} stdio:{command:"npx -y" args:"a"}`))
	if want := parse(t, got, `name:"s" url:"https://a.test/" auth:{bearer:{token:"t"}} stdio:{command:"npx" args:["-y","a"]}`); err != nil || !proto.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func BenchmarkCheckEndpoint(b *testing.B) {
	endpoint := &v1.Endpoint{Name: "toy", Url: "wss://a.test/mcp/?token=" + strings.Repeat("x", 300), Options: &v1.EndpointOptions{MaxResultBytes: 4096}}
	for b.Loop() {
		if _, err := Check(endpoint); err != nil {
			b.Fatal(err)
		}
	}
}
