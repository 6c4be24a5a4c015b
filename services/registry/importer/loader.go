package importer

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/sheet"
	"queqiao/services/registry/access"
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
	bindingKind  = "binding"
	groupKind    = "group"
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
	differs = &cause.Kind{
		Code: "config_differs",
		EN:   "You already have %q, which differs in: %s. An import changes nothing that you have, so edit it there.",
		ZH:   "你已有 %q，但以下设置不同：%s。导入不会改动已有的内容，请直接修改它。",
	}
	sameAs = &cause.Kind{
		Code: "config_same_as",
		EN:   "You already have this under the name %q, so it is not added again.",
		ZH:   "你已有此项，名称为 %q，因此不会重复添加。",
	}
	restored = &cause.Kind{
		Code: "config_restored",
		EN:   "It had been removed, and is back with its bindings, keys and history.",
		ZH:   "此条目曾被移除，现已连同绑定、密钥和历史记录一起恢复。",
	}
)

// Options say how a configuration is loaded. With none, it only adds what a tenant lacks, as an import does.
type Options struct {
	// Managed is for serve's file, whose rows the API cannot edit. It sees no other rows, and has no quota.
	Managed bool
	// Update gives a stored row its entry's settings. Without it, an entry that differs is skipped.
	Update bool
	// Prune moves to the trash the rows that no entry names, if Update may change them.
	Prune bool
	// DryRun reports what would happen, and stores nothing.
	DryRun bool
	// Apply stores nothing if an entry cannot be used, and removes no part of an entry without Prune.
	Apply bool
	// ConfirmedRemovals is how many removals Apply may make, if they are many.
	ConfirmedRemovals int
}

// Load writes config to a tenant in one transaction, within the tenant's quota and trust.
// An entry that cannot be used is reported as skipped, and the others load.
func Load(ctx context.Context, st *store.Store, tenantID string, config *v1.Config, options Options) (*v1.ConfigReport, error) {
	return run(ctx, st, loader{Options: options, tenantID: tenantID, config: config})
}

// run gives each attempt at the transaction a copy of start.
func run(ctx context.Context, st *store.Store, start loader) (*v1.ConfigReport, error) {
	return transact(ctx, st, start.DryRun, func(tx *store.Store) (*v1.ConfigReport, error) {
		l := start
		l.tx = tx
		if err := l.load(ctx); err != nil {
			return nil, err
		}
		report := &v1.ConfigReport{Entries: l.entries, Notices: l.config.GetNotices()}
		if l.Apply {
			return report, l.finishApply(report)
		}
		return report, nil
	})
}

var errDryRun = errors.New("rolled back after a dry run")

