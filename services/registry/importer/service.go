// Package importer loads whole configurations: the operator's file, an imported file, or Verdure's database.
package importer

import (
	"context"
	"errors"
	"sync"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// Service implements ConfigService.
type Service struct {
	v1.UnimplementedConfigServiceServer
	Store *store.Store

	reading sync.Mutex // a text takes up to 200 times its size to parse, so they take turns
}

func (s *Service) ApplyConfig(ctx context.Context, req *v1.ApplyConfigRequest) (report *v1.ConfigReport, err error) {
	if req.GetConfig() == nil { // an empty one removes everything, so it must be meant
		return nil, resource.Missing(nil, "config")
	}
	err = s.Store.Tx(ctx, func(tx *store.Store) (err error) {
		l := &loader{tx: tx, tenantID: store.OperatorTenant, managed: true, config: req.GetConfig()}
		if report, err = l.load(ctx); err != nil || !req.GetRediscover() {
			return err
		}
		return tx.RediscoverManagedServers(ctx, l.tenantID)
	})
	return report, err
}

func (s *Service) ImportConfig(ctx context.Context, req *v1.ImportConfigRequest) (*v1.ConfigReport, error) {
	config := req.GetConfig()
	if config == nil {
		var err error
		if config, err = s.read(req.GetText()); err != nil {
			return nil, err
		}
	}
	return Import(ctx, s.Store, access.From(ctx).TenantID, config, req.GetDryRun())
}

// read gives no options, so that the text can refer to no variable or file of the registry's.
func (s *Service) read(text string) (*v1.Config, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	return configfile.Read([]byte(text), configfile.Options{})
}

var errDryRun = errors.New("rolled back after a dry run")

// Import adds config's entries to a tenant, within its quota and trust. It changes nothing
// that the tenant has, so importing again adds nothing twice.
func Import(ctx context.Context, st *store.Store, tenantID string, config *v1.Config, dryRun bool) (report *v1.ConfigReport, err error) {
	err = st.Tx(ctx, func(tx *store.Store) (err error) {
		l := &loader{tx: tx, tenantID: tenantID, config: config, fromFile: map[string]bool{}}
		if report, err = l.load(ctx); err == nil && dryRun {
			return errDryRun
		}
		return err
	})
	if !errors.Is(err, errDryRun) {
		return report, err
	}
	for _, entry := range report.GetEntries() {
		entry.Id = ""
	}
	return report, nil
}
