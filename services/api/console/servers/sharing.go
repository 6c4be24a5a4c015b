package servers

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func showSharing(ctx context.Context, r *web.Request) error { return showTab(ctx, r, sharingTab) }

func isShared(server *v1.Server) bool {
	return server.GetPublication().GetPublished() || server.GetPublication().GetOffered()
}

// share publishes an admin's own server, and offers anyone else's for an admin to publish.
func share(ctx context.Context, r *web.Request) error {
	sharing := v1.CredentialSharing(v1.CredentialSharing_value[r.Form.Text("sharing")])
	var err error
	if r.User().GetAdmin() {
		_, err = r.API.Market.PublishServer(ctx, &v1.PublishServerRequest{ServerId: r.ID(), Sharing: sharing, Version: r.Form.Version()})
	} else {
		_, err = r.API.Market.OfferServer(ctx, &v1.OfferServerRequest{ServerId: r.ID(), Offered: true, Sharing: sharing, Version: r.Form.Version()})
	}
	if err != nil {
		return err
	}
	return r.Saved(ctx, pathOf(r.ID())+"/sharing")
}

func confirmWithdraw(ctx context.Context, r *web.Request) error {
	server, err := load(ctx, r)
	if err != nil {
		return err
	}
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.T(ctx, "Stop sharing “%s”?", "停止共享“%s”？", server.GetName()),
		Effects:  []string{ui.UnpublishEffect(ctx, server)},
		Button:   tr.T(ctx, "Stop sharing", "停止共享"), Cancel: pathOf(r.ID()) + "/sharing",
		Fields: ui.Version(server.GetVersion()),
	})
}

func withdraw(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Market.OfferServer(ctx, &v1.OfferServerRequest{ServerId: r.ID(), Version: r.Form.Version()}); err != nil {
		return err
	}
	return r.Saved(ctx, pathOf(r.ID())+"/sharing")
}
