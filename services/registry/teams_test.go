package registry_test

import (
	"fmt"
	"sync"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/registry/registrytest"
)

const viewerRole, editorRole, ownerRole = v1.Role_ROLE_VIEWER, v1.Role_ROLE_EDITOR, v1.Role_ROLE_OWNER

func (p *person) inviteMember(t testing.TB, email string, role v1.Role) *v1.Link {
	t.Helper()
	return try(p.InviteMember(t.Context(), &v1.InviteMemberRequest{Email: email, Role: role})).ok(t)
}

// addColleague returns a new user whom p has invited to p's tenant.
func (p *person) addColleague(t testing.TB, r *registrytest.Registry, email string, role v1.Role) *person {
	t.Helper()
	return inSession(t, r, redeem(t, r, p.inviteMember(t, email, role), "", goodPassword).ok(t))
}

func (p *person) accept(t testing.TB, link *v1.Link) result[*v1.Tenant] {
	return try(p.AcceptInvitation(t.Context(), &v1.AcceptInvitationRequest{Token: link.GetToken()}))
}

func (p *person) setRole(t testing.TB, member *person, role v1.Role) result[*v1.Member] {
	return try(p.UpdateMember(t.Context(), &v1.UpdateMemberRequest{UserId: member.user.GetId(), Role: role}))
}

func (p *person) leave(t testing.TB) result[any] {
	_, err := p.LeaveTenant(t.Context(), &v1.LeaveTenantRequest{})
	return result[any]{err: err}
}

func (p *person) newKey(t testing.TB, request *v1.CreateKeyRequest) *v1.Key {
	t.Helper()
	return try(p.CreateKey(t.Context(), request)).ok(t)
}

func (p *person) addEndpoint(t testing.TB, name string) result[*v1.Endpoint] {
	return try(v1.NewEndpointServiceClient(p.conn).CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: name}}))
}

// tenantLog returns the events of p's tenant that a search finds, newest first.
func (p *person) tenantLog(t testing.TB, search string) (lines []string) {
	t.Helper()
	for _, e := range try(p.ListTenantAuditEvents(t.Context(), &v1.ListAuditEventsRequest{Search: search})).ok(t).GetEvents() {
		lines = append(lines, fmt.Sprintf("%s [%s] %s (%s)", e.GetActor(), e.GetKeyName(), e.GetSummary(), e.GetTargetName()))
	}
	return lines
}

func TestAColleagueSharesTheTenantUnderTheirOwnName(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, stranger := addUser(t, r, "ann@example.com", false), addUser(t, r, "stranger@example.com", false)
	bob := ann.addColleague(t, r, "bob@example.com", editorRole)
	same(t, "tenants, with the operator's", countRows(t, r, "tenant_views"), 3)
	same(t, "an email that only an owner typed is unverified", bob.user.GetEmailUnverified(), true)

	key := bob.newKey(t, &v1.CreateKeyRequest{Name: "laptop"})
	script, annsKey := holding(t, r, key.GetSecret()), ann.newKey(t, &v1.CreateKeyRequest{Name: "phone"})
	script.addEndpoint(t, "kitchen").ok(t)
	same(t, "an editor's keys", names(try(bob.ListKeys(t.Context(), &v1.ListKeysRequest{})).ok(t).GetKeys()), "laptop")
	same(t, "an owner's keys", len(try(ann.ListKeys(t.Context(), &v1.ListKeysRequest{})).ok(t).GetKeys()), 2)
	try(bob.RevokeKey(t.Context(), &v1.RevokeKeyRequest{Id: annsKey.GetId()})).fails(t, "not_found")

	ann.setRole(t, bob, viewerRole).ok(t)
	script.addEndpoint(t, "study").fails(t, "editors_only")
	try(ann.UpdateMember(t.Context(), &v1.UpdateMemberRequest{UserId: bob.user.GetId(), Role: ownerRole, Version: 1})).fails(t, "stale_version")
	same(t, "the tenant's log", bob.tenantLog(t, ""), []string{
		"ann@example.com [] Changed a member: role editor → viewer (bob@example.com)",
		"bob@example.com [laptop] Added an endpoint (kitchen)",
		"ann@example.com [] Created an API key (phone)",
		"bob@example.com [] Created an API key (laptop)",
		"bob@example.com [] Used a one-time link: role none → editor (bob@example.com)",
		"ann@example.com [] Invited a member: role none → editor (bob@example.com)",
	})
	same(t, "another tenant's log", stranger.tenantLog(t, ""), nil)
}

