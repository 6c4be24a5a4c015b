package importer

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/sheet"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server"
)

var (
	groupsOutside = &cause.Kind{
		Code: "check_groups_outside",
		EN:   "These groups are not in the file, so they must exist already: %s.",
		ZH:   "以下分组不在文件中，因此必须事先存在：%s。",
	}
	endpointsOutside = &cause.Kind{
		Code: "check_endpoints_outside",
		EN:   "The file gives no URL for these endpoints, so they must exist already: %s.",
		ZH:   "文件没有给出以下接入点的地址，因此它们必须事先存在：%s。",
	}
	partlyChecked = &cause.Kind{
		Code: "check_stored_values",
		EN:   "These use ${stored}, so only `queqiao apply --dry-run` can check all their settings: %s.",
		ZH:   "以下条目使用了 ${stored}，只有 `queqiao apply --dry-run` 才能完整检查它们的设置：%s。",
	}
)

// A checker gives entries the checks of a load that need no database.
type checker struct {
	loader
	faulty map[[2]string]bool // by kind and name
	// unknown holds the names that only the database can vouch for, by the notice that says so.
	unknown map[*cause.Kind][]string
}

func newChecker(config *v1.Config) *checker {
	return &checker{loader: loader{config: config}, faulty: map[[2]string]bool{}, unknown: map[*cause.Kind][]string{}}
}

// Check reports, as skipped, each entry that every tenant would refuse, with its first fault. Those that the file's
// reader skipped are not repeated. Its notices say what depends on the tenant. An error is a fault of the whole.
func Check(config *v1.Config) (*v1.ConfigReport, error) {
	if err := checkSize(config); err != nil {
		return nil, err
	}
	c := newChecker(config)
	c.checkEndpoints()
	c.checkServers()
	c.checkGroups()
	c.checkChannels()
	return c.finish(), nil
}

// CheckSheet is Check for a spreadsheet's rows.
func CheckSheet(rows []sheet.Row) *v1.ConfigReport {
	c := newChecker(nil)
	seen, holders := map[string]int{}, map[string]string{}
	for _, row := range rows {
		name, err := checkRow(row, seen)
		var settings endpoint.Settings
		if err == nil {
			settings, err = endpoint.Check(row.Endpoint)
		}
		if holder := holders[settings.Agent()]; err == nil && holder != "" {
			err = sameAgent.New(holder)
		}
		switch {
		case err != nil:
			entry := c.report(endpointKind, name, "", skipped)
			entry.Cause, entry.Row = cause.Of(err), int32(row.Number)
		case settings.URL() == "":
			c.doubt(endpointsOutside, name)
		default:
			holders[settings.Agent()] = name
		}
		c.doubt(groupsOutside, row.Endpoint.GetGroups()...)
	}
	return c.finish()
}

func (c *checker) fault(kind, name string, err error) {
	if entry := [2]string{kind, name}; err != nil && !c.faulty[entry] {
		c.faulty[entry] = true
		c.report(kind, name, "", skipped).Cause = cause.Of(err)
	}
}

func (c *checker) doubt(notice *cause.Kind, names ...string) {
	c.unknown[notice] = append(c.unknown[notice], names...)
}

func (c *checker) finish() *v1.ConfigReport {
	report := &v1.ConfigReport{Entries: c.entries}
	for _, notice := range []*cause.Kind{groupsOutside, endpointsOutside, partlyChecked} {
		if names := slices.Compact(slices.Sorted(slices.Values(c.unknown[notice]))); len(names) > 0 {
			report.Notices = append(report.Notices, &v1.ConfigEntry{Kind: "file", Cause: notice.New(shortList(names)).Cause})
		}
	}
	return report
}

// isWhole reports whether settings can be checked, as those of an export that stand for stored values cannot.
func (c *checker) isWhole(name string, settings proto.Message) bool {
	if c.config.GetExported() && configfile.Unmark(proto.Clone(settings), settings.ProtoReflect().New().Interface()) != nil {
		c.doubt(partlyChecked, name)
		return false
	}
	return true
}

// once returns repeatedName from the second time that it is given a name.
func once(seen map[string]bool, name string) error {
	if seen[name] {
		return repeatedName.New()
	}
	seen[name] = true
	return nil
}

func (c *checker) checkEndpoints() {
	named, groups := map[string]bool{}, map[string]bool{}
	for _, given := range c.config.GetGroups() {
		groups[resource.Clean(&v1.Group{Name: given.GetName()}).GetName()] = true
	}
	for name := range c.unreadable(groupKind) {
		groups[name] = true
	}
	for _, given := range c.config.GetEndpoints() {
		if !c.isWhole(given.GetName(), given) {
			continue
		}
		settings, err := endpoint.Check(given)
		c.fault(endpointKind, given.GetName(), cmp.Or(err, once(named, settings.Name())))
		c.doubt(groupsOutside, slices.DeleteFunc(slices.Clone(settings.Groups()), func(name string) bool { return groups[name] })...)
	}
}

