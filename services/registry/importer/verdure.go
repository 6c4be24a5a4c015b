package importer

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/tenant"
)

const defaultPrefix = "verdure_"

var noIssuer = verdureFault("no_issuer",
	"Verdure's users sign in by OIDC. Set Queqiao up with the same provider, or give its issuer.",
	"Verdure 的用户通过 OIDC 登录。请为鹊桥配置同一个提供方，或填写其 issuer。")

func verdureFault(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: "verdure_" + code, Status: codes.InvalidArgument, EN: en, ZH: zh}
}

// VerdureService takes over the users, endpoints, servers and bindings of a deployment of
// maker-community/verdure-mcp-for-xiaozhi, from its PostgreSQL database.
type VerdureService struct {
	v1.UnimplementedVerdureServiceServer
	Store    *store.Store
	Accounts *tenant.Service
	// Issuer is Queqiao's own OIDC issuer, or empty.
	Issuer string
}

// ImportVerdure writes all in one transaction, and nothing to Verdure's database.
func (s *VerdureService) ImportVerdure(ctx context.Context, req *v1.ImportVerdureRequest) (*v1.ConfigReport, error) {
	issuer := cmp.Or(req.GetIssuer(), s.Issuer)
	if issuer == "" {
		return nil, noIssuer.New().On("issuer")
	}
	prefix := defaultPrefix
	if req.TablePrefix != nil {
		prefix = req.GetTablePrefix()
	}
	rows, err := readDatabase(ctx, req.GetDatabaseUrl(), prefix)
	if err != nil {
		return nil, err
	}
	return transact(ctx, s.Store, req.GetDryRun(), func(tx *store.Store) (*v1.ConfigReport, error) {
		run := newTakeover(tx, s.Accounts, issuer)
		err := run.importAll(ctx, rows)
		return &v1.ConfigReport{Entries: run.entries}, err
	})
}