func TestASessionSwitchesTenantAndAKeyDoesNot(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, bob := addUser(t, r, "ann@example.com", false), addUser(t, r, "bob@example.com", false)
	link, key := ann.inviteMember(t, "bob@example.com", viewerRole), holding(t, r, bob.newKey(t, &v1.CreateKeyRequest{Name: "own"}).GetSecret())
	redeem(t, r, link, "", "another password").fails(t, "email_taken")
	ann.accept(t, link).fails(t, "invitation_for_other")
	key.accept(t, link).fails(t, "session_needed")
	inAnns := rpc.WithTenant(t.Context(), bob.accept(t, link).ok(t).GetId())
	bob.accept(t, link).fails(t, "link_invalid")

	same(t, "role there", try(bob.GetMe(inAnns, &v1.GetMeRequest{})).ok(t).GetTenant().GetRole(), viewerRole)
	same(t, "role by default", bob.me(t).ok(t).GetTenant().GetRole(), ownerRole)
	same(t, "a session's tenants", len(try(bob.ListTenants(t.Context(), &v1.ListTenantsRequest{})).ok(t).GetTenants()), 2)
	same(t, "a key's tenants", names(try(key.ListTenants(t.Context(), &v1.ListTenantsRequest{})).ok(t).GetTenants()), "bob@example.com")
	try(key.ListMembers(inAnns, &v1.ListMembersRequest{})).fails(t, "key_of_other_tenant")
	for _, mistake := range []string{"", "ann@example.com"} {
		try(bob.ListMembers(rpc.WithTenant(t.Context(), mistake), &v1.ListMembersRequest{})).fails(t, "not_a_member")
	}

	// The stream is in a tenant other than the session's default.
	stream := try(v1.NewStateServiceClient(bob.conn).WatchState(rpc.WithTenant(patient(t), ann.user.GetOwnTenantId()), &v1.WatchStateRequest{})).ok(t)
	try(stream.Recv()).ok(t)
	try(bob.SignOut(t.Context(), &v1.SignOutRequest{})).ok(t)
	try(stream.Recv()).fails(t, "unauthenticated")
}

func TestRemovingAMemberEndsAllTheirAccess(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := addUser(t, r, "ann@example.com", false)
	bob, endpoint := ann.addColleague(t, r, "bob@example.com", ownerRole), ann.addEndpoint(t, "kitchen").ok(t).GetId()
	wayBack, script := bob.inviteMember(t, "again@example.com", ownerRole), holding(t, r.Replica(t), bob.newKey(t, &v1.CreateKeyRequest{Name: "script"}).GetSecret())
	sessionEnded, keyEnded := openStream(t, bob), openStream(t, script)

	try(ann.RemoveMember(t.Context(), &v1.RemoveMemberRequest{UserId: bob.user.GetId()})).ok(t)
	sessionEnded().fails(t, "not_a_member")
	keyEnded().fails(t, "unauthenticated")
	redeem(t, r, wayBack, "", goodPassword).fails(t, "link_invalid")
	same(t, "where the session acts", bob.me(t).ok(t).GetTenant(), nil)
	same(t, "where a new session acts", signInAs(t.Context(), bob, "bob@example.com", goodPassword).ok(t).GetUser().GetTenant(), nil)

	bob.accept(t, ann.inviteMember(t, "bob@example.com", editorRole)).ok(t)
	script.me(t).fails(t, "unauthenticated")
	watch := func() clusterv1.OutletService_WatchOutletClient {
		return try(clusterv1.NewOutletServiceClient(bob.conn).WatchOutlet(patient(t), &clusterv1.WatchOutletRequest{EndpointId: endpoint})).ok(t)
	}
	outlet := watch()
	same(t, "an editor may call", try(outlet.Recv()).ok(t).GetMayCall(), true)
	ann.setRole(t, bob, viewerRole).ok(t)
	try(outlet.Recv()).fails(t, "role_changed")
	same(t, "a viewer may call", try(watch().Recv()).ok(t).GetMayCall(), false)
}

