package accounts

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"queqiao/e2e/harness"
	_ "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// secretWord is in the name of all that the first tenant has.
const secretWord = "zhinu"

var roleTokens = map[v1.Access]string{
	v1.Access_ACCESS_GATEWAY:    "the-gateway-credential-of-this-test",
	v1.Access_ACCESS_TOOLRUNNER: "the-toolrunner-credential-of-this-test",
	v1.Access_ACCESS_API:        "the-api-credential-of-this-test-0000",
}

// The rules that admit each kind of caller.
var (
	readOnlyRules = []v1.Access{v1.Access_ACCESS_ACCOUNT_READ, v1.Access_ACCESS_READ}
	accountRules  = []v1.Access{v1.Access_ACCESS_ACCOUNT_READ, v1.Access_ACCESS_ACCOUNT_WRITE}
	viewerRules   = slices.Concat(accountRules, []v1.Access{v1.Access_ACCESS_READ, v1.Access_ACCESS_MEMBER})
	editorRules   = slices.Concat(viewerRules, []v1.Access{v1.Access_ACCESS_WRITE, v1.Access_ACCESS_ENROL})
	ownerRules    = slices.Concat(editorRules, []v1.Access{v1.Access_ACCESS_OWNER})
	adminRules    = []v1.Access{v1.Access_ACCESS_ADMIN_READ, v1.Access_ACCESS_ADMIN_WRITE}
)

func ruleOf(m method) v1.Access { return proto.GetExtension(m.Options(), v1.E_Access).(v1.Access) }

// servedMethods asks the registry which services it has, so that none can be left out.
func servedMethods(t *testing.T, app *harness.Instance) (methods []method) {
	stream := try(grpc_reflection_v1.NewServerReflectionClient(app.Operator).ServerReflectionInfo(harness.Context(t))).ok(t)
	if err := stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}); err != nil {
		t.Fatal(err)
	}
	for _, served := range try(stream.Recv()).ok(t).GetListServicesResponse().GetService() {
		if strings.HasPrefix(served.GetName(), "grpc.") {
			continue
		}
		service := try(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(served.GetName()))).ok(t).(protoreflect.ServiceDescriptor)
		for i := range service.Methods().Len() {
			methods = append(methods, service.Methods().Get(i))
		}
	}
	return methods
}

// A walk calls every RPC over one transport.
type walk struct {
	call    transport
	methods []method
}

func (w walk) under(rules ...v1.Access) []method {
	return slices.DeleteFunc(slices.Clone(w.methods), func(m method) bool { return !slices.Contains(rules, ruleOf(m)) })
}

// refused checks that token gets code from every method but the public ones and those under allowed.
func (w walk) refused(t *testing.T, who, token string, owner belongings, code codes.Code, allowed ...v1.Access) {
	for _, m := range w.methods {
		if ruleOf(m) == v1.Access_ACCESS_PUBLIC || slices.Contains(allowed, ruleOf(m)) {
			continue
		}
		if got, routed := w.call(t, token, m, owner.request(m, nil)); routed && got.code != code {
			t.Errorf("%s as %s = %v, want %v", m.Name(), who, got, code)
		}
	}
}

// admitted checks that no method under allowed refuses token. Its ids name nothing, so that nothing is deleted.
func (w walk) admitted(t *testing.T, who, token string, allowed []v1.Access) {
	for _, m := range w.under(allowed...) {
		if slices.Contains([]protoreflect.Name{"SignOut", "LeaveTenant", "AcceptInvitation"}, m.Name()) { // two end the walk; one needs a session
			continue
		}
		if got, _ := w.call(t, token, m, belongings{}.request(m, nil)); got.code == codes.PermissionDenied || got.code == codes.Unauthenticated {
			t.Errorf("%s as %s = %v", m.Name(), who, got)
		}
	}
}

// readAll returns, by method, all that a tenant's read-only key reads with the tenant's own ids.
func (w walk) readAll(t *testing.T, owner belongings) map[string]string {
	read := map[string]string{}
	for _, m := range w.under(readOnlyRules...) {
		got, _ := w.call(t, owner.readOnlyKey, m, owner.request(m, nil))
		if got.code == codes.PermissionDenied || got.code == codes.Unauthenticated {
			t.Errorf("%s with a read-only key = %v", m.Name(), got)
		}
		read[string(m.Name())] = got.text
	}
	return read
}