// unreadable returns the names of the entries of a kind that the file's reader skipped.
func (c *checker) unreadable(kind string) map[string]*v1.ConfigEntry {
	return (&loader{reporter: reporter{entries: c.config.GetSkipped()}}).skippedEntries(kind)
}

func (c *checker) checkServers() {
	named, tokens, inUse := map[string]bool{}, map[string]bool{}, map[string]toolset.Names{}
	for _, given := range c.config.GetServers() {
		name := given.GetServer().GetName()
		if !given.GetNamedOnly() && c.isWhole(name, given.GetServer()) {
			settings, err := server.Check(c.withToolDefaults(given))
			c.fault(serverKind, name, cmp.Or(err, once(named, settings.Name()), server.CheckDialInToken(given.GetDialInToken(), tokens)))
			tokens[given.GetDialInToken()] = true
		}
		bindings := append([]*v1.Binding{given.GetBinding()}, slices.Collect(maps.Values(given.GetEndpointBindings()))...)
		if !c.checkBindings(serverKind, name, bindings) {
			continue
		}
		unbound := c.withoutCommonBinding(given)
		for _, e := range c.config.GetEndpoints() {
			own := given.GetEndpointBindings()[e.GetName()]
			if own == nil && len(e.GetGroups()) == 0 && !unbound[e.GetName()] {
				own = given.GetBinding()
			}
			if inUse[e.GetName()] == nil {
				inUse[e.GetName()] = toolset.Names{}
			}
			c.fault(serverKind, name, claimRenames(inUse[e.GetName()], name, own))
		}
	}
}

// checkBindings reports whether any of an entry's bindings renames a tool.
func (c *checker) checkBindings(kind, name string, bindings []*v1.Binding) (renames bool) {
	checked := map[*v1.Binding]bool{nil: true}
	for _, b := range bindings {
		if !checked[b] && c.isWhole(name, b) {
			_, err := binding.Check(b)
			c.fault(kind, name, err)
			checked[b], renames = true, renames || len(toolset.Renames(b)) > 0
		}
	}
	return renames
}

// claimRenames adds the names that a binding, which may be nil, asks for. Its other tools are known only after discovery.
func claimRenames(inUse toolset.Names, serverName string, b *v1.Binding) (clash error) {
	if len(toolset.Renames(b)) == 0 {
		return nil
	}
	undiscovered, named := &toolset.Server{ID: serverName, Name: serverName}, proto.CloneOf(b)
	named.Naming, clash = inUse.Give(undiscovered, nil, b)
	inUse.Add(undiscovered, named)
	return clash
}

func (c *checker) checkGroups() {
	named, endpoints, unreadable := map[string]bool{}, map[string]*v1.Endpoint{}, c.unreadable(endpointKind)
	for _, given := range c.config.GetEndpoints() {
		endpoints[given.GetName()] = given
	}
	for others, given := range c.config.GetGroups() {
		name, inUse := given.GetName(), toolset.Names{}
		if c.isWhole(name, given) {
			settings, err := group.Check(given)
			c.fault(groupKind, name, cmp.Or(err, once(named, settings.Name()), group.CheckRoom(others)))
		}
		for _, serverName := range slices.Sorted(maps.Keys(given.GetBindings())) {
			c.fault(groupKind, name, claimRenames(inUse, serverName, given.GetBindings()[serverName]))
		}
		for _, staged := range given.GetStage().GetEndpointIds() {
			switch e := endpoints[staged]; {
			case e != nil && !slices.Contains(e.GetGroups(), name):
				c.fault(groupKind, name, group.StrayEndpoint.New(staged).On("stage"))
			case e == nil && unreadable[staged] == nil:
				c.doubt(endpointsOutside, staged)
			}
		}
	}
}

func (c *checker) checkChannels() {
	named := map[string]bool{}
	if hook := c.config.GetWebhook(); hook != nil {
		c.fault(webhookKind, alerts.WebhookName, cmp.Or(alerts.Check(alerts.FromWebhook(hook), 0), once(named, alerts.WebhookName)))
	}
	for _, given := range c.config.GetChannels() {
		if name := given.GetName(); c.isWhole(name, given) {
			c.fault(channelKind, name, cmp.Or(alerts.Check(given, len(named)), once(named, name)))
		}
	}
}
