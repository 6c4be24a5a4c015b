package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"queqiao/services/registry/registrytest"
)

func TestAUsageSearchFindsEveryMatchOnce(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	tenant := r.Operator(t)
	r.Exec(t, `SELECT add_usage($2, array_agg($1::uuid), array_agg(md5(i::text)::uuid), array_agg($1::uuid), array_agg('t'::text),
		array_agg(1), array_agg(0), array_agg(1)) FROM generate_series(1, 600) i`, tenant.ID, time.Now().Unix()/900-1)
	r.Exec(t, `UPDATE usage_subjects SET name = 'toy-' || i, folded_name = 'toy-' || i FROM generate_series(1, 600) i WHERE key = md5(i::text)::uuid`)
	for _, search := range []string{"toy", "5", "-59", "none"} { // many matches, few, or many that become few
		var want, got []string
		for i := 1; i <= 600; i++ {
			if name := fmt.Sprint("toy-", i); strings.Contains(name, search) {
				want = append(want, name)
			}
		}
		for req := (&usageRequest{Search: search, StartDate: "2000-01", PageSize: 150}); ; {
			page := listUsage(t, tenant, req).ok(t)
			for _, row := range page.GetRows() {
				got = append(got, row.GetName())
			}
			if req.PageToken = page.GetNextPageToken(); req.PageToken == "" {
				break
			}
		}
		slices.Sort(want)
		same(t, search, got, want)
	}
}