func TestATenantAlwaysHasAnOwner(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, ann := addOwner(t, r), addUser(t, r, "ann@example.com", false)
	bob := ann.addColleague(t, r, "bob@example.com", editorRole)
	ann.leave(t).fails(t, "last_owner")
	ann.setRole(t, ann, editorRole).fails(t, "last_owner")
	try(admin.DeleteUser(t.Context(), &v1.DeleteUserRequest{Id: ann.user.GetId()})).fails(t, "last_owner_of_team")

	ann.setRole(t, bob, ownerRole).ok(t)
	var leaving sync.WaitGroup
	leaving.Go(func() { ann.leave(t) })
	leaving.Go(func() { bob.leave(t) })
	leaving.Wait()
	same(t, "members left", try(admin.GetAnyTenant(t.Context(), &v1.GetAnyTenantRequest{Id: ann.user.GetOwnTenantId()})).ok(t).GetMemberCount(), 1)

	partner := admin.addColleague(t, r, "partner@example.com", ownerRole)
	partner.setRole(t, admin, viewerRole).fails(t, "operator_account")
	admin.leave(t).fails(t, "operator_account")
}

func TestATenantOutlivesTheUserItWasMadeFor(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, ann := addOwner(t, r), addUser(t, r, "ann@example.com", false)
	bob := ann.addColleague(t, r, "bob@example.com", editorRole)
	request := &v1.CreateServerRequest{Server: &v1.Server{Name: "notes", Url: "https://notes.test", ForwardIdentity: true}}
	server := try(v1.NewServerServiceClient(bob.conn).CreateServer(t.Context(), request)).ok(t).GetId()
	disableAnn := func(disabled bool) {
		admin.update(t, &v1.User{Id: ann.user.GetId(), Disabled: disabled}, "disabled").ok(t)
	}

	disableAnn(true)
	bob.addEndpoint(t, "kitchen").fails(t, "not_a_member")
	disableAnn(false)
	ann = inSession(t, r, signInAs(t.Context(), ann, "ann@example.com", goodPassword).ok(t))
	ann.setRole(t, bob, ownerRole).ok(t)
	disableAnn(true)
	bob.addEndpoint(t, "kitchen").ok(t)

	try(admin.DeleteUser(t.Context(), &v1.DeleteUserRequest{Id: ann.user.GetId()})).ok(t)
	spec := specOf(t, r, server).ok(t)
	same(t, "who servers are told calls", []string{spec.GetUserId(), spec.GetUserEmail()}, []string{ann.user.GetId(), ""})
	same(t, "the tenant's log", bob.tenantLog(t, "deleted"), []string{"owner@example.com [] Deleted a user (ann@example.com)"})

	admin.update(t, &v1.User{Id: bob.user.GetId(), Quota: &v1.Quota{MaxEndpoints: 1}}).fails(t, "no_own_tenant")
	tenant := &v1.Tenant{Id: bob.user.GetTenant().GetId(), Quota: &v1.Quota{MaxEndpoints: 1}}
	try(admin.UpdateAnyTenant(t.Context(), &v1.UpdateAnyTenantRequest{Tenant: tenant})).ok(t)
	bob.addEndpoint(t, "study").fails(t, "endpoint_quota")

	own := bob.accept(t, admin.invite(t, "bob@example.com", false)).ok(t)
	same(t, "what an admin's invitation gives", own.GetId(), bob.me(t).ok(t).GetOwnTenantId())
}

func TestInvitationsAreListedAndCancelled(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, ann, ctx := addOwner(t, r), addUser(t, r, "ann@example.com", false), t.Context()
	replaced := ann.inviteMember(t, "bob@example.com", ownerRole)
	toTeam, toOwn := ann.inviteMember(t, "Bob@example.com", viewerRole), admin.invite(t, "bob@example.com", true)
	try(ann.InviteMember(ctx, &v1.InviteMemberRequest{Email: "cy@example.com"})).fails(t, "field_missing")
	try(ann.InviteMember(ctx, &v1.InviteMemberRequest{Email: "ann@example.com", Role: viewerRole})).fails(t, "already_member")

	teams := try(ann.ListInvitations(ctx, &v1.ListInvitationsRequest{})).ok(t).GetInvitations()
	admins := try(admin.ListUserInvitations(ctx, &v1.ListInvitationsRequest{})).ok(t).GetInvitations()
	if len(teams) != 1 || len(admins) != 1 {
		t.Fatalf("invitations = %v and %v, want one of each", teams, admins)
	}
	same(t, "the tenant's", fmt.Sprint(teams[0].GetEmail(), " ", teams[0].GetRole(), " ", teams[0].GetSender()), "bob@example.com ROLE_VIEWER ann@example.com")
	try(ann.CancelInvitation(ctx, &v1.CancelInvitationRequest{Id: admins[0].GetId()})).fails(t, "not_found")
	try(ann.CancelInvitation(ctx, &v1.CancelInvitationRequest{Id: teams[0].GetId()})).ok(t)
	try(admin.CancelUserInvitation(ctx, &v1.CancelInvitationRequest{Id: admins[0].GetId()})).ok(t)
	for _, link := range []*v1.Link{replaced, toTeam, toOwn} {
		redeem(t, r, link, "", goodPassword).fails(t, "link_invalid")
	}
}

