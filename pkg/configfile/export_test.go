package configfile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// everySetting fills m, and returns it. Where secret is empty, it leaves out what an export withholds.
func everySetting[M proto.Message](m M, secret string) M {
	target := m.ProtoReflect()
	for _, s := range settingsOf(target) {
		field, text := s.FieldDescriptor, `// ${HOME} "<文>"`
		if s.isWithheld() {
			if text = secret; secret == "" {
				continue
			}
		}
		value := func(empty protoreflect.Value) protoreflect.Value {
			switch empty.Interface().(type) {
			case string:
				return protoreflect.ValueOf(text)
			case bool:
				return protoreflect.ValueOf(s.key != "enabled")
			case int32:
				return protoreflect.ValueOf(int32(7))
			case int64:
				return protoreflect.ValueOf(int64(7))
			case protoreflect.EnumNumber:
				return protoreflect.ValueOfEnum(2)
			}
			if isDuration(s.value()) {
				return protoreflect.ValueOf(durationpb.New(1500e6).ProtoReflect())
			}
			everySetting(empty.Message().Interface(), secret)
			return empty
		}
		switch {
		case s.IsMap():
			entries := target.Mutable(field).Map()
			entries.Set(protoreflect.ValueOf("_comment").MapKey(), value(entries.NewValue()))
		case s.IsList():
			items := target.Mutable(field).List()
			items.Append(value(items.NewElement()))
		default:
			target.Set(field, value(target.NewField(field)))
		}
	}
	return m
}

func TestAnExportHoldsEverySettingButSecrets(t *testing.T) {
	build := func(secret string) *v1.Config {
		endpoint, server := everySetting(&v1.Endpoint{}, secret), everySetting(&v1.Server{}, secret)
		server.Name = "_comment" // which the group binds
		return &v1.Config{
			Exported: true, Endpoints: []*v1.Endpoint{endpoint},
			Groups: []*v1.Group{everySetting(&v1.Group{}, secret)}, Channels: []*v1.Channel{everySetting(&v1.Channel{}, secret)},
			Servers: []*v1.ConfigServer{{Server: server, EndpointBindings: map[string]*v1.Binding{endpoint.GetName(): everySetting(&v1.Binding{}, secret)}}},
		}
	}
	for _, secret := range []string{"", "hunter2"} {
		text, err := Export(build(secret))
		if err != nil || strings.Contains(string(text), "hunter2") {
			t.Fatalf("Export gave %v:\n%s", err, text)
		}
		read, err := Read(text, Options{})
		if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		if diff := cmp.Diff(build(""), read, protocmp.Transform()); diff != "" && secret == "" {
			t.Errorf("(-written +read):\n%s", diff)
		}
		if err := Unmark(read.GetEndpoints()[0], (*v1.Endpoint)(nil)); nothingStored.Is(err) != (secret != "") {
			t.Errorf("with the secret %q and nothing stored, Unmark gave %v", secret, err)
		}
	}
}
