package server

import (
	"cmp"
	"context"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/templates"
	"queqiao/services/registry/access"
)

// ListTemplates leaves out commands for a caller who may not run them.
func (s *Service) ListTemplates(ctx context.Context, _ *v1.ListTemplatesRequest) (*v1.ListTemplatesResponse, error) {
	tenant, err := s.Store.Tenant(ctx, access.From(ctx).TenantID)
	if err != nil {
		return nil, err
	}
	list := &v1.ListTemplatesResponse{}
	for _, template := range templates.All() {
		if !template.RunsCommand() || trusts(ctx, tenant) {
			list.Templates = append(list.Templates, template.Form())
		}
	}
	return list, nil
}

// UseTemplate makes an ordinary server, under the caller's own quota and trust.
func (s *Service) UseTemplate(ctx context.Context, req *v1.UseTemplateRequest) (*v1.Server, error) {
	template, err := templates.Get(req.GetTemplateId())
	if err != nil {
		return nil, err
	}
	server, err := template.Build(req.GetValues())
	if err != nil {
		return nil, err
	}
	server.Name = cmp.Or(strings.TrimSpace(req.GetName()), server.GetName())
	return s.CreateServer(ctx, &v1.CreateServerRequest{Server: server})
}
