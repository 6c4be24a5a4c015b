package audit

import (
	"cmp"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

// words are one text in both languages. They are here, and not in the console, so that a search finds what it shows.
type words struct{ en, zh string }

// actionWords are by the name of the RPC.
var actionWords = map[string]words{
	"RedeemLink":           {"Used a one-time link", "使用一次性链接"},
	"SignUp":               {"Signed up", "注册"},
	"SignIn":               {"Signed in", "登录"},
	"FinishOidc":           {"Signed in by OIDC", "通过 OIDC 登录"},
	"SignOut":              {"Signed out", "退出登录"},
	"UpdateMe":             {"Changed their settings", "修改个人设置"},
	"ChangePassword":       {"Changed their password", "修改密码"},
	"CreateKey":            {"Created an API key", "创建 API 密钥"},
	"RevokeKey":            {"Revoked an API key", "吊销 API 密钥"},
	"CreateChannel":        {"Added an alert channel", "添加告警渠道"},
	"UpdateChannel":        {"Changed an alert channel", "修改告警渠道"},
	"DeleteChannel":        {"Deleted an alert channel", "删除告警渠道"},
	"SetWebhook":           {"Set the alert webhook", "设置告警 Webhook"},
	"DeleteWebhook":        {"Removed the alert webhook", "删除告警 Webhook"},
	"CreateEndpoint":       {"Added an endpoint", "添加接入点"},
	"UpdateEndpoint":       {"Changed an endpoint", "修改接入点"},
	"DeleteEndpoint":       {"Deleted an endpoint", "删除接入点"},
	"ReconnectEndpoint":    {"Reconnected an endpoint", "重连接入点"},
	"CreateServer":         {"Added a server", "添加服务"},
	"UseTemplate":          {"Added a server from a template", "从模板添加服务"},
	"UpdateServer":         {"Changed a server", "修改服务"},
	"DeleteServer":         {"Deleted a server", "删除服务"},
	"SyncServer":           {"Synced a server", "同步服务"},
	"SyncServers":          {"Synced the tenant’s servers", "同步租户的所有服务"},
	"SyncAllServers":       {"Synced everyone’s servers", "同步所有用户的服务"},
	"FinishGrant":          {"Signed in to a server", "登录服务"},
	"DeleteGrant":          {"Signed out of a server", "退出服务登录"},
	"IssueDialInUrl":       {"Made a dial-in URL", "生成拨入地址"},
	"RevokeDialInUrl":      {"Revoked a dial-in URL", "吊销拨入地址"},
	"CreateBinding":        {"Added a binding", "添加绑定"},
	"BindServer":           {"Bound a server to endpoints", "批量绑定服务"},
	"UpdateBinding":        {"Changed a binding", "修改绑定"},
	"DeleteBinding":        {"Deleted a binding", "删除绑定"},
	"CreateNote":           {"Added a note", "添加笔记"},
	"UploadNotes":          {"Uploaded notes", "上传笔记"},
	"DeleteNotes":          {"Deleted notes", "删除笔记"},
	"CreateSchedule":       {"Scheduled a call", "设定定时任务"},
	"DeleteSchedule":       {"Deleted a schedule", "删除定时任务"},
	"CreateGroup":          {"Added a group", "添加分组"},
	"UpdateGroup":          {"Changed a group", "修改分组"},
	"DeleteGroup":          {"Deleted a group", "删除分组"},
	"PromoteGroup":         {"Promoted a group’s staged revision", "全量发布分组的灰度版本"},
	"RollBackGroup":        {"Rolled a group back", "回滚分组"},
	"ChangeEndpoints":      {"Changed many endpoints", "批量修改接入点"},
	"ApplyConfig":          {"Applied the config file", "应用配置文件"},
	"ImportConfig":         {"Imported a config", "导入配置"},
	"ApplyFile":            {"Applied a file", "应用文件"},
	"EnrolEndpoint":        {"Enrolled a device", "登记设备"},
	"ImportVerdure":        {"Imported from Verdure", "从 Verdure 导入"},
	"OfferServer":          {"Changed a server’s sharing", "修改服务的共享设置"},
	"PublishServer":        {"Published a server", "上架服务"},
	"UnpublishServer":      {"Unpublished a server", "下架服务"},
	"Subscribe":            {"Subscribed to a server", "订阅服务"},
	"InviteUser":           {"Invited a user", "邀请用户"},
	"UpdateUser":           {"Changed a user", "修改用户"},
	"DeleteUser":           {"Deleted a user", "删除用户"},
	"RecoverUser":          {"Made a setup or recovery link", "生成初始化或重置链接"},
	"CreateSignInLink":     {"Made a sign-in link", "生成登录链接"},
	"AcceptInvitation":     {"Accepted an invitation", "接受邀请"},
	"CancelUserInvitation": {"Cancelled a user’s invitation", "取消用户邀请"},
	"RenameTenant":         {"Renamed the tenant", "重命名租户"},
	"UpdateAnyTenant":      {"Changed a tenant", "修改租户"},
	"InviteMember":         {"Invited a member", "邀请成员"},
	"CancelInvitation":     {"Cancelled an invitation", "取消邀请"},
	"UpdateMember":         {"Changed a member", "修改成员"},
	"RemoveMember":         {"Removed a member", "移除成员"},
	"LeaveTenant":          {"Left the tenant", "退出租户"},
}

// switchWords word the change of a flag, by its field and new value.
var switchWords = map[string]words{
	"admin true":      {"made an admin", "设为管理员"},
	"admin false":     {"no longer an admin", "取消管理员"},
	"disabled true":   {"disabled", "停用"},
	"disabled false":  {"enabled", "启用"},
	"enabled true":    {"enabled", "启用"},
	"enabled false":   {"disabled", "停用"},
	"offered true":    {"offered for sharing", "申请上架"},
	"offered false":   {"stopped sharing", "停止共享"},
	"published true":  {"published", "已上架"},
	"published false": {"unpublished", "已下架"},
}

// hiddenWords say in Chinese what became of a secret, or of one of many things.
var hiddenWords = map[string]string{"set": "已设置", "replaced": "已更换", Removed: "已移除", Added: "已添加", Changed: "已修改"}

// fieldWords name the other fields, where a change has no label. One that is missing here is shown by its path.
var fieldWords = map[string]words{
	"name":                   {"name", "名称"},
	"email":                  {"email", "邮箱"},
	"language":               {"language", "语言"},
	"revision":               {"revision", "版本"},
	"action":                 {"action", "操作"},
	"endpoints":              {"endpoints", "接入点数"},
	"role":                   {"role", "角色"},
	"sharing":                {"credentials", "凭据"},
	"quota.max_endpoints":    {"endpoint quota", "接入点配额"},
	"quota.max_servers":      {"server quota", "服务配额"},
	"quota.calls_per_minute": {"quota of calls a minute", "每分钟调用配额"},
}

// enumWords are by field and value.
var enumWords = map[string]words{
	"action enable":          {"enable", "启用"},
	"action disable":         {"disable", "停用"},
	"action move":            {"move", "移动"},
	"action delete":          {"delete", "删除"},
	"action reconnect":       {"reconnect", "重连"},
	"role owner":             {"owner", "所有者"},
	"role editor":            {"editor", "编辑者"},
	"role viewer":            {"viewer", "查看者"},
	"sharing shared":         {"the publisher’s", "使用发布者的"},
	"sharing per_subscriber": {"each subscriber’s own", "订阅者各自提供"},
}

func valueWords(field, value string) words {
	switch {
	case value == "":
		return words{"none", "无"}
	case value == "true":
		return words{"on", "开"}
	case value == "false":
		return words{"off", "关"}
	case value == "0" && strings.HasPrefix(field, "quota."):
		return words{"no limit", "不限"}
	}
	return cmp.Or(enumWords[field+" "+value], words{value, value})
}

func changeWords(change *v1.Change) words {
	field := change.GetField()
	if known, ok := switchWords[field+" "+change.GetTo()]; ok {
		return known
	}
	name := cmp.Or(words{change.GetLabel(), change.GetLabelZh()}, fieldWords[field], words{field, field})
	if change.GetHidden() {
		return words{name.en + " " + change.GetTo(), name.zh + " " + hiddenWords[change.GetTo()]}
	}
	from, to := valueWords(field, change.GetFrom()), valueWords(field, change.GetTo())
	return words{name.en + " " + from.en + " → " + to.en, name.zh + " " + from.zh + " → " + to.zh}
}

// summarize words an event, as in "Changed a user: disabled; server quota 100 → 5".
func summarize(action string, changes []*v1.Change) words {
	summary, separator := cmp.Or(actionWords[action], words{action, action}), words{": ", "："}
	for _, change := range changes {
		said := changeWords(change)
		if strings.HasPrefix(store.Fold(summary.en), said.en) { // as in "Published a server: published"
			continue
		}
		summary = words{summary.en + separator.en + said.en, summary.zh + separator.zh + said.zh}
		separator = words{"; ", "；"}
	}
	return summary
}

// actionsSaying returns the actions whose words hold a folded text. It finds the events that
// were stored without their summary.
func actionsSaying(text string) (actions []string) {
	for action, said := range actionWords {
		if strings.Contains(store.Fold(said.en, said.zh), text) {
			actions = append(actions, action)
		}
	}
	return actions
}
