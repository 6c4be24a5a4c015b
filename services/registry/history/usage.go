package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const monthOnly = "2006-01"

var (
	badChoice = &cause.Kind{
		Code: "bad_usage_choice", Status: codes.InvalidArgument,
		EN: "%q must be one of: %s.",
		ZH: "“%s”的可选值：%s。",
	}
	badDate = &cause.Kind{
		Code: "bad_date", Status: codes.InvalidArgument,
		EN: "Write a day as 2027-01-31, or a month as 2027-01.",
		ZH: "日期请写成 2027-01-31，月份请写成 2027-01。",
	}
	datesReversed = &cause.Kind{
		Code: "dates_reversed", Status: codes.InvalidArgument,
		EN: "The first day, %s, is after the last, %s.",
		ZH: "开始日期 %s 晚于结束日期 %s。",
	}
	datesNotKept = &cause.Kind{
		Code: "dates_not_kept", Status: codes.InvalidArgument,
		EN: "There are totals from %s to %s only.",
		ZH: "只有 %s 至 %s 的用量。",
	}
	notTotalled = &cause.Kind{
		Code: "usage_not_totalled", Status: codes.InvalidArgument,
		EN: "One endpoint's usage is kept by endpoint only, and one server's by server or tool. The call history can combine them.",
		ZH: "单个接入点的用量只能按接入点查看，单个服务的只能按服务或工具查看。如需组合筛选，请使用调用记录。",
	}
	noSuchGroup = &cause.Kind{
		Code: "usage_group_not_found", Status: codes.NotFound,
		EN: "No group is named %q.",
		ZH: "找不到名为 %q 的分组。",
	}
)

// Usage implements UsageService. It reads the totals that Service.Store keeps.
type Usage struct {
	v1.UnimplementedUsageServiceServer
	History *Service
}

// ListUsage implements UsageService. Rows are in order of name, since calls that come between two pages would change any other order.
func (u *Usage) ListUsage(ctx context.Context, req *v1.ListUsageRequest) (*v1.ListUsageResponse, error) {
	size, err := resource.PageSize(req.GetPageSize())
	if err != nil {
		return nil, err
	}
	p, err := newPeriods(req)
	if err != nil {
		return nil, err
	}
	query, err := usageQuery(access.From(ctx).TenantID, req)
	if err != nil {
		return nil, err
	}
	query.MaxRows = size + 1
	resp := &v1.ListUsageResponse{StartDate: p.first.Format(time.DateOnly), EndDate: p.last.Format(time.DateOnly)}
	return resp, u.History.store.TxPlanned(ctx, func(tx *store.Store) (err error) {
		if query.Scope, err = usageScope(ctx, tx, query.TenantID, req.GetGroup()); err != nil {
			return err
		}
		if err := narrowSearch(ctx, tx, &query); err != nil {
			return fmt.Errorf("search the names of usage: %w", err)
		}
		if query.Names == nil {
			if err := tx.AvoidSorting(ctx); err != nil {
				return err
			}
		}
		rows, err := tx.UsageRows(ctx, within(query, p.bounds))
		if err != nil {
			return fmt.Errorf("list usage: %w", err)
		}
		rows, resp.NextPageToken = resource.CutPage(rows, size, func(row db.UsageRowsRow) []string {
			return []string{row.FoldedName, row.Key, row.Tool, strconv.Itoa(int(row.Start))}
		})
		if resp.Rows, err = showUsage(ctx, tx, query.TenantID, rows, p); err != nil {
			return err
		}
		totals, err := tx.UsageRows(ctx, within(totalQuery(query), []int32{p.bounds[0], p.bounds[len(p.bounds)-1]}))
		if len(totals) > 0 {
			resp.TotalCalls, resp.TotalErrors = totals[0].Calls, totals[0].Errors
		}
		return err
	})
}

// narrowSearch spares a search the walk through every name. It names the matches if they are few, and else skips to the first.
func narrowSearch(ctx context.Context, tx *store.Store, query *db.UsageRowsParams) error {
	const few = 200                                     // whose totals take no longer to sum than a large page's
	if query.Search == "" || query.Kind != "endpoint" { // the other kinds have far fewer names
		return nil
	}
	names, err := tx.UsageNames(ctx, db.UsageNamesParams{TenantID: query.TenantID, Kind: query.Kind, Search: query.Search, FromName: query.AfterName, MaxRows: few + 1})
	if len(names) <= few {
		query.Names = append([]string{}, names...) // nil would match every name
	} else if names[0] != query.AfterName {
		query.AfterName, query.AfterKey, query.AfterStart = names[0], noID, 0
	}
	return err
}

// usageQuery reads all of a request but its dates and its group.
func usageQuery(tenantID string, req *v1.ListUsageRequest) (db.UsageRowsParams, error) {
	query := db.UsageRowsParams{
		TenantID: tenantID, Kind: cmp.Or(req.GetBy(), "endpoint"), Key: optional(cmp.Or(req.GetEndpointId(), req.GetServerId())),
		Search: store.Fold(store.Text(req.GetSearch())), AfterKey: noID,
	}
	switch kinds := []string{"endpoint", "group", "server", "tool"}; {
	case !slices.Contains(kinds, query.Kind):
		return query, badChoice.New("by", strings.Join(kinds, ", ")).On("by")
	case req.GetEndpointId() != "" && query.Kind != "endpoint", req.GetServerId() != "" && query.Kind != "server" && query.Kind != "tool":
		return query, notTotalled.New().On("by")
	case query.Key != nil && !store.IsID(*query.Key):
		return query, store.NotFound.New()
	}
	keys, err := resource.PageKeys(req.GetPageToken(), 4)
	if keys == nil {
		return query, err
	}
	start, err := strconv.ParseInt(keys[3], 10, 32)
	if err != nil || !store.IsID(keys[1]) {
		return query, resource.BadPageToken.New().On("page_token")
	}
	query.AfterName, query.AfterKey, query.AfterTool, query.AfterStart = keys[0], keys[1], keys[2], int32(start)
	return query, nil
}

