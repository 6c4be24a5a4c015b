package servers

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/oauthmeta"
	"queqiao/pkg/serverkind"
	"queqiao/services/api/console/authform"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// formFacts are what a server's form shows beside the server's own settings.
type formFacts struct {
	redirectURL string // for an OAuth client
	channels    []*v1.Channel
}

func loadFormFacts(ctx context.Context, r *web.Request, server *v1.Server) (formFacts, error) {
	if !ui.IsBuiltin(server) {
		return formFacts{redirectURL: r.PublicURL(oauthmeta.CallbackPath)}, nil
	}
	list, err := r.API.Alerts.ListChannels(ctx, &v1.ListChannelsRequest{})
	return formFacts{channels: list.GetChannels()}, err
}

func showNew(kind v1.ServerKind) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		whyNot, err := r.WhyNoServer(ctx)
		if err != nil {
			return err
		}
		if serverkind.Of(kind).RunsCommand && !ui.MayRunCommands(ctx) {
			whyNot = commandsAreForAdmins(ctx)
		}
		blank := &v1.Server{Kind: kind}
		if ui.IsBuiltin(blank) {
			blank = ui.NewBuiltin(ctx)
		}
		known, err := loadFormFacts(ctx, r, blank)
		if err != nil {
			return err
		}
		return r.Page(ctx, ui.SourcePage(ctx), newPage(blank, whyNot, known))
	}
}

func create(ctx context.Context, r *web.Request) error {
	posted := web.Edited(&r.Form, &v1.Server{})
	if err := r.Form.Err(); err != nil {
		return err
	}
	server, err := r.API.Servers.CreateServer(ctx, &v1.CreateServerRequest{Server: posted})
	if err != nil {
		return err
	}
	if serverkind.Of(server.GetKind()).DialsIn {
		return r.Redirect(ui.Onward(ctx, pathOf(server.GetId())+"/dial-in"))
	}
	return r.Redirect(ui.AfterAdding(ctx, server.GetId()))
}

// test tries the form of a new or a stored server without saving it.
func test(ctx context.Context, r *web.Request) (err error) {
	stored := &v1.Server{}
	if r.ID() != "" {
		if stored, err = load(ctx, r); err != nil {
			return err
		}
	}
	edited := web.Edited(&r.Form, stored)
	if err := r.Form.Err(); err != nil {
		return err
	}
	paths := append(r.Form.Changed(stored, edited), "name") // an empty mask would mean every field
	tested, err := r.API.Servers.TestServer(ctx, &v1.TestServerRequest{Server: edited, UpdateMask: web.Mask(paths...), Clear: r.Form.Cleared()})
	if err != nil {
		return err
	}
	return r.Show(ctx, testResult(tested))
}

func showSettings(ctx context.Context, r *web.Request) error {
	server, err := load(ctx, r)
	if err != nil {
		return err
	}
	if server.GetListingId() != "" {
		// Its publisher may have changed what subscribers must give. A withdrawn listing asks nothing new.
		listing, err := r.API.Market.GetListing(ctx, &v1.GetListingRequest{Id: server.GetListingId()})
		if err != nil && status.Code(err) != codes.NotFound {
			return err
		}
		if err == nil && authform.Method(listing.GetAuth()) != authform.Method(server.GetAuth()) {
			server.Auth = listing.GetAuth()
		}
	}
	known, err := loadFormFacts(ctx, r, server)
	if err != nil {
		return err
	}
	return tabPage(ctx, r, server, settingsTab(server, known))
}

func saveSettings(ctx context.Context, r *web.Request) error {
	stored, err := load(ctx, r)
	if err != nil {
		return err
	}
	edited := web.Edited(&r.Form, stored)
	return r.Save(ctx, stored, edited, r.Next(pathOf(r.ID())), func(mask *fieldmaskpb.FieldMask) error {
		_, err := r.API.Servers.UpdateServer(ctx, &v1.UpdateServerRequest{Server: edited, UpdateMask: mask, Clear: r.Form.Cleared()})
		return err
	})
}

func setEnabled(enabled bool) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		request := &v1.UpdateServerRequest{Server: &v1.Server{Id: r.ID(), Enabled: &enabled}, UpdateMask: web.Mask("enabled")}
		if _, err := r.API.Servers.UpdateServer(ctx, request); err != nil {
			return err
		}
		return r.Saved(ctx, r.Next(pathOf(r.ID())))
	}
}

func confirmDelete(ctx context.Context, r *web.Request) error {
	server, err := load(ctx, r)
	if err != nil {
		return err
	}
	groups, err := r.API.AllGroups(ctx, r.ID())
	if err != nil {
		return err
	}
	effects := []string{tr.T(ctx, "Its settings and stored credentials are erased.", "它的设置和已保存的凭据会被清除。")}
	for _, group := range groups {
		effects = append(effects, tr.T(ctx, "The group “%s” loses its tools at once, in every revision.", "分组“%s”的所有版本都会立即失去它的工具。", group.GetName()))
	}
	if n := int(server.GetBindingCount()) - len(groups); n > 0 {
		effects = append(effects, tr.N(ctx, n, "%s endpoint loses its tools at once.", "%s endpoints lose its tools at once.", "%s 个接入点会立即失去它的工具。"))
	}
	if server.GetPublication().GetPublished() {
		effects = append(effects, ui.UnpublishEffect(ctx, server))
	}
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.T(ctx, "Delete the server “%s”?", "删除服务“%s”？", server.GetName()),
		Effects:  effects, Button: tr.T(ctx, "Delete", "删除"), Cancel: pathOf(r.ID()) + "/settings",
	})
}

func remove(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Servers.DeleteServer(ctx, &v1.DeleteServerRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(section, tr.T(ctx, "Server deleted.", "服务已删除。"))
}
