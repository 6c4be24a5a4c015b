package admin

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func showServers(ctx context.Context, r *web.Request) error {
	list, err := r.API.Market.ListAllServers(ctx, &v1.ListAllServersRequest{
		Search: r.Query("q"), PageToken: r.Query("page"), Offered: r.Query("offered") != "",
	})
	if err != nil {
		return err
	}
	return showTab(ctx, r, "", serversTab(list))
}

func syncServers(ctx context.Context, r *web.Request) error {
	synced, err := r.API.Market.SyncAllServers(ctx, &v1.SyncAllServersRequest{})
	if err != nil {
		return err
	}
	return r.Done(r.Next(serversPath), tr.N(ctx, synced.GetQueued(), "%s server is being synced.", "%s servers are being synced.", "正在同步 %s 个服务。"))
}

func publish(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Market.PublishServer(ctx, &v1.PublishServerRequest{ServerId: r.ID(), Version: r.Form.Version()}); err != nil {
		return err
	}
	return r.Done(r.Next(serversPath), tr.T(ctx, "Published.", "已上架。"))
}

func confirmUnpublish(ctx context.Context, r *web.Request) error {
	// Its listing would not do: a disabled server, or a disabled user's, is published but not listed.
	found, err := r.API.Market.ListAllServers(ctx, &v1.ListAllServersRequest{ServerId: r.ID()})
	if err != nil {
		return err
	}
	if len(found.GetEntries()) == 0 {
		return r.Redirect(serversPath)
	}
	return r.ConfirmRemoval(ctx, usersPath, ui.Removal{
		Question: tr.T(ctx, "Unpublish “%s”?", "下架“%s”？", found.GetEntries()[0].GetServer().GetName()),
		Effects:  []string{tr.T(ctx, "Its subscribers’ calls stop at once. Its owner keeps it.", "订阅者的调用会立即停止，所有者仍可继续使用。")},
		Button:   tr.T(ctx, "Unpublish", "下架"), Cancel: serversPath,
	})
}

func unpublish(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Market.UnpublishServer(ctx, &v1.UnpublishServerRequest{ServerId: r.ID()}); err != nil {
		return err
	}
	return r.Done(serversPath, tr.T(ctx, "Unpublished.", "已下架。"))
}
