package audit

import (
	"maps"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestEveryActionHasWords(t *testing.T) {
	t.Parallel()
	strays := maps.Clone(actionWords)
	protoregistry.GlobalFiles.RangeFilesByPackage("queqiao.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				name := string(service.Methods().Get(j).Name())
				if said := actionWords[name]; mayChange("/"+string(service.FullName())+"/"+name) && (said.en == "" || said.zh == "") {
					t.Errorf("%s has no words", name)
				}
				delete(strays, name)
			}
		}
		return true
	})
	if len(strays) > 0 {
		t.Errorf("these are not RPCs: %v", strays)
	}
}

func TestSummary(t *testing.T) {
	t.Parallel()
	got := summarize("UpdateUser", []*v1.Change{
		Change("disabled", false, true), Change("quota.max_servers", 0, 5),
		Change("role", v1.Role_ROLE_UNSPECIFIED, v1.Role_ROLE_EDITOR), Change("colour", "red", "blue"),
	})
	want := words{
		"Changed a user: disabled; server quota no limit → 5; role none → editor; colour red → blue",
		"修改用户：停用；服务配额 不限 → 5；角色 无 → 编辑者；colour red → blue",
	}
	if got != want {
		t.Errorf("summary = %q, want %q", got, want)
	}
}