// trespass puts each of the victim's ids in each id field. The other fields hold the caller's own
// ids, and then nothing. Each answer must be the one for an id that names nothing.
func (w walk) trespass(t *testing.T, caller, victim belongings) {
	for _, m := range w.under(ownerRules...) {
		paths := idFields(m.Input(), "")
		others := []map[string]string{{}}
		if len(paths) > 1 {
			others = append(others, map[string]string{})
			for _, path := range paths {
				others[1][path] = ""
			}
		}
		for _, path := range paths {
			for _, other := range others {
				ask := func(id string) answer {
					given := maps.Clone(other)
					given[path] = id
					got, _ := w.call(t, caller.key, m, caller.request(m, given))
					got.text = strings.ReplaceAll(got.text, id, missingID)
					return got
				}
				if m.Name() == "CreateGroup" { // a group's name is free only the first time
					ask(missingID)
				}
				want := ask(missingID)
				for kind, id := range victim.ids {
					got := ask(id)
					if got.code != want.code || got.code != codes.OK && got != want || strings.Contains(got.text, secretWord) {
						t.Errorf("%s with another tenant's %s in %s = %v; with a missing id = %v", m.Name(), kind, path, got, want)
					}
				}
			}
		}
	}
}

func TestEveryRPCObeysItsAccessRule(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, harness.Options{Args: []string{
		"--allow-range", "127.0.0.0/8", "--default-max-servers", "0", "--default-max-endpoints", "0",
		"--gateway-credential", roleTokens[v1.Access_ACCESS_GATEWAY], "--toolrunner-credential", roleTokens[v1.Access_ACCESS_TOOLRUNNER],
		"--api-credential", roleTokens[v1.Access_ACCESS_API],
	}})
	victimUser, plainUser, adminUser := app.AddUser(t, secretWord+"@example.com"), app.AddUser(t, "user@example.com"), app.AddOwner(t, "admin@example.com")
	victim, user, admin := furnish(t, victimUser.Conn, secretWord), furnish(t, plainUser.Conn, "user"), furnish(t, adminUser.Conn, "admin")
	join(t, victimUser, plainUser, v1.Role_ROLE_OWNER) // which must give nothing to the key of their own tenant

	// Each of these is also the owner of a tenant of their own, which must give them nothing in the team's.
	team := app.AddUser(t, "team@example.com")
	type member struct {
		who, session, key string
		rules             []v1.Access
	}
	var members []member
	for role, rules := range map[v1.Role][]v1.Access{v1.Role_ROLE_VIEWER: viewerRules, v1.Role_ROLE_EDITOR: editorRules, v1.Role_ROLE_OWNER: ownerRules} {
		session, key := join(t, team, app.AddUser(t, role.String()+"@example.com"), role)
		members = append(members, member{role.String(), session, key, rules})
	}
	_, viewingAdmin := join(t, team, adminUser, v1.Role_ROLE_VIEWER)
	enrolKey := try(v1.NewAccountServiceClient(adminUser.Conn).CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "factory", EnrolGroupId: admin.ids["group"]})).ok(t).GetSecret()
	methods := servedMethods(t, app)
	checkDeclarations(t, methods)

	for name, call := range map[string]transport{"gRPC": overGRPC(harness.Dial(t, app.GRPCAddress, "")), "REST": overREST(t, app.URL)} {
		t.Run(name, func(t *testing.T) {
			w := walk{call, methods}
			w.readAll(t, victim) // marks the key as used
			before := w.readAll(t, victim)
			for _, m := range []string{"GetEndpoint", "GetServer", "GetBinding", "GetGroup", "ListGroupRevisions", "CompareGroupRevisions", "GetChannel", "GetSchedule", "ListSchedules", "ListTools", "ListCalls", "GetCallStats", "PreviewEndpoint"} {
				if !strings.Contains(before[m], secretWord) {
					t.Fatalf("the owner's %s = %s, so these requests could not show a leak", m, before[m])
				}
			}

			w.refused(t, "anonymous", "", victim, codes.Unauthenticated)
			w.refused(t, "an unknown key", victim.key+"x", victim, codes.Unauthenticated)
			const denied = codes.PermissionDenied
			w.refused(t, "a read-only key", victim.readOnlyKey, victim, denied, readOnlyRules...)
			w.refused(t, "an admin's read-only key", admin.readOnlyKey, victim, denied, append([]v1.Access{v1.Access_ACCESS_ADMIN_READ}, readOnlyRules...)...)
			w.refused(t, "an admin's enrolment key", enrolKey, admin, denied, v1.Access_ACCESS_ENROL)
			w.admitted(t, "an enrolment key", enrolKey, []v1.Access{v1.Access_ACCESS_ENROL})
			w.refused(t, "a user", user.key, victim, denied, ownerRules...)
			w.refused(t, "an admin", admin.key, victim, denied, slices.Concat(ownerRules, adminRules)...)
			w.refused(t, "an admin who is a viewer", viewingAdmin, victim, denied, slices.Concat(viewerRules, adminRules)...)
			w.refused(t, "a member's key of another tenant", inTenant(user.key, victim.ids["tenant"]), victim, denied)
			w.refused(t, "the session of a stranger", inTenant(team.Token, victim.ids["tenant"]), victim, denied, accountRules...)
			w.refused(t, "an admin's session", inTenant(adminUser.Token, victim.ids["tenant"]), victim, denied, slices.Concat(accountRules, adminRules)...)
			for _, m := range members {
				for kind, token := range map[string]string{"session": m.session, "key": m.key} {
					w.refused(t, m.who+" with a "+kind, token, victim, denied, m.rules...)
					w.admitted(t, m.who+" with a "+kind, token, m.rules)
				}
			}
			for role, token := range roleTokens {
				w.refused(t, role.String(), token, victim, codes.PermissionDenied, role)
			}
			for _, caller := range []belongings{user, admin} {
				w.trespass(t, caller, victim)
				for m, text := range w.readAll(t, caller) {
					if strings.Contains(text, secretWord) {
						t.Errorf("%s shows another tenant's data: %s", m, text)
					}
				}
			}

			after := w.readAll(t, victim)
			for _, moving := range []string{"GetCallStats", "ListKeys"} { // these change with the clock
				delete(before, moving)
				delete(after, moving)
			}
			if diff := cmp.Diff(before, after); diff != "" {
				t.Errorf("the first tenant's data changed (-before +after):\n%s", diff)
			}
			try(v1.NewAccountServiceClient(harness.Dial(t, app.GRPCAddress, victim.key)).GetMe(t.Context(), &v1.GetMeRequest{})).ok(t)
		})
	}
}

