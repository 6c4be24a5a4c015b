package registry_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

// openStream opens a stream, and returns a function that waits for its end.
func openStream(t *testing.T, p *person) (ended func() result[*v1.WatchStateResponse]) {
	t.Helper()
	stream := try(v1.NewStateServiceClient(p.conn).WatchState(patient(t), &v1.WatchStateRequest{})).ok(t)
	try(stream.Recv()).ok(t)
	return func() result[*v1.WatchStateResponse] {
		for {
			if next := try(stream.Recv()); next.err != nil {
				return next
			}
		}
	}
}

func TestRevokingAKeyEndsItsStreamsOnEveryReplica(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := holding(t, r, registrytest.OperatorToken) // who has no account yet
	key := try(operator.CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "dashboard", ReadOnly: true})).ok(t)
	holder := holding(t, r.Replica(t), key.GetSecret())
	ended := openStream(t, holder)
	try(holder.CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "a full one"})).fails(t, "read_only_key")

	listed := try(holder.ListKeys(t.Context(), &v1.ListKeysRequest{})).ok(t).GetKeys()[0]
	if listed.GetSecret() != "" || !strings.HasPrefix(key.GetSecret(), listed.GetHint()) || listed.GetLastUseTime() == nil {
		t.Errorf("listed key = %v, want a hint, a last use and no secret", listed)
	}

	try(operator.RevokeKey(t.Context(), &v1.RevokeKeyRequest{Id: key.GetId()})).ok(t)
	ended().fails(t, "unauthenticated")
	holder.me(t).fails(t, "unauthenticated")
}

func TestDisablingAUserStopsEverythingOfTheirs(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	owner, user := addOwner(t, r), addUser(t, r, "user@example.com", false)
	holder := holding(t, r, try(user.CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "script"})).ok(t).GetSecret())
	endpoint := try(v1.NewEndpointServiceClient(user.conn).CreateEndpoint(t.Context(),
		&v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "kitchen", Url: agentURL(1, "a")}})).ok(t)
	gateway, ended := watchRoutes(t, r), openStream(t, holder)
	gateway.until(func() bool { return gateway.routes[endpoint.GetId()] != nil })

	owner.update(t, &v1.User{Id: user.user.GetId(), Disabled: true}, "disabled").ok(t)
	gateway.until(func() bool { return gateway.routes[endpoint.GetId()] == nil })
	ended().fails(t, "unauthenticated")
	signInAs(t.Context(), user, "user@example.com", goodPassword).fails(t, "user_disabled")

	owner.update(t, &v1.User{Id: user.user.GetId()}, "disabled").ok(t)
	holder.me(t).ok(t)
	user.me(t).fails(t, "unauthenticated")

	try(owner.DeleteUser(t.Context(), &v1.DeleteUserRequest{Id: user.user.GetId()})).ok(t)
	holder.me(t).fails(t, "unauthenticated")
	same(t, "endpoints left", countRows(t, r, "endpoints"), 0)
}

func TestAnAdminAlwaysRemains(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := holding(t, r, registrytest.OperatorToken)
	admins := []*person{addUser(t, r, "a@example.com", true), addUser(t, r, "b@example.com", true)}
	var demotions sync.WaitGroup
	for _, admin := range admins {
		demotions.Go(func() { operator.update(t, &v1.User{Id: admin.user.GetId()}, "admin") })
	}
	demotions.Wait()
	same(t, "admins left", countRows(t, r, "users WHERE admin"), 1)

	owner := addOwner(t, r)
	operator.update(t, &v1.User{Id: owner.user.GetId()}, "admin").fails(t, "operator_account")
	operator.update(t, &v1.User{Id: owner.user.GetId(), Disabled: true}, "disabled").fails(t, "operator_account")
	try(operator.DeleteUser(t.Context(), &v1.DeleteUserRequest{Id: owner.user.GetId()})).fails(t, "operator_account")
}

