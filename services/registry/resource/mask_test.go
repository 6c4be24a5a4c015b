package resource

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

type example struct{ stored, update, paths, want string }

var serverExamples = []example{
	{`name:"a" pool:"p"`, `name:"b" pool:"q"`, "name", `name:"b" pool:"p"`},
	{`name:"a" pool:"p"`, ``, "pool", `name:"a"`},
	{`name:"a" pool:"p"`, `name:"b"`, "*", `name:"b"`},
	{`forward_identity:true`, ``, "forwardIdentity", ``},
	{`name:"a" enabled:true`, `enabled:false`, "", `name:"a" enabled:false`},
	{`timeout:{seconds:5}`, `timeout:{nanos:7}`, "", `timeout:{nanos:7}`},
	{`stdio:{command:"c" args:"1"}`, `stdio:{args:"2"}`, "", `stdio:{command:"c" args:"2"}`},
	{`auth:{basic:{username:"u"}}`, `auth:{bearer:{token:"t"}}`, "auth.bearer.token", `auth:{bearer:{token:"t"}}`},
	{`auth:{basic:{username:"u"}}`, ``, "auth.bearer.token", `auth:{basic:{username:"u"}}`},
	{`auth:{basic:{username:"u"}}`, `auth:{authorization_code:{}}`, "", `auth:{authorization_code:{}}`},
	{`headers:{key:"A" value:"1"}`, `headers:{key:"B.c" value:"2"}`, "headers.B.c", `headers:{key:"A" value:"1"} headers:{key:"B.c" value:"2"}`},
	{`headers:{key:"A" value:"1"} headers:{key:"A.b"}`, ``, "headers.A.b,headers.A.c", `headers:{key:"A" value:"1"}`},
	{`headers:{key:"A" value:"1"}`, `headers:{key:"B" value:"2"}`, "headers", `headers:{key:"B" value:"2"}`},
}

var bindingExamples = []example{
	{`shapes:{key:"a.b" value:{name:"n"}}`, `shapes:{key:"a.b" value:{favorite:true}}`, "shapes.a.b.favorite", `shapes:{key:"a.b" value:{name:"n" favorite:true}}`},
	{`shapes:{key:"a" value:{name:"n" favorite:true}}`, ``, "shapes.a.name,shapes.b.name", `shapes:{key:"a" value:{favorite:true}}`},
	{``, `shapes:{key:"a" value:{name:"n" pinned:{key:"k" value:"1"}}}`, "shapes.a.pinned.k", `shapes:{key:"a" value:{pinned:{key:"k" value:"1"}}}`},
	{`shapes:{key:"a" value:{name:"n"}}`, ``, "shapes.a", ``},
}

func parse(t testing.TB, like proto.Message, text string) proto.Message {
	t.Helper()
	m := like.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		t.Fatal(err)
	}
	return m
}

func (e example) apply(t testing.TB, like proto.Message) (proto.Message, error) {
	target := parse(t, like, e.stored)
	paths := strings.FieldsFunc(e.paths, func(r rune) bool { return r == ',' })
	return target, applyMask(target, parse(t, like, e.update), &fieldmaskpb.FieldMask{Paths: paths})
}

var examples = map[proto.Message][]example{&v1.Server{}: serverExamples, &v1.Binding{}: bindingExamples}

func TestApply(t *testing.T) {
	for like, list := range examples {
		for _, e := range list {
			if got, err := e.apply(t, like); err != nil || !proto.Equal(got, parse(t, like, e.want)) {
				t.Errorf("%+v gave %v, %v", e, got, err)
			}
		}
	}
}

func TestUnknownPathsAreRefused(t *testing.T) {
	for _, path := range []string{"title", "name.x", "auth.bearer.x", "stdio.args.0", "headers.", ".", "auth."} {
		if _, err := (example{paths: path}).apply(t, &v1.Server{}); !unknownPath.Is(err) {
			t.Errorf("%q gave %v", path, err)
		}
	}
}

// FuzzApply checks that no path panics, and that a message updated from itself stays as it is.
func FuzzApply(f *testing.F) {
	for _, e := range append(serverExamples, bindingExamples...) {
		f.Add(e.paths)
	}
	f.Fuzz(func(t *testing.T, paths string) {
		for like, list := range examples {
			for _, e := range list {
				e.paths = paths
				_, _ = e.apply(t, like)
				e.update = e.stored
				if got, _ := e.apply(t, like); !proto.Equal(got, parse(t, like, e.stored)) {
					t.Errorf("%+v gave %v", e, got)
				}
			}
		}
	})
}
