// Package market has the pages of ready-made servers: those that others publish, and templates.
package market

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const section = "/market"

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Private("GET /market", showListings)
	router.Private("GET /market/{id}", showListing)
	router.Private("POST /market/{id}", subscribe)
	router.Private("GET /templates", showTemplates)
	router.Private("GET /templates/{id}", showTemplate)
	router.Private("POST /templates/{id}", useTemplate)
}

func showListings(ctx context.Context, r *web.Request) error {
	list, err := r.API.Market.ListListings(ctx, &v1.ListListingsRequest{Search: r.Query("q"), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	if ui.Guided(ctx) != "" {
		return r.Page(ctx, ui.SourcePage(ctx), guidedListingsPage(list))
	}
	templates, err := r.API.Templates.ListTemplates(ctx, &v1.ListTemplatesRequest{})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Marketplace", "市场"), Section: section}, marketPage(list, templates.GetTemplates()))
}

func showListing(ctx context.Context, r *web.Request) error {
	listing, err := r.API.Market.GetListing(ctx, &v1.GetListingRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	whyNot, err := whyNotSubscribe(ctx, r)
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: listing.GetName(), Section: section, Step: 2, Narrow: true,
		Back: ui.Link{Href: section, Label: tr.T(ctx, "Marketplace", "市场")},
	}, listingPage(listing, whyNot))
}

func whyNotSubscribe(ctx context.Context, r *web.Request) (string, error) {
	// A listing has its server's id, and only that server's tenant finds it.
	switch _, err := r.API.Servers.GetServer(ctx, &v1.GetServerRequest{Id: r.ID()}); {
	case err == nil:
		return tr.T(ctx, "This is your own server, so you need no subscription to bind it.", "这是你自己的服务，无需订阅即可绑定。"), nil
	case status.Code(err) != codes.NotFound:
		return "", err
	}
	return r.WhyNoServer(ctx)
}

func subscribe(ctx context.Context, r *web.Request) error {
	posted := web.Edited(&r.Form, &v1.Server{})
	if err := r.Form.Err(); err != nil {
		return err
	}
	server, err := r.API.Market.Subscribe(ctx, &v1.SubscribeRequest{ListingId: r.ID(), Name: posted.GetName(), Auth: posted.GetAuth()})
	if err != nil {
		return err
	}
	return r.Redirect(ui.AfterAdding(ctx, server.GetId()))
}

func showTemplates(ctx context.Context, r *web.Request) error {
	list, err := r.API.Templates.ListTemplates(ctx, &v1.ListTemplatesRequest{})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.SourcePage(ctx), templatesPage(list.GetTemplates()))
}

func loadTemplate(ctx context.Context, r *web.Request) (*v1.Template, error) {
	list, err := r.API.Templates.ListTemplates(ctx, &v1.ListTemplatesRequest{})
	if err != nil {
		return nil, err
	}
	for _, template := range list.GetTemplates() {
		if template.GetId() == r.ID() {
			return template, nil
		}
	}
	return nil, web.NotFound.New()
}

func showTemplate(ctx context.Context, r *web.Request) error {
	template, err := loadTemplate(ctx, r)
	if err != nil {
		return err
	}
	whyNot, err := r.WhyNoServer(ctx)
	if err != nil {
		return err
	}
	page := ui.SourcePage(ctx)
	page.Back = ui.Link{Href: "/templates", Label: tr.T(ctx, "Templates", "模板")}
	return r.Page(ctx, page, templatePage(template, whyNot))
}

func useTemplate(ctx context.Context, r *web.Request) error {
	template, err := loadTemplate(ctx, r)
	if err != nil {
		return err
	}
	values := map[string]string{}
	for _, field := range template.GetFields() {
		values[field.GetKey()] = r.Form.Text("values." + field.GetKey())
	}
	server, err := r.API.Templates.UseTemplate(ctx, &v1.UseTemplateRequest{TemplateId: r.ID(), Name: r.Form.Text("name"), Values: values})
	if err != nil {
		return err
	}
	return r.Redirect(ui.AfterAdding(ctx, server.GetId()))
}