// totalQuery asks for the one row that sums all of a query's.
func totalQuery(of db.UsageRowsParams) db.UsageRowsParams {
	total := db.UsageRowsParams{TenantID: of.TenantID, Kind: of.Kind, Scope: of.Scope, Key: of.Key, AfterKey: noID, MaxRows: 1}
	if of.Key == nil {
		total.Kind = "all"
	} else if of.Kind == "tool" {
		total.Kind = "server"
	}
	return total
}

// within limits a query to the periods between bounds.
func within(query db.UsageRowsParams, bounds []int32) db.UsageRowsParams {
	query.Bounds, query.CutDays = bounds, []int32{}
	query.FirstDay, query.LastDay = bounds[0]/quartersPerDay, (bounds[len(bounds)-1]-1)/quartersPerDay
	for _, bound := range bounds {
		if bound%quartersPerDay != 0 {
			query.CutDays = append(query.CutDays, bound/quartersPerDay)
		}
	}
	return query
}

// usageScope returns the id of the named group, even of a deleted one, and noID for the whole tenant.
func usageScope(ctx context.Context, tx *store.Store, tenantID, group string) (string, error) {
	if group == "" {
		return noID, nil
	}
	id, err := tx.UsageGroupID(ctx, tenantID, store.Fold(store.Text(group)))
	if store.IsMissing(err) {
		return "", noSuchGroup.New(group).On("group")
	}
	return id, err
}

func showUsage(ctx context.Context, tx *store.Store, tenantID string, rows []db.UsageRowsRow, p periods) ([]*v1.Usage, error) {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.Key
	}
	living, err := tx.LivingUsageKeys(ctx, tenantID, slices.Compact(ids))
	if err != nil {
		return nil, fmt.Errorf("find what still exists: %w", err)
	}
	shown := make([]*v1.Usage, len(rows))
	for i, row := range rows {
		shown[i] = &v1.Usage{
			Period: p.labels[row.Start], Id: shownID(row.Key), Name: row.Name, Tool: row.Tool,
			Deleted: row.Key != noID && !slices.Contains(living, row.Key), Calls: row.Calls, Errors: row.Errors,
		}
	}
	return shown, nil
}

// periods are a request's dates, cut into days or months, or left whole.
type periods struct {
	first, last time.Time // dates, as calendar.Date gives them
	// bounds are the quarters at which the periods begin, and then the end of the last.
	bounds []int32
	labels map[int32]string
}

func newPeriods(req *v1.ListUsageRequest) (p periods, err error) {
	zone := calendar.Zone(req.GetTimeZone())
	if zone == nil {
		return p, calendar.BadZone.New().On("time_zone")
	}
	layout, known := map[string]string{"": "", "day": time.DateOnly, "month": monthOnly}[req.GetPer()]
	if !known {
		return p, badChoice.New("per", "day, month").On("per")
	}
	if p.first, p.last, err = keptDates(req, calendar.Date(time.Now(), zone)); err != nil {
		return p, err
	}
	p.labels = map[int32]string{}
	for date := p.first; !date.After(p.last); date = date.AddDate(0, 0, 1) {
		if label := date.Format(layout); date.Equal(p.first) || label != date.AddDate(0, 0, -1).Format(layout) {
			start := calendar.QuarterOf(calendar.Start(date, zone))
			p.bounds, p.labels[start] = append(p.bounds, start), label
		}
	}
	p.bounds = append(p.bounds, calendar.QuarterOf(calendar.Start(p.last.AddDate(0, 0, 1), zone)))
	return p, nil
}

// keptDates returns the first and last of the dates that a request asks for and that have totals.
func keptDates(req *v1.ListUsageRequest, today time.Time) (first, last time.Time, err error) {
	if _, last, err = readDates(cmp.Or(req.GetEndDate(), today.Format(time.DateOnly))); err != nil {
		return first, last, badDate.New().On("end_date")
	}
	if first, _, err = readDates(cmp.Or(req.GetStartDate(), last.Format(monthOnly))); err != nil {
		return first, last, badDate.New().On("start_date")
	}
	oldest := today.AddDate(0, 0, -usageDays)
	switch {
	case first.After(last):
		return first, last, datesReversed.New(first.Format(time.DateOnly), last.Format(time.DateOnly)).On("start_date")
	case first.After(today) || last.Before(oldest):
		return first, last, datesNotKept.New(oldest.Format(time.DateOnly), today.Format(time.DateOnly)).On("start_date")
	}
	if first.Before(oldest) {
		first = oldest
	}
	if last.After(today) {
		last = today
	}
	return first, last, nil
}

// readDates returns the first and last dates of a day or a month.
func readDates(text string) (first, last time.Time, err error) {
	text = strings.TrimSpace(text)
	if first, err = time.Parse("2006-1", text); err == nil {
		return first, first.AddDate(0, 1, -1), nil
	}
	first, err = time.Parse("2006-1-2", text)
	return first, first, err
}
