package accounts

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
)

// missingID is well formed, and names nothing.
const missingID = "01900000-0000-7000-8000-000000000000"

// belongings are one of each thing that a tenant can have, all with the same word in their names.
type belongings struct {
	ids              map[string]string // by kind
	key, readOnlyKey string
	serverURL        string
}

func furnish(t *testing.T, conn *grpc.ClientConn, word string) belongings {
	ctx, mcpServer := harness.Context(t), harness.NewMCPServer()
	harness.AddTool(mcpServer, word, func(context.Context, json.RawMessage) string { return word })
	b := belongings{serverURL: harness.ServeHTTP(t, harness.MCPHandler(mcpServer))}
	accounts, servers := v1.NewAccountServiceClient(conn), v1.NewServerServiceClient(conn)

	key := try(accounts.CreateKey(ctx, &v1.CreateKeyRequest{Name: word})).ok(t)
	b.key, b.readOnlyKey = key.GetSecret(), try(accounts.CreateKey(ctx, &v1.CreateKeyRequest{Name: word, ReadOnly: true})).ok(t).GetSecret()
	me, tenants := try(accounts.GetMe(ctx, &v1.GetMeRequest{})).ok(t), v1.NewTenantServiceClient(conn)
	try(tenants.InviteMember(ctx, &v1.InviteMemberRequest{Email: word + ".guest@example.com", Role: v1.Role_ROLE_VIEWER})).ok(t)
	endpoint := &v1.Endpoint{Name: word, Options: &v1.EndpointOptions{RecordPayloads: true}}
	b.ids = map[string]string{
		"key":        key.GetId(),
		"user":       me.GetId(),
		"tenant":     me.GetTenant().GetId(),
		"invitation": try(tenants.ListInvitations(ctx, &v1.ListInvitationsRequest{})).ok(t).GetInvitations()[0].GetId(),
		"endpoint":   try(v1.NewEndpointServiceClient(conn).CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: endpoint})).ok(t).GetId(),
		"server":     try(servers.CreateServer(ctx, &v1.CreateServerRequest{Server: &v1.Server{Name: word, Url: b.serverURL}})).ok(t).GetId(),
		"dial-in": try(servers.CreateServer(ctx,
			&v1.CreateServerRequest{Server: &v1.Server{Name: word, Kind: v1.ServerKind_SERVER_KIND_DIAL_IN, Enabled: new(false)}})).ok(t).GetId(),
	}
	binding := &v1.Binding{EndpointId: b.ids["endpoint"], ServerId: b.ids["server"], AllTools: true}
	b.ids["binding"] = try(v1.NewBindingServiceClient(conn).CreateBinding(ctx, &v1.CreateBindingRequest{Binding: binding})).ok(t).GetId()
	group := &v1.Group{Name: word, Bindings: map[string]*v1.Binding{b.ids["server"]: {AllTools: true}}}
	b.ids["group"] = try(v1.NewGroupServiceClient(conn).CreateGroup(ctx, &v1.CreateGroupRequest{Group: group})).ok(t).GetId()
	hook := &v1.Webhook{Url: harness.ServeHTTP(t, http.NotFoundHandler())}
	try(v1.NewAlertServiceClient(conn).SetWebhook(ctx, &v1.SetWebhookRequest{Webhook: hook})).ok(t)
	channel := &v1.Channel{Name: word, Url: hook.GetUrl()}
	b.ids["channel"] = try(v1.NewAlertServiceClient(conn).CreateChannel(ctx, &v1.CreateChannelRequest{Channel: channel})).ok(t).GetId()

	awaitHealth(t, conn, b.ids["server"], v1.ServerHealth_SERVER_HEALTH_HEALTHY)
	try(servers.CallTool(ctx, &v1.CallToolRequest{EndpointId: b.ids["endpoint"], Tool: word})).ok(t)
	awaitCalls(t, conn, 1)
	later := &v1.CreateScheduleRequest{EndpointId: b.ids["endpoint"], Tool: word, AfterSeconds: 3600}
	b.ids["schedule"] = try(v1.NewScheduleServiceClient(conn).CreateSchedule(ctx, later)).ok(t).GetId()
	return b
}

