package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	tenantKind = kind{"tenant open to this key or session", "租户（限此密钥或会话可进入的）", func(s *session, text string, limit int) ([]named, error) {
		return namesOf(s.listTenants(s.tenants().ListTenants, text, limit))
	}}
	// anyTenantKind is for admins.
	anyTenantKind = kind{"tenant", "租户", func(s *session, text string, limit int) ([]named, error) {
		return namesOf(s.listTenants(s.tenants().ListAllTenants, text, limit))
	}}
	memberKind = kind{"member", "成员", func(s *session, _ string, _ int) ([]named, error) {
		list, err := s.tenants().ListMembers(s.ctx, &v1.ListMembersRequest{})
		var names []named
		for _, member := range list.GetMembers() {
			names = append(names, named{member.GetUserId(), member.GetEmail()})
		}
		return names, err
	}}
)

// A method is one RPC of a client, for commands that differ only in which they call.
type method[Request, Response any] = func(context.Context, Request, ...grpc.CallOption) (Response, error)

func (s *session) tenants() v1.TenantServiceClient { return v1.NewTenantServiceClient(s.conn) }

func tenantCommand() *cobra.Command {
	return group("tenant", tr("See the tenants that you are in; --tenant chooses one for any command", "查看你所在的租户；其他命令可用 --tenant 选择租户"),
		tenantList(), tenantUpdate(),
		auditCommand(tr("List who changed what in this tenant, newest first",
			"查看本租户的审计日志，最新的在前"), func(s *session) auditLister { return s.tenants().ListTenantAuditEvents }),
		command("rename NAME", tr("Rename this tenant (owners)", "重命名本租户（限所有者）"), func(s *session, args []string) error {
			return s.showTenant(s.tenants().RenameTenant(s.ctx, &v1.RenameTenantRequest{Name: args[0]}))
		}),
		command("leave", tr("Leave this tenant, which revokes your keys in it", "退出本租户，你在其中的密钥会被吊销"), func(s *session, _ []string) error {
			done, err := s.tenants().LeaveTenant(s.ctx, &v1.LeaveTenantRequest{})
			return s.show(done, err, block(tr("Left.", "已退出。")))
		}),
	)
}

func tenantList() *cobra.Command {
	var flags listing
	var all bool
	cmd := command("list", tr("List the tenants in which your credential can act", "列出当前凭据可以进入的租户"), func(s *session, _ []string) error {
		list := s.tenants().ListTenants
		if all {
			list = s.tenants().ListAllTenants
		}
		tenants, err := s.listTenants(list, flags.search, flags.limit)
		return s.show(&v1.ListTenantsResponse{Tenants: tenants}, err, table(tenants, "NAME|ROLE|MEMBERS|TRUSTED|DISABLED|ID", func(t *v1.Tenant) []any {
			return []any{t.GetName(), t.GetRole(), t.GetMemberCount(), t.GetTrusted(), t.GetDisabled(), t.GetId()}
		}))
	})
	cmd.Flags().BoolVar(&all, "all", false, tr("every tenant (admins)", "列出全部租户（限管理员）"))
	return flags.declare(cmd, 0)
}

func (s *session) listTenants(list method[*v1.ListTenantsRequest, *v1.ListTenantsResponse], search string, limit int) ([]*v1.Tenant, error) {
	return collect(limit, func(size int32, token string) ([]*v1.Tenant, string, error) {
		page, err := list(s.ctx, &v1.ListTenantsRequest{Search: search, PageSize: size, PageToken: token})
		return page.GetTenants(), page.GetNextPageToken(), err
	})
}

func tenantUpdate() *cobra.Command {
	tenant := &v1.Tenant{Quota: &v1.Quota{}}
	cmd := command("update TENANT", tr("Change any tenant's name or quota (admins)",
		"修改任意租户的名称或配额（限管理员）"), on(anyTenantKind, func(s *session, id string) error {
		mask, err := s.mask()
		if err != nil {
			return err
		}
		tenant.Id = id
		return s.showTenant(s.tenants().UpdateAnyTenant(s.ctx, &v1.UpdateAnyTenantRequest{Tenant: tenant, UpdateMask: mask}))
	}))
	f := fields{cmd.Flags()}
	f.text(&tenant.Name, "name", "name", tr("new name", "新名称"))
	f.quota(tenant.Quota)
	return cmd
}

func (f fields) quota(quota *v1.Quota) {
	f.count(&quota.MaxEndpoints, "max-endpoints", "quota.max_endpoints", tr("most endpoints; 0 means no limit", "接入点数量上限，0 表示不限"))
	f.count(&quota.MaxServers, "max-servers", "quota.max_servers", tr("most servers; 0 means no limit", "服务数量上限，0 表示不限"))
	f.count(&quota.CallsPerMinute, "calls-per-minute", "quota.calls_per_minute", tr("highest call rate; 0 means no limit", "每分钟调用次数上限，0 表示不限"))
}

func (s *session) showTenant(t *v1.Tenant, err error) error {
	quota := t.GetQuota()
	return s.show(t, err, details(
		"Name", t.GetName(), "Id", t.GetId(), "Members", t.GetMemberCount(), "Trusted", t.GetTrusted(), "Disabled", t.GetDisabled(),
		"Max endpoints", unlessZero(quota.GetMaxEndpoints()), "Max servers", unlessZero(quota.GetMaxServers()),
		"Calls per minute", unlessZero(quota.GetCallsPerMinute()),
	))
}

type auditLister = method[*v1.ListAuditEventsRequest, *v1.ListAuditEventsResponse]

func auditCommand(short string, lister func(*session) auditLister) *cobra.Command {
	var flags listing
	return flags.declare(command("audit", short, func(s *session, _ []string) error {
		events, err := collectRecent(s, flags.limit, func(size int32, token string) ([]*v1.AuditEvent, string, error) {
			page, err := lister(s)(s.ctx, &v1.ListAuditEventsRequest{Search: flags.search, PageSize: size, PageToken: token})
			return page.GetEvents(), page.GetNextPageToken(), err
		})
		return s.show(&v1.ListAuditEventsResponse{Events: events}, err, table(events, "TIME|WHO|KEY|TENANT|ACTION|NAME|ID|FIELDS", func(e *v1.AuditEvent) []any {
			return []any{e.GetTime(), e.GetActor(), e.GetKeyName(), e.GetTenantName(), e.GetAction(), e.GetTargetName(), e.GetTargetId(), changedFields(e)}
		}))
	}), recentLimit)
}

// changedFields returns an event's changes, or else the names of its fields.
func changedFields(event *v1.AuditEvent) (fields []string) {
	if len(event.GetChanges()) == 0 {
		return event.GetFields()
	}
	for _, change := range event.GetChanges() {
		said := change.GetTo()
		if !change.GetHidden() {
			said = cmp.Or(change.GetFrom(), "none") + " → " + cmp.Or(said, "none")
		}
		fields = append(fields, change.GetField()+" "+said)
	}
	return fields
}
