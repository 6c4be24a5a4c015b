// Package importer loads whole configurations: the operator's file, an imported or applied file,
// a spreadsheet, or Verdure's database. It also exports a tenant's.
package importer

import (
	"context"
	"sync"
	"time"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/sheet"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// trashRetention outlasts a holiday, so that a slip in the config file is noticed in time.
const trashRetention = 30 * 24 * time.Hour

// Service implements ConfigService.
type Service struct {
	v1.UnimplementedConfigServiceServer
	Store *store.Store

	reading sync.Mutex // a text takes up to 200 times its size to parse, so they take turns
}

func (s *Service) ApplyConfig(ctx context.Context, req *v1.ApplyConfigRequest) (*v1.ConfigReport, error) {
	if req.GetConfig() == nil { // an empty one removes everything, so it must be meant
		return nil, resource.Missing(nil, "config")
	}
	return transact(ctx, s.Store, false, func(tx *store.Store) (*v1.ConfigReport, error) {
		report, err := Load(ctx, tx, store.OperatorTenant, req.GetConfig(), Options{Managed: true, Update: true, Prune: true})
		if err == nil && req.GetRediscover() {
			err = tx.RediscoverManagedServers(ctx, store.OperatorTenant)
		}
		return report, err
	})
}

func (s *Service) ImportConfig(ctx context.Context, req *v1.ImportConfigRequest) (*v1.ConfigReport, error) {
	config := req.GetConfig()
	if config == nil {
		var err error
		if config, err = s.read(req.GetText()); err != nil {
			return nil, err
		}
	}
	return Load(ctx, s.Store, access.From(ctx).TenantID, config, Options{DryRun: req.GetDryRun()})
}

func (s *Service) ApplyFile(ctx context.Context, req *v1.ApplyFileRequest) (_ *v1.ConfigReport, err error) {
	l := loader{tenantID: access.From(ctx).TenantID, config: req.GetConfig(), Options: Options{
		Update: true, Apply: true, Prune: req.GetPrune(), DryRun: req.GetDryRun(), ConfirmedRemovals: int(req.GetConfirmedRemovals()),
	}}
	if _, isSheet := req.GetSource().(*v1.ApplyFileRequest_Sheet); isSheet {
		l.sheet, err = s.readSheet(req.GetSheet())
	} else if l.config == nil {
		l.config, err = s.read(req.GetText())
	}
	if err != nil {
		return nil, err
	}
	return run(ctx, s.Store, l)
}

func (s *Service) ExportConfig(ctx context.Context, _ *v1.ExportConfigRequest) (*v1.ExportConfigResponse, error) {
	var config *v1.Config
	err := s.Store.Tx(ctx, func(tx *store.Store) (err error) {
		config, err = export(ctx, tx, access.From(ctx).TenantID)
		return err
	})
	if err != nil {
		return nil, err
	}
	text, err := configfile.Export(config)
	return &v1.ExportConfigResponse{Text: string(text)}, err
}

func (s *Service) readSheet(data []byte) ([]sheet.Row, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	return sheet.Read(data)
}

// read gives no options, so that the text can refer to no variable or file of the registry's.
func (s *Service) read(text string) (*v1.Config, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	return configfile.Read([]byte(text), configfile.Options{})
}

// SweepTrash deletes what has been in the trash for too long.
func (s *Service) SweepTrash(ctx context.Context) error {
	return s.Store.DeleteTrashBefore(ctx, time.Now().Add(-trashRetention))
}