// join makes a user a member of owner's tenant, and returns their session there, and a key that they make there.
func join(t *testing.T, owner, user *harness.User, role v1.Role) (session, key string) {
	ctx, accounts := harness.Context(t), v1.NewAccountServiceClient(user.Conn)
	link := try(v1.NewTenantServiceClient(owner.Conn).InviteMember(ctx, &v1.InviteMemberRequest{Email: user.GetEmail(), Role: role})).ok(t)
	tenantID := try(accounts.AcceptInvitation(ctx, &v1.AcceptInvitationRequest{Token: link.GetToken()})).ok(t).GetId()
	return inTenant(user.Token, tenantID), try(accounts.CreateKey(rpc.WithTenant(ctx, tenantID), &v1.CreateKeyRequest{Name: "guest"})).ok(t).GetSecret()
}

// idFields returns the paths of a request's ids, at its top and in the messages that it holds.
func idFields(message protoreflect.MessageDescriptor, prefix string) (paths []string) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		switch name := string(field.Name()); {
		case name == "id" || name == "ids" || strings.HasSuffix(name, "_id") || strings.HasSuffix(name, "_ids"):
			paths = append(paths, prefix+name)
		case prefix == "" && field.Message() != nil && field.Cardinality() != protoreflect.Repeated:
			paths = append(paths, idFields(field.Message(), name+".")...)
		}
	}
	return paths
}

// idFor returns the id that fits a field, judging by its name and else by its method's.
func (b belongings) idFor(m method, path string) string {
	for _, text := range []string{path[strings.LastIndex(path, ".")+1:], strings.ToLower(string(m.Name()))} {
		for _, kind := range []string{"endpoint", "server", "binding", "group", "channel", "schedule", "key", "invitation", "user", "tenant"} {
			if strings.Contains(text, kind) {
				return cmp.Or(b.ids[kind], missingID)
			}
		}
	}
	return missingID
}

// request returns a request that is as valid as can be guessed, with b's ids except as given.
func (b belongings) request(m method, given map[string]string) proto.Message {
	request := dynamicpb.NewMessage(m.Input())
	for _, path := range idFields(m.Input(), "") {
		set(request, path, b.idFor(m, path))
	}
	for path, value := range map[string]string{
		"name": "probe", "endpoint.name": "probe", "channel.name": "probe", "server.name": "probe", "server.url": b.serverURL, "tool": "echo", "at": "07:00",
		"group.name": rand.Text(), // no two groups may share one
	} {
		set(request, path, value)
	}
	if role := m.Input().Fields().ByName("role"); role != nil {
		request.Set(role, protoreflect.ValueOfEnum(v1.Role_ROLE_VIEWER.Number()))
	}
	if action := m.Input().Fields().ByName("action"); action != nil && action.Enum() != nil {
		request.Set(action, protoreflect.ValueOfEnum(v1.EndpointAction_ENDPOINT_ACTION_DISABLE.Number()))
	}
	for path, value := range given {
		set(request, path, value)
	}
	return request
}

// set does nothing if the message has no such field. An empty value clears it.
func set(message protoreflect.Message, path, value string) {
	name, rest, nested := strings.Cut(path, ".")
	field := message.Descriptor().Fields().ByName(protoreflect.Name(name))
	switch {
	case field == nil, nested && field.Message() == nil:
	case nested:
		set(message.Mutable(field).Message(), rest, value)
	case field.IsList():
		message.Clear(field)
		if value != "" {
			message.Mutable(field).List().Append(protoreflect.ValueOfString(value))
		}
	default:
		message.Set(field, protoreflect.ValueOfString(value))
	}
}
