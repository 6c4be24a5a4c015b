package access

import (
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	unauthenticated = &cause.Kind{
		Code: "unauthenticated", Status: codes.Unauthenticated,
		EN: "Sign in, or send a valid API key. A session may have expired, or a key been revoked.",
		ZH: "请先登录或提供有效的 API 密钥。会话可能已过期，或密钥已被吊销。",
	}
	readOnly = &cause.Kind{
		Code: "read_only_key", Status: codes.PermissionDenied,
		EN: "This API key is read-only.",
		ZH: "此 API 密钥为只读。",
	}
	notAdmin = &cause.Kind{
		Code: "admins_only", Status: codes.PermissionDenied,
		EN: "Only an admin may do this.",
		ZH: "只有管理员可以执行此操作。",
	}
	notMember = &cause.Kind{
		Code: "not_a_member", Status: codes.PermissionDenied,
		EN: "You are not a member of this tenant, or it is disabled. Choose another, or ask an owner for an invitation.",
		ZH: "你不是此租户的成员，或该租户已停用。请选择其他租户，或请所有者邀请你。",
	}
	notEditor = &cause.Kind{
		Code: "editors_only", Status: codes.PermissionDenied,
		EN: "You are a viewer in this tenant. Ask an owner to make you an editor.",
		ZH: "你在此租户中是查看者，请让所有者将你设为编辑者。",
	}
	notOwner = &cause.Kind{
		Code: "owners_only", Status: codes.PermissionDenied,
		EN: "Only an owner of this tenant may do this.",
		ZH: "只有此租户的所有者可以执行此操作。",
	}
	keyOfOtherTenant = &cause.Kind{
		Code: "key_of_other_tenant", Status: codes.PermissionDenied,
		EN: "An API key acts only in the tenant in which it was made. Make one in the other tenant, or use a session.",
		ZH: "API 密钥只能用于创建它时所在的租户。请在另一个租户中创建密钥，或改用会话。",
	}
	wrongCredential = &cause.Kind{
		Code: "wrong_credential", Status: codes.PermissionDenied,
		EN: "This method does not accept this kind of credential.",
		ZH: "此方法不接受这类凭据。",
	}
	outletOnly = &cause.Kind{
		Code: "outlet_key", Status: codes.PermissionDenied,
		EN: "This API key opens one endpoint's MCP outlet, and nothing else.",
		ZH: "此 API 密钥只能用于一个接入点的 MCP 出口。",
	}
	enrolOnly = &cause.Kind{
		Code: "enrol_key", Status: codes.PermissionDenied,
		EN: "This API key enrols devices into one group, and does nothing else.",
		ZH: "此 API 密钥只能向一个分组登记设备。",
	}
	unknownToRole = &cause.Kind{
		Code: "role_credential_unknown", Status: codes.Unauthenticated,
		EN: "The registry does not know this %[1]s. Use one that the registry was given as its %[1]s, or that serve keeps in its secrets folder.",
		ZH: "registry 不认识此 %[1]s。请使用启动 registry 时传给 %[1]s 的值，或 serve 保存在 secrets 目录中的值。",
	}
	notThisRoles = &cause.Kind{
		Code: "role_credential_misplaced", Status: codes.PermissionDenied,
		EN: "The value of %s is the credential of another role, or of a user.",
		ZH: "%s 的值是其他角色或某个用户的凭据。",
	}
)

// namingTheFlag rewords a refusal for a role, which cannot sign in and has no key.
func namingTheFlag(err error, rule v1.Access) error {
	switch flag := credentialFlags[rule]; {
	case flag == "" || rule == v1.Access_ACCESS_OPERATOR: // the operator is a person
	case unauthenticated.Is(err):
		return unknownToRole.New(flag)
	case wrongCredential.Is(err):
		return notThisRoles.New(flag)
	}
	return err
}

// A requirement is what a rule asks of a user.
type requirement struct {
	role          v1.Role // the least, in the tenant; unset if the method needs no tenant
	admin, writes bool
}

var requirements = map[v1.Access]requirement{
	v1.Access_ACCESS_ACCOUNT_READ:  {},
	v1.Access_ACCESS_ACCOUNT_WRITE: {writes: true},
	v1.Access_ACCESS_READ:          {role: v1.Role_ROLE_VIEWER},
	v1.Access_ACCESS_MEMBER:        {role: v1.Role_ROLE_VIEWER, writes: true},
	v1.Access_ACCESS_WRITE:         {role: v1.Role_ROLE_EDITOR, writes: true},
	v1.Access_ACCESS_ENROL:         {role: v1.Role_ROLE_EDITOR, writes: true},
	v1.Access_ACCESS_OWNER:         {role: v1.Role_ROLE_OWNER, writes: true},
	v1.Access_ACCESS_ADMIN_READ:    {admin: true},
	v1.Access_ACCESS_ADMIN_WRITE:   {admin: true, writes: true},
}

// Writes reports whether users or the operator may change something by methods under a rule.
func Writes(rule v1.Access) bool {
	return requirements[rule].writes || rule == v1.Access_ACCESS_OPERATOR
}

// InTenant reports whether methods under a rule act in the caller's tenant.
func InTenant(rule v1.Access) bool { return requirements[rule].role != v1.Role_ROLE_UNSPECIFIED }

// permit applies a rule to a user or the operator.
func permit(rule v1.Access, p Principal) error {
	needs, forUsers := requirements[rule]
	switch {
	case !forUsers:
		return wrongCredential.New()
	case p.EnrolGroupID != "" && rule != v1.Access_ACCESS_ENROL:
		return enrolOnly.New()
	case needs.admin && !p.Admin:
		return notAdmin.New()
	case needs.writes && p.ReadOnlyKey:
		return readOnly.New()
	case p.Role >= needs.role:
		return nil
	case p.TenantID == "":
		return notMember.New()
	case needs.role == v1.Role_ROLE_OWNER:
		return notOwner.New()
	}
	return notEditor.New()
}