// transact runs load in a transaction. After a dry run it rolls that back, and drops the report's ids.
func transact(ctx context.Context, st *store.Store, dryRun bool, load func(tx *store.Store) (*v1.ConfigReport, error)) (report *v1.ConfigReport, err error) {
	err = st.Tx(ctx, func(tx *store.Store) (err error) {
		if report, err = load(tx); err != nil {
			return err
		}
		if !dryRun {
			auditReport(ctx, report)
			return nil
		}
		for _, entry := range report.GetEntries() {
			entry.Id = ""
		}
		return errDryRun
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return nil, err
	}
	return report, nil
}

// A loader is one attempt at Load's transaction.
type loader struct {
	Options
	reporter
	tx       *store.Store
	tenantID string
	config   *v1.Config
	// sheet takes the place of config, which is made from it.
	sheet []sheet.Row

	// restricted is set for a member who is no admin, in a trusted tenant.
	restricted bool

	// kept names what Prune would remove.
	kept []string
	// changedServers holds the ids of the servers that are new, or reached in a new way.
	changedServers map[string]bool
	// removedParts counts the bindings, values and memberships that Prune took from entries which stay.
	removedParts int
	// targets are the endpoints that each server is bound to.
	targets []*v1.ConfigEntry
	// grouped holds the names of the endpoints that have groups, and so get only the servers that they name.
	grouped map[string]bool
	// groups are the usable entries, and groupNames those of all the tenant's groups.
	groups       []groupEntry
	groupNames   []string
	defaultGroup string
	// endpointsRestored is set once an endpoint has left the trash.
	endpointsRestored bool
	growth            store.Growth
}

func checkSize(config *v1.Config) error {
	servers := len(config.GetServers())
	return cmp.Or(
		resource.Size(nil, "endpoints", len(config.GetEndpoints()), maxEndpoints),
		resource.Size(nil, "servers", servers, maxServers),
		resource.Size(nil, "endpoints × servers", withoutGroups(config)*servers, maxBindings),
	)
}

func (l *loader) load(ctx context.Context) error {
	if err := checkSize(l.config); err != nil {
		return err
	}
	if err := l.tx.LockConfig(ctx, l.tenantID); err != nil {
		return err
	}
	if err := l.tx.LockTenantServers(ctx, l.tenantID); err != nil {
		return err
	}
	tenant, err := l.tx.Tenant(ctx, l.tenantID)
	if err != nil {
		return err
	}
	l.restricted = tenant.Trusted && access.From(ctx).PublicOnly
	for _, entry := range l.config.GetSkipped() {
		l.entries = append(l.entries, proto.CloneOf(entry))
	}
	steps := []func(context.Context) error{l.fillExport, l.addGroups, l.loadEndpoints, l.keepPlansFit, l.loadServers, l.loadGroups, l.loadChannels}
	if l.sheet != nil {
		steps = []func(context.Context) error{l.fillSheet, l.addGroups, l.loadEndpoints, l.keepPlansFit, l.restoreBindings}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sees reports whether an entry may stand for a row.
func (l *loader) sees(managed bool) bool { return managed || !l.Managed }

// mayRestore reports whether a row may leave the trash. One that has its tenant's trust would
// run a command or reach a private address again, so a member who is no admin leaves it there.
func (l *loader) mayRestore(publicOnly bool) bool { return publicOnly || !l.restricted }

// mayChange reports whether a row that is in use takes its entry's settings.
func (l *loader) mayChange(managed bool) bool { return l.Update && managed == l.Managed }

// prunes reports whether something that no entry stands for is removed.
func (l *loader) prunes(name string) bool {
	if !l.Prune {
		l.kept = append(l.kept, name)
	}
	return l.Prune
}

// prunesPart is prunes for a part of an entry that stays.
func (l *loader) prunesPart(name string) bool {
	if l.Prune {
		l.removedParts++
	}
	return l.prunes(name)
}

// mayRename reports whether a row in use may take the name of an entry that has its source.
// That removes its old name, and in a sheet it is more likely a URL in the wrong row.
func (l *loader) mayRename() bool { return !l.Update || l.Prune && l.sheet == nil }

// keep reports an entry whose stored row stays as it is, although it may differ from the entry.
func (l *loader) keep(kind, name, id, storedName string, managed bool, changes []*v1.Change) *v1.ConfigEntry {
	entry := l.report(kind, name, id, unchanged)
	if len(changes) > 0 {
		const shown = 5 // keeps it to a sentence
		var en, zh []string
		for _, change := range changes[:min(len(changes), shown)] {
			en, zh = append(en, change.GetLabel()), append(zh, change.GetLabelZh())
		}
		labels := cause.Wrap(&v1.Cause{Message: strings.Join(en, ", "), MessageZh: strings.Join(zh, "、")})
		entry.Action, entry.Cause = skipped, differs.New(storedName, labels).Cause
		if l.Apply {
			entry.Cause = notTheFiles.New(storedName, labels).Cause
		}
	} else if name != storedName {
		entry.Cause = sameAs.New(storedName).Cause
	} else if managed && !l.Apply {
		entry.Cause = staysManaged.New().Cause
	}
	return entry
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

// A reporter gathers what became of each entry.
type reporter struct {
	entries []*v1.ConfigEntry
	// rows counts what has been added.
	rows int
}

func (r *reporter) report(kind, name, id string, action v1.ConfigAction) *v1.ConfigEntry {
	entry := &v1.ConfigEntry{Kind: kind, Name: name, Id: id, Action: action}
	r.entries = append(r.entries, entry)
	if action == created {
		r.rows++
	}
	return entry
}

// skip reports an entry that err, a cause, refuses. Any other error is returned, and ends the load.
func (r *reporter) skip(kind, name string, err error) error {
	refusal, ok := errors.AsType[*cause.Error](err)
	if !ok {
		return err
	}
	r.report(kind, name, "", skipped).Cause = refusal.Cause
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
