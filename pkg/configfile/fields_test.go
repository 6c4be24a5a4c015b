package configfile

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestEveryEndpointOptionIsReadByItsJSONName(t *testing.T) {
	samples := map[protoreflect.Kind]string{
		protoreflect.BoolKind: "true", protoreflect.Int32Kind: "600", protoreflect.StringKind: `"text"`, protoreflect.MessageKind: `"5s"`,
	}
	fields := (&v1.EndpointOptions{}).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		setting := fmt.Sprintf("%q: %s", field.JSONName(), samples[field.Kind()])
		if field.Name() == "disable_tickets" {
			setting = `"tickets": false`
		}
		config, err := Read([]byte(`{"endpoints": {"a": {"outletOnly": true, `+setting+`}}}`), Options{})
		if err != nil || len(config.GetEndpoints()) != 1 || !config.GetEndpoints()[0].GetOptions().ProtoReflect().Has(field) {
			t.Errorf("%s gave %v, %v", setting, config, err)
		}
	}
}
