// Package usagereport reads every page of a usage list, and writes it as CSV.
package usagereport

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// pageSize is the largest that the registry serves.
const pageSize = 1000

// A Report is a usage list whose first page has come, so its request was a good one.
type Report struct {
	client  v1.UsageServiceClient
	request *v1.ListUsageRequest
	page    *v1.ListUsageResponse
}

// Open asks for the first page, whatever page the request names.
func Open(ctx context.Context, client v1.UsageServiceClient, request *v1.ListUsageRequest) (*Report, error) {
	request = proto.CloneOf(request)
	request.PageSize, request.PageToken = pageSize, ""
	page, err := client.ListUsage(ctx, request)
	if err != nil {
		return nil, err
	}
	request.StartDate, request.EndDate = page.GetStartDate(), page.GetEndDate() // midnight may pass between pages
	return &Report{client, request, page}, nil
}

func (r *Report) eachPage(ctx context.Context, use func([]*v1.Usage) error) (err error) {
	for page := r.page; ; {
		if err := use(page.GetRows()); err != nil || page.GetNextPageToken() == "" {
			return err
		}
		r.request.PageToken = page.GetNextPageToken()
		if page, err = r.client.ListUsage(ctx, r.request); err != nil {
			return err
		}
	}
}

// All returns the whole list as one page.
func (r *Report) All(ctx context.Context) (*v1.ListUsageResponse, error) {
	all := proto.CloneOf(r.page)
	all.Rows, all.NextPageToken = nil, ""
	return all, r.eachPage(ctx, func(rows []*v1.Usage) error {
		all.Rows = append(all.Rows, rows...)
		return nil
	})
}

// WriteCSV writes the whole list, holding one page at a time.
func (r *Report) WriteCSV(ctx context.Context, w io.Writer) error {
	// Without a byte order mark, Excel and WPS read Chinese as the machine's legacy encoding.
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	out, by := csv.NewWriter(w), cmp.Or(r.request.GetBy(), "endpoint")
	out.UseCRLF = true
	names := []string{by}
	if by == "tool" {
		names = []string{"server", "tool"}
	}
	records := [][]string{append(append([]string{"period"}, names...), "calls", "errors", "deleted", "id")}
	return r.eachPage(ctx, func(rows []*v1.Usage) error {
		for _, row := range rows {
			record := []string{cmp.Or(row.GetPeriod(), r.page.GetStartDate()+"/"+r.page.GetEndDate()), asText(row.GetName()), asText(row.GetTool())}
			records = append(records, append(record[:1+len(names)],
				strconv.FormatInt(row.GetCalls(), 10), strconv.FormatInt(row.GetErrors(), 10), strconv.FormatBool(row.GetDeleted()), row.GetId()))
		}
		err := out.WriteAll(records)
		records = nil
		return err
	})
}

// ServeCSV sends the list as a download. After a failure it breaks the connection, so that no part is taken for the whole.
func (r *Report) ServeCSV(ctx context.Context, w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="usage-%s-%s.csv"`, r.page.GetStartDate(), r.page.GetEndDate()))
	if r.WriteCSV(ctx, w) != nil {
		panic(http.ErrAbortHandler)
	}
}

var (
	// notText matches what a spreadsheet could take for a formula, a number, a date or a truth value:
	// all that starts with no letter, and a few words.
	notText = regexp.MustCompile(`(?i)^(\PL|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?[-/., ]*\d[-/., \d]*$)`)
	// innerFormula matches one after a character at which a spreadsheet may be set to begin a new cell.
	innerFormula = regexp.MustCompile(`([;\t\r\n])([ "]*[-=+@'])`)
)

// asText keeps a name text in a spreadsheet, by an apostrophe before whatever would not be.
func asText(name string) string {
	if notText.MatchString(name) {
		name = "'" + name
	}
	return innerFormula.ReplaceAllString(name, "$1'$2")
}