func TestADemotedAdminKeepsNoPower(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	owner, admin := addOwner(t, r), addUser(t, r, "admin@example.com", true)
	wayBack := admin.invite(t, "again@example.com", true)
	addCommand := func() result[*v1.Server] {
		server := &v1.Server{Name: "shell", Stdio: &v1.StdioSource{Command: "true"}}
		return try(v1.NewServerServiceClient(admin.conn).CreateServer(t.Context(), &v1.CreateServerRequest{Server: server}))
	}
	server := addCommand().ok(t)

	owner.update(t, &v1.User{Id: admin.user.GetId()}, "admin").ok(t)
	try(admin.ListUsers(t.Context(), &v1.ListUsersRequest{})).fails(t, "admins_only")
	redeem(t, r, wayBack, "", goodPassword).fails(t, "link_invalid")
	same(t, "trust in the server made earlier", specOf(t, r, server.GetId()).ok(t).GetTrusted(), false)
	if addCommand().err == nil {
		t.Error("a former admin added a stdio server")
	}
}

func TestUsersChangeOnlyTheirNameAndLanguage(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	owner, user := addOwner(t, r), addUser(t, r, "user@example.com", false)
	want := owner.update(t, &v1.User{Id: user.user.GetId(), Quota: &v1.Quota{MaxServers: 1}}, "quota.max_servers").ok(t)
	owner.update(t, &v1.User{Id: user.user.GetId(), Quota: &v1.Quota{MaxServers: -1}}).fails(t, "negative_quota")

	greedy := &v1.User{Id: owner.user.GetId(), Name: "织女", Language: "zh-CN", Admin: true, Email: "other@example.com"}
	want.Name, want.Language, want.Version = "织女", "zh-CN", want.GetVersion()+1
	same(t, "user", try(user.UpdateMe(t.Context(), &v1.UpdateMeRequest{User: greedy, UpdateMask: paths("*")})).ok(t), want)
	same(t, "search", try(owner.ListUsers(t.Context(), &v1.ListUsersRequest{Search: "织"})).ok(t).GetUsers(), []*v1.User{want})
}

func TestAuditLogNamesChangesAndNoValues(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator, user := holding(t, r, registrytest.OperatorToken), addUser(t, r, "user@example.com", false)
	servers := v1.NewServerServiceClient(user.conn)
	server := try(servers.CreateServer(t.Context(), &v1.CreateServerRequest{Server: remote("notes")})).ok(t)
	update := &v1.UpdateServerRequest{Server: &v1.Server{Id: server.GetId(), Auth: bearer("planted")}, UpdateMask: paths("auth.bearer.token", "forwardIdentity")}
	update.Clear = []string{"stdio.cwd"}
	try(servers.UpdateServer(t.Context(), update)).ok(t)
	try(servers.GetServer(t.Context(), &v1.GetServerRequest{Id: server.GetId()})).ok(t)
	try(servers.DeleteServer(t.Context(), &v1.DeleteServerRequest{Id: server.GetId()})).ok(t)
	try(servers.DeleteServer(t.Context(), &v1.DeleteServerRequest{Id: server.GetId()})).fails(t, "not_found")
	try(r.Operator(t).ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: &v1.Config{}})).ok(t)

	var got []string
	for req := (&v1.ListAuditEventsRequest{PageSize: 2}); ; {
		resp := try(operator.ListAuditEvents(t.Context(), req)).ok(t)
		for _, e := range resp.GetEvents() {
			got = append(got, fmt.Sprint(e.GetActor(), " ", e.GetAction(), " ", e.GetTargetName(), " ", e.GetFields()))
		}
		if req.PageToken = resp.GetNextPageToken(); req.GetPageToken() == "" {
			break
		}
	}
	same(t, "events", got, []string{
		"user@example.com DeleteServer notes []",
		"user@example.com UpdateServer notes [auth stdio forward_identity]",
		"user@example.com CreateServer notes [name url]",
		"user@example.com RedeemLink user@example.com [token password]",
		"operator InviteUser user@example.com [email]",
	})
}
