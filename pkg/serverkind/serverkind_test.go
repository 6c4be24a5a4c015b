package serverkind

import (
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestEveryKindIsDescribed(t *testing.T) {
	fields := (&v1.Server{}).ProtoReflect().Descriptor().Fields()
	for number, name := range v1.ServerKind_name {
		kind := Of(v1.ServerKind(number))
		if number != 0 && (kind.EN == "" || kind.ZH == "" || len(kind.Types) == 0 || kind.Lacks == nil) {
			t.Errorf("%s needs its names, a type and Lacks", name)
		}
		for _, field := range kind.Foreign() {
			if fields.ByName(protoreflect.Name(field)) == nil {
				t.Errorf("Server has no field %q", field)
			}
		}
	}
}