func TestAnAdminRecoversAnyoneButTheFirstAdmin(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, _ := addUser(t, r, "admin@example.com", true), addUser(t, r, "ann@example.com", false)
	linkFor := func(email string) result[*v1.Link] {
		return try(admin.RecoverUser(t.Context(), &v1.RecoverUserRequest{Email: email}))
	}
	linkFor("").fails(t, "operator_recovers")
	first := addOwner(t, r)
	linkFor("owner@example.com").fails(t, "operator_recovers")
	redeem(t, r, linkFor("ann@example.com").ok(t), "", "a new password").ok(t)

	kept := linkFor("ann@example.com").ok(t)
	first.update(t, &v1.User{Id: admin.user.GetId()}, "admin").ok(t)
	redeem(t, r, kept, "", "a former admin's choice").fails(t, "link_invalid")
}

func TestRecoveryShutsOutWhoeverMadeAnAccountUnderAnothersEmail(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := addUser(t, r, "ann@example.com", false)
	impostor := ann.addColleague(t, r, "bob@example.com", ownerRole)
	keyOf := func(p *person) *person {
		return holding(t, r, p.newKey(t, &v1.CreateKeyRequest{Name: "key"}).GetSecret())
	}
	annsKey, planted, pending := keyOf(ann), keyOf(impostor), impostor.inviteMember(t, "eve@example.com", ownerRole)

	for _, email := range []string{"ann@example.com", "bob@example.com"} {
		redeem(t, r, recoveryLink(t, r, email), "", "another password").ok(t)
	}
	planted.me(t).fails(t, "unauthenticated")
	redeem(t, r, pending, "", goodPassword).fails(t, "link_invalid")
	annsKey.me(t).ok(t)
}

func TestAnOldCopyOfAUserCannotBeSaved(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, opened := addOwner(t, r), addUser(t, r, "ann@example.com", false).user
	disabled := admin.update(t, &v1.User{Id: opened.GetId(), Disabled: true, Version: opened.GetVersion()}, "disabled").ok(t)
	admin.update(t, opened, "*").fails(t, "stale_version")

	tenant := &v1.Tenant{Id: opened.GetOwnTenantId(), Quota: &v1.Quota{MaxServers: 1}}
	try(admin.UpdateAnyTenant(t.Context(), &v1.UpdateAnyTenantRequest{Tenant: tenant})).ok(t)
	admin.update(t, disabled, "quota").fails(t, "stale_version")
}

func TestAuditLogSaysWhatChangedInWordsThatSearchFinds(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, ann := addOwner(t, r), r.AddTenant(t, "ann@example.com")
	annsID := try(v1.NewAccountServiceClient(ann.Conn).GetMe(t.Context(), &v1.GetMeRequest{})).ok(t).GetId()
	server := addServer(t, ann, remote("notes")).GetId()
	try(ann.OfferServer(t.Context(), &v1.OfferServerRequest{ServerId: server, Offered: true, Sharing: shared})).ok(t)
	try(ann.OfferServer(t.Context(), &v1.OfferServerRequest{ServerId: server})).ok(t)
	admin.update(t, &v1.User{Id: annsID, Quota: &v1.Quota{MaxServers: 5}}).ok(t)
	admin.update(t, &v1.User{Id: annsID, Admin: true}).ok(t)
	admin.update(t, &v1.User{Id: annsID, Disabled: true}).ok(t)

	for search, want := range map[string]*v1.Change{
		"Stopped sharing": {Field: "offered", From: "true", To: "false"},
		"server quota":    {Field: "quota.max_servers", From: "0", To: "5"},
		"user: made an":   {Field: "admin", From: "false", To: "true"},
		"停用":              {Field: "disabled", From: "false", To: "true"},
	} {
		var got []*v1.Change
		for _, event := range try(admin.ListAuditEvents(t.Context(), &v1.ListAuditEventsRequest{Search: search})).ok(t).GetEvents() {
			got = append(got, event.GetChanges()...)
		}
		same(t, search, got, []*v1.Change{want})
	}
}
