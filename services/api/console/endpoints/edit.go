package endpoints

import (
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func showSettings(ctx context.Context, r *web.Request) error {
	endpoint, err := load(ctx, r)
	if err != nil {
		return err
	}
	groups, err := r.API.AllGroups(ctx, "")
	if err != nil {
		return err
	}
	return r.Page(ctx, frame(ctx, endpoint), settingsPage(endpoint, groups))
}

func saveSettings(ctx context.Context, r *web.Request) error {
	stored, err := load(ctx, r)
	if err != nil {
		return err
	}
	edited := web.Edited(&r.Form, stored)
	readGroups(&r.Form, edited)
	return r.Save(ctx, stored, edited, r.Next(pathOf(stored)), func(mask *fieldmaskpb.FieldMask) error {
		_, err := r.API.Endpoints.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: edited, UpdateMask: mask, Clear: r.Form.Cleared()})
		return err
	})
}

func setEnabled(enabled bool) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		endpoint := &v1.Endpoint{Id: r.ID(), Enabled: &enabled}
		if _, err := r.API.Endpoints.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: endpoint, UpdateMask: web.Mask("enabled")}); err != nil {
			return err
		}
		return r.Saved(ctx, r.Next(pathOf(endpoint)))
	}
}

func reconnect(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Endpoints.ReconnectEndpoint(ctx, &v1.ReconnectEndpointRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(r.Next(section), tr.T(ctx, "Reconnecting…", "正在重新连接…"))
}

func confirmDelete(ctx context.Context, r *web.Request) error {
	endpoint, err := load(ctx, r)
	if err != nil {
		return err
	}
	effects := []string{tr.T(ctx, "Its agent, and any client of its MCP outlet, lose these tools at once.", "它的智能体和使用其 MCP 出口的客户端会立即失去这些工具。")}
	effects = append(effects, tr.T(ctx, "Its notes and schedules are erased.", "它的笔记和定时任务会被清除。"))
	if n := endpoint.GetBindingCount(); n > 0 {
		effects = append(effects, tr.N(ctx, n, "Its %s binding is deleted. The server stays.", "Its %s bindings are deleted. The servers stay.", "它的 %s 个绑定会一并删除，服务本身保留。"))
	}
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.T(ctx, "Delete the endpoint “%s”?", "删除接入点“%s”？", endpoint.GetName()),
		Effects:  effects, Button: tr.T(ctx, "Delete", "删除"), Cancel: pathOf(endpoint) + "/settings",
	})
}

func remove(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Endpoints.DeleteEndpoint(ctx, &v1.DeleteEndpointRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(section, tr.T(ctx, "Endpoint deleted.", "接入点已删除。"))
}
