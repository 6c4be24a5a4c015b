package resource

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/services/registry/store"
)

var badOrder = &cause.Kind{
	Code: "bad_order", Status: codes.InvalidArgument,
	EN: "This list cannot be ordered by %q.",
	ZH: "此列表不能按 %q 排序。",
}

// A PageRequest is any paged list request.
type PageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// A Query lists the rows of a view, whose sqlc model is Row. It pages by key, so a late page costs
// no more than the first, and an edit between two pages repeats or hides no other row. It is built at run time because
// each order and filter needs a plan of its own. Only constants may be given to it as SQL.
type Query[Row any] struct {
	View string
	// ID returns a row's id, by which rows are in order of creation.
	ID func(Row) string
	// FoldedName is nil for a view that cannot be ordered by name.
	FoldedName func(Row) string

	conditions string
	args       []any
}

// Where adds a condition, in which each "?" stands for the next of args.
func (q *Query[Row]) Where(condition string, args ...any) {
	for _, arg := range args {
		q.args = append(q.args, arg)
		condition = strings.Replace(condition, "?", fmt.Sprintf("$%d", len(q.args)), 1)
	}
	q.conditions += " AND (" + condition + ")"
}

// Search keeps the rows whose folded column contains text.
func (q *Query[Row]) Search(column, text string) {
	if folded := store.Fold(text); folded != "" {
		q.Where("strpos("+column+", ?) > 0", folded)
	}
}

// OneOf keeps the rows whose enum column holds one of values, if there are any.
func (q *Query[Row]) OneOf(column string, values []int32) {
	if len(values) > 0 {
		q.Where(column+" = ANY (?)", values)
	}
}

// Run returns one page. orderBy is "create_time" (or empty) or "name", perhaps followed by " desc".
func (q *Query[Row]) Run(ctx context.Context, st *store.Store, req PageRequest, orderBy string) (rows []Row, nextToken string, err error) {
	size, err := PageSize(req.GetPageSize())
	if err != nil {
		return nil, "", err
	}
	field, descending := strings.CutSuffix(strings.TrimSuffix(strings.TrimSpace(orderBy), " asc"), " desc")
	byName := field == "name" && q.FoldedName != nil
	if !byName && field != "" && field != "create_time" {
		return nil, "", badOrder.New(orderBy).On("order_by")
	}
	direction, beyond := " ASC", ">"
	if descending {
		direction, beyond = " DESC", "<"
	}
	order := "id" + direction
	if byName {
		order = "folded_name" + direction + ", " + order
	}

	switch after, err := PageKeys(req.GetPageToken(), 3); {
	case err != nil:
		return nil, "", err
	case after == nil:
	case after[0] != order || !store.IsID(after[1]):
		return nil, "", BadPageToken.New().On("page_token")
	case byName:
		q.Where("(folded_name, id) "+beyond+" (?, ?)", after[2], after[1])
	default:
		q.Where("id "+beyond+" ?", after[1])
	}
	sql := fmt.Sprintf("SELECT * FROM %s WHERE true%s ORDER BY %s LIMIT %d", q.View, q.conditions, order, size+1)
	// Tenants differ too much in size to share a prepared plan.
	result, _ := st.Conn.Query(ctx, sql, append([]any{pgx.QueryExecModeCacheDescribe}, q.args...)...)
	if rows, err = pgx.CollectRows(result, pgx.RowToStructByPos[Row]); err != nil {
		return nil, "", fmt.Errorf("list %s: %w", q.View, err)
	}
	rows, nextToken = CutPage(rows, size, func(row Row) []string {
		if byName {
			return []string{order, q.ID(row), q.FoldedName(row)}
		}
		return []string{order, q.ID(row), ""}
	})
	return rows, nextToken, nil
}

// Numbers converts an enum filter to what its column holds.
func Numbers[Enum ~int32](values []Enum) []int32 {
	numbers := make([]int32, len(values))
	for i, value := range values {
		numbers[i] = int32(value)
	}
	return numbers
}
