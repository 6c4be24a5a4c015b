// Package importer loads whole configurations: the operator's file, an imported file, or Verdure's database.
package importer

import (
	"context"
	"sync"
	"time"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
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
