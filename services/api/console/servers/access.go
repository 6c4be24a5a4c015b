package servers

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func startGrant(ctx context.Context, r *web.Request) error {
	started, err := r.API.Grants.StartGrant(ctx, &v1.StartGrantRequest{ServerId: r.ID()})
	if err != nil {
		return err
	}
	r.SetCookie(web.ReturnCookie, r.Next(""), web.DetourLifetime)
	return r.Leave(started.GetAuthorizationUrl())
}

func finishGrant(ctx context.Context, r *web.Request) error {
	finished, err := r.API.Grants.FinishGrant(ctx, &v1.FinishGrantRequest{CallbackQuery: r.RawQuery()})
	if err != nil {
		return err
	}
	next := web.LocalPath(r.TakeCookie(web.ReturnCookie), pathOf(finished.GetServerId()))
	return r.Done(next, tr.T(ctx, "Signed in to the server.", "已登录该服务。"))
}

func deleteGrant(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Grants.DeleteGrant(ctx, &v1.DeleteGrantRequest{ServerId: r.ID()}); err != nil {
		return err
	}
	return r.Done(pathOf(r.ID()), tr.T(ctx, "Signed out of the server.", "已退出该服务。"))
}

func showDialIn(ctx context.Context, r *web.Request) error {
	return showTab(ctx, r, dialInTab)
}

// issueDialInURL asks first once a program has connected, since a new URL cuts it off.
func issueDialInURL(ctx context.Context, r *web.Request) error {
	server, err := load(ctx, r)
	if err != nil {
		return err
	}
	status := server.GetStatus()
	hasConnected := status.GetHealth() == v1.ServerHealth_SERVER_HEALTH_HEALTHY || status.GetToolCount() > 0
	if hasConnected && !r.Form.Bool("confirmed") {
		return r.Show(ctx, confirmNewURL())
	}
	issued, err := r.API.DialIn.IssueDialInUrl(ctx, &v1.IssueDialInUrlRequest{ServerId: r.ID()})
	if err != nil {
		return err
	}
	return r.Show(ctx, ui.Secret(tr.T(ctx, "Here is the dial-in URL.", "拨入地址已生成。"), issued.GetUrl()))
}

func confirmRevokeDialInURL(ctx context.Context, r *web.Request) error {
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.T(ctx, "Revoke the dial-in URL?", "吊销拨入地址？"),
		Effects:  []string{tr.T(ctx, "Whatever is connected by it is cut off, and its tools fail until it has a new URL.", "通过它连入的程序会被断开，换上新地址之前，这些工具都无法使用。")},
		Button:   tr.T(ctx, "Revoke", "吊销"), Cancel: pathOf(r.ID()) + "/dial-in",
	})
}

func revokeDialInURL(ctx context.Context, r *web.Request) error {
	if _, err := r.API.DialIn.RevokeDialInUrl(ctx, &v1.RevokeDialInUrlRequest{ServerId: r.ID()}); err != nil {
		return err
	}
	return r.Done(pathOf(r.ID())+"/dial-in", tr.T(ctx, "URL revoked.", "地址已吊销。"))
}
