package importer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/sheet"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/resource"
)

var (
	needsURL = &cause.Kind{
		Code: "sheet_no_url",
		EN:   "No endpoint has this name yet, so the row needs a URL.",
		ZH:   "还没有此名称的接入点，因此这一行必须填写地址。",
	}
	repeatedRow = &cause.Kind{
		Code: "sheet_repeated_name",
		EN:   "Row %d has the same name.",
		ZH:   "与第 %d 行的名称相同。",
	}
)

// fillSheet makes the configuration: each row's cells, laid over the stored endpoint of its name.
func (l *loader) fillSheet(ctx context.Context) error {
	storedNamed, err := l.endpointsByName(ctx)
	if err != nil {
		return err
	}
	l.config = &v1.Config{}
	seen, spellings := map[string]int{}, map[string]bool{}
	var storedOnes, rows []*v1.Endpoint
	for _, row := range l.sheet {
		name, fault := checkRow(row, seen)
		stored, err := storedNamed(name)
		if err = cmp.Or(fault, err); err == nil && stored == nil && row.Endpoint.GetUrl() == "" {
			err = needsURL.New()
		}
		if problem, ok := errors.AsType[*cause.Error](err); ok {
			entry := l.report(endpointKind, name, "", skipped)
			entry.Cause, entry.Row = problem.Cause, int32(row.Number)
		} else if err != nil {
			return err
		} else {
			storedOnes, rows = append(storedOnes, stored), append(rows, row.Endpoint)
			for variable := range stored.GetVars() {
				spellings[variable] = true
			}
		}
	}
	renamed := respell(l.sheet[0].Endpoint.GetVars(), spellings)
	for i, row := range rows {
		l.config.Endpoints = append(l.config.Endpoints, layOver(storedOnes[i], row, renamed))
	}
	return nil
}

// checkRow cleans a row's name, and adds it to seen, which holds the first row of each name.
func checkRow(row sheet.Row, seen map[string]int) (name string, fault error) {
	name = resource.Clean(&v1.Endpoint{Name: row.Endpoint.GetName()}).GetName()
	if row.Problem != nil {
		fault = row.Problem
	} else if seen[name] != 0 {
		fault = repeatedRow.New(seen[name])
	}
	row.Endpoint.Name, seen[name] = name, cmp.Or(seen[name], row.Number)
	return name, fault
}

// respell returns, by column, the variable in use that differs from it only in letter case.
// A sheet that comes back with "Child" for "child" would otherwise leave the old values in force.
func respell(columns map[string]string, inUse map[string]bool) map[string]string {
	renamed := map[string]string{}
	for _, variable := range slices.Sorted(maps.Keys(inUse)) {
		_, hasColumn := columns[variable]
		for _, column := range slices.Sorted(maps.Keys(columns)) {
			if !hasColumn && !inUse[column] && renamed[column] == "" && strings.EqualFold(column, variable) {
				renamed[column], hasColumn = variable, true
			}
		}
	}
	return renamed
}

// layOver changes stored, which may be nil. An empty URL or list of groups changes nothing, and an empty variable is removed.
func layOver(stored, row *v1.Endpoint, renamed map[string]string) *v1.Endpoint {
	next := cmp.Or(stored, &v1.Endpoint{})
	next.Name, next.Url = row.GetName(), cmp.Or(row.GetUrl(), next.GetUrl())
	if len(row.GetGroups()) > 0 {
		next.Groups = row.GetGroups()
	}
	if next.Vars == nil {
		next.Vars = map[string]string{}
	}
	for column, value := range row.GetVars() {
		next.Vars[cmp.Or(renamed[column], column)] = value // endpoint.Check drops the empty ones
	}
	return next
}

// endpointsByName returns a function that gives the stored settings which an entry of some name stands for, or nil.
func (l *loader) endpointsByName(ctx context.Context) (func(name string) (*v1.Endpoint, error), error) {
	if _, err := l.tx.LockTenant(ctx, l.tenantID); err != nil {
		return nil, err
	}
	// What is read here is written back, so an edit must not come between.
	if err := l.tx.LockTenantEndpoints(ctx, l.tenantID); err != nil {
		return nil, err
	}
	rows, err := l.storedEndpoints(ctx)
	named := byName(rows, func(c *storedEndpoint) bool { return l.mayChange(c.row.Managed) })
	return func(name string) (*v1.Endpoint, error) {
		c, err := named(name)
		if c == nil {
			return nil, err
		}
		return endpoint.Stored(l.tx, c.row)
	}, err
}
