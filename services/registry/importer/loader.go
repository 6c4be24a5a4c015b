package importer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// A configuration is loaded in one transaction, which these keep to about a minute.
const (
	maxEndpoints = 100_000
	maxServers   = 10_000
	maxBindings  = 1_000_000
)

// The kinds of entry in a report.
const (
	endpointKind = "endpoint"
	serverKind   = "server"
)

const (
	created   = v1.ConfigAction_CONFIG_ACTION_CREATED
	updated   = v1.ConfigAction_CONFIG_ACTION_UPDATED
	unchanged = v1.ConfigAction_CONFIG_ACTION_UNCHANGED
	removed   = v1.ConfigAction_CONFIG_ACTION_REMOVED
	skipped   = v1.ConfigAction_CONFIG_ACTION_SKIPPED
)

var (
	repeatedName = &cause.Kind{
		Code: "config_repeated_name",
		EN:   "An earlier entry has the same name.",
		ZH:   "前面已有同名的条目。",
	}
	staysManaged = &cause.Kind{
		Code: "config_stays_managed",
		EN:   `The config file manages this entry. To edit it here, start serve once with the file {"mcpServers": {}}, and import again.`,
		ZH:   `此条目由配置文件管理。如需在这里编辑，请先用内容为 {"mcpServers": {}} 的配置文件启动一次 serve，再重新导入。`,
	}
)

// A loader writes one configuration to one tenant, in one transaction.
type loader struct {
	tx       *store.Store
	tenantID string
	// managed makes the tenant's managed rows equal to config. Without it, rows are only added.
	managed bool
	config  *v1.Config

	entries, notices []*v1.ConfigEntry
	// targets are the endpoints that each server is bound to.
	targets []*v1.ConfigEntry
	// fromFile holds, during an import, the ids of the rows that the config file manages.
	fromFile map[string]bool
	// rows counts what has been added.
	rows   int
	growth store.Growth
}

func (l *loader) load(ctx context.Context) (*v1.ConfigReport, error) {
	endpoints, servers := len(l.config.GetEndpoints()), len(l.config.GetServers())
	if err := cmp.Or(
		resource.Size(nil, "endpoints", endpoints, maxEndpoints),
		resource.Size(nil, "servers", servers, maxServers),
		resource.Size(nil, "endpoints × servers", endpoints*servers, maxBindings),
	); err != nil {
		return nil, err
	}
	if err := l.tx.LockConfig(ctx, l.tenantID); err != nil {
		return nil, err
	}
	if err := l.tx.LockTenantServers(ctx, l.tenantID); err != nil {
		return nil, err
	}
	for _, entry := range l.config.GetSkipped() {
		l.entries = append(l.entries, proto.CloneOf(entry))
	}
	loadEndpoints := l.importEndpoints
	if l.managed {
		loadEndpoints = l.applyEndpoints
	}
	if err := loadEndpoints(ctx); err != nil {
		return nil, err
	}
	if err := l.keepPlansFit(ctx); err != nil {
		return nil, err
	}
	if err := l.loadServers(ctx); err != nil {
		return nil, err
	}
	if err := l.loadChannels(ctx); err != nil {
		return nil, err
	}
	return &v1.ConfigReport{Entries: l.entries, Notices: slices.Concat(l.config.GetNotices(), l.notices)}, nil
}

func (l *loader) keepPlansFit(ctx context.Context) error {
	if !l.growth.Doubled(l.rows) {
		return nil
	}
	// It reads every tenant's rows, so it is not for ordinary users to set off. Quotas bound their loads.
	if tenant, err := l.tx.Tenant(ctx, l.tenantID); err != nil || !tenant.Trusted {
		return err
	}
	return l.tx.RefreshStatistics(ctx)
}

func (l *loader) report(kind, name, id string, action v1.ConfigAction) *v1.ConfigEntry {
	entry := &v1.ConfigEntry{Kind: kind, Name: name, Id: id, Action: action}
	l.entries = append(l.entries, entry)
	if l.fromFile[id] {
		entry.Cause = staysManaged.New().Cause
	}
	if action == created {
		l.rows++
	}
	return entry
}

// skip reports an entry that err, a cause, refuses. Any other error is returned, and ends the load.
func (l *loader) skip(kind, name string, err error) error {
	refusal, ok := errors.AsType[*cause.Error](err)
	if !ok {
		return err
	}
	l.report(kind, name, "", skipped).Cause = refusal.Cause
	return nil
}

// skippedEntries returns, by name, the entries of a kind that have been skipped so far.
func (l *loader) skippedEntries(kind string) map[string]*v1.ConfigEntry {
	byName := map[string]*v1.ConfigEntry{}
	for _, entry := range l.entries {
		if entry.GetKind() == kind && entry.GetAction() == skipped {
			byName[entry.GetName()] = entry
		}
	}
	return byName
}

func changedIf(changed bool) v1.ConfigAction {
	if changed {
		return updated
	}
	return unchanged
}
