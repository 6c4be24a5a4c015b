package account

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const keysPath = "/settings/keys"

func showKeys(ctx context.Context, r *web.Request) error {
	list, err := r.API.Accounts.ListKeys(ctx, &v1.ListKeysRequest{})
	if err != nil {
		return err
	}
	groups, err := r.API.AllGroups(ctx, "")
	if err != nil {
		return err
	}
	purposes := []ui.Option{{Label: tr.T(ctx, "No such limit", "不作此限制")}}
	for _, group := range groups {
		purposes = append(purposes, ui.Option{Value: group.GetId(), Label: group.GetName()})
	}
	return r.Page(ctx, personalFrame(ctx), keysPage(list.GetKeys(), purposes))
}

func createKey(ctx context.Context, r *web.Request) error {
	key, err := r.API.Accounts.CreateKey(ctx, &v1.CreateKeyRequest{
		Name: r.Form.Text("name"), ReadOnly: r.Form.Bool("read_only"), EnrolGroupId: r.Form.Text("enrol_group_id"),
	})
	if err != nil {
		return err
	}
	return r.Show(ctx, ui.Secret(tr.T(ctx, "Here is your key.", "密钥已创建。"), key.GetSecret()))
}

func confirmRevokeKey(ctx context.Context, r *web.Request) error {
	list, err := r.API.Accounts.ListKeys(ctx, &v1.ListKeysRequest{})
	if err != nil {
		return err
	}
	for _, key := range list.GetKeys() {
		if key.GetId() == r.ID() {
			return r.Page(ctx, personalFrame(ctx), ui.ConfirmRemoval(ui.Removal{
				Question: tr.T(ctx, "Revoke the key “%s”?", "吊销密钥“%s”？", key.GetName()),
				Effects:  []string{tr.T(ctx, "Scripts and MCP clients that use it stop working.", "使用它的脚本和 MCP 客户端将无法再访问。")},
				Button:   tr.T(ctx, "Revoke", "吊销"),
				Cancel:   keysPath,
			}))
		}
	}
	return web.NotFound.New()
}

func revokeKey(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Accounts.RevokeKey(ctx, &v1.RevokeKeyRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(keysPath, tr.T(ctx, "Key revoked.", "密钥已吊销。"))
}
