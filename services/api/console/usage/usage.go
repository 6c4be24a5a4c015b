// Package usage has the page of totals by endpoint, group, server or tool, and its CSV file.
package usage

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/usagereport"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// Mount adds the package's page and file to router.
func Mount(router *web.Router) {
	router.Private("GET /usage", show)
	router.Private("GET /usage.csv", download)
}

// A report is all that the page shows.
type report struct {
	request *v1.ListUsageRequest
	groups  []ui.Option
	list    *v1.ListUsageResponse
	refusal error // of what was typed, which stays on the page to be corrected
}

func readRequest(r *web.Request) *v1.ListUsageRequest {
	return &v1.ListUsageRequest{
		By: cmp.Or(r.Query("by"), "endpoint"), Per: r.Query("per"), StartDate: r.Query("since"), EndDate: r.Query("until"),
		TimeZone: cmp.Or(strings.TrimSpace(r.Query("zone")), r.TimeZone(), "UTC"),
		Group:    r.Query("group"), Search: r.Query("q"), PageToken: r.Query("page"),
	}
}

func show(ctx context.Context, r *web.Request) (err error) {
	shown := report{request: readRequest(r)}
	shown.list, err = r.API.Usage.ListUsage(ctx, shown.request)
	if code := status.Code(err); code == codes.InvalidArgument || code == codes.NotFound {
		shown.refusal = err
	} else if err != nil {
		return err
	}
	if shown.groups, err = groupOptions(ctx, r); err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Usage", "用量"), Section: "/calls", Back: ui.Link{Href: "/calls", Label: tr.T(ctx, "Calls", "调用")}}, page(shown))
}

// groupOptions lists the groups that have had calls, deleted ones too. ListGroups would count their endpoints.
func groupOptions(ctx context.Context, r *web.Request) ([]ui.Option, error) {
	options, chosen := []ui.Option{{Label: tr.T(ctx, "Any group", "全部分组")}}, r.Query("group")
	report, err := usagereport.Open(ctx, r.API.Usage, &v1.ListUsageRequest{By: "group", StartDate: "2000-01"})
	if err != nil {
		return nil, err
	}
	all, err := report.All(ctx)
	listed := map[string]bool{"": true}
	for _, row := range append(all.GetRows(), &v1.Usage{Name: chosen}) {
		if name := row.GetName(); !listed[name] {
			listed[name], options = true, append(options, ui.Option{Value: name, Label: name})
		}
	}
	return options, err
}

func download(ctx context.Context, r *web.Request) error {
	report, err := usagereport.Open(ctx, r.API.Usage, readRequest(r))
	if err == nil {
		report.ServeCSV(ctx, r.Writer)
	}
	return err
}

// fileAddress leads to all the rows of which the page shows some.
func (shown report) fileAddress() string {
	request := shown.request
	return ui.Href("/usage.csv", "by", request.GetBy(), "per", request.GetPer(), "since", shown.list.GetStartDate(), "until", shown.list.GetEndDate(),
		"zone", request.GetTimeZone(), "group", request.GetGroup(), "q", request.GetSearch())
}