// checkDeclarations makes a rule that is missing, or plainly too lax, fail.
func checkDeclarations(t *testing.T, methods []method) {
	var public []string
	for _, m := range methods {
		name := string(m.Name())
		reads := slices.ContainsFunc([]string{"Get", "List", "Watch", "Preview", "Compare"}, func(verb string) bool { return strings.HasPrefix(name, verb) })
		switch ruleOf(m) {
		case v1.Access_ACCESS_UNSPECIFIED:
			t.Errorf("%s declares no access rule", m.FullName())
		case v1.Access_ACCESS_PUBLIC:
			public = append(public, name)
		case v1.Access_ACCESS_ENROL:
			if name != "EnrolEndpoint" {
				t.Errorf("%s is open to enrolment keys", m.FullName())
			}
		case v1.Access_ACCESS_ACCOUNT_READ, v1.Access_ACCESS_READ, v1.Access_ACCESS_ADMIN_READ:
			if !reads {
				t.Errorf("%s is open to read-only keys, but its name says that it does more than read", m.FullName())
			}
		}
	}
	if diff := cmp.Diff([]string{"GetSignInOptions", "GetLink", "RedeemLink", "SignUp", "SignIn", "StartOidc", "FinishOidc"}, public); diff != "" {
		t.Errorf("public methods (-want +got):\n%s", diff)
	}
}
