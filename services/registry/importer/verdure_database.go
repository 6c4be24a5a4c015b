package importer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"queqiao/pkg/netguard"
)

const (
	// maxRows, for each table, keeps the one transaction to minutes and the report within a message.
	maxRows = 100_000
	// connectTimeout ends the wait for a host that drops packets.
	connectTimeout = 10 * time.Second
)

var (
	badDatabaseURL = verdureFault("bad_url",
		"Give Verdure's database as postgres://USER:PASSWORD@HOST:PORT/DATABASE.",
		"请以 postgres://用户:密码@主机:端口/数据库 的形式填写 Verdure 的数据库。")
	unreachable = verdureFault("unreachable", "Verdure's database cannot be reached. %s", "无法连接 Verdure 的数据库。%s")
	refused     = verdureFault("refused",
		"Verdure's database refused (SQLSTATE %s). Check the user, password and database name, and that the user may read its tables.",
		"Verdure 的数据库拒绝了请求（SQLSTATE %s）。请检查用户、密码和数据库名，并确认该用户可以读取各表。")
	notVerdure = verdureFault("no_table",
		"The database has no table %q with Verdure's columns. Check the database name and the table prefix.",
		"数据库中没有含 Verdure 各列的表 %q，请检查数据库名和表前缀。")
	tooManyRows = verdureFault("too_many_rows", "The table %q has more rows than the limit of %d.", "表 %q 的行数超过 %d 的上限。")
)

// Verdure's rows. Its stored tools are left behind, because discovery finds them afresh.
type (
	endpointRow struct {
		ID, UserID, Name, Description, Address string
		Enabled                                bool
	}
	serverRow struct {
		ID, UserID, Name, Description, Endpoint, Protocol, AuthType, AuthConfig string
		Public                                                                  bool
	}
	bindingRow struct {
		ID, UserID, EndpointID, ServerID, SelectedTools string
		Active                                          bool
	}
	tables struct {
		endpoints []endpointRow
		servers   []serverRow
		bindings  []bindingRow
	}
)

// readDatabase reads one snapshot, so a Verdure that is still running leaves no half-made change in it.
func readDatabase(ctx context.Context, databaseURL, prefix string) (all tables, err error) {
	config, err := pgx.ParseConfig(databaseURL)
	if err != nil || !strings.Contains(databaseURL, "://") { // its message quotes the URL
		return all, badDatabaseURL.New().On("database_url")
	}
	config.ConnectTimeout = connectTimeout
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return all, explainDatabase(err, "")
	}
	defer conn.Close(ctx)
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return all, explainDatabase(err, "")
	}
	all.endpoints, err = readTable[endpointRow](ctx, tx, prefix+"xiaozhi_mcp_endpoints",
		"IsEnabled", "Id", "UserId", "Name", "Description", "Address")
	if err == nil {
		all.servers, err = readTable[serverRow](ctx, tx, prefix+"mcp_service_configs",
			"IsPublic", "Id", "UserId", "Name", "Description", "Endpoint", "Protocol", "AuthenticationType", "AuthenticationConfig")
	}
	if err == nil {
		all.bindings, err = readTable[bindingRow](ctx, tx, prefix+"mcp_service_bindings",
			"IsActive", "Id", "UserId", "XiaozhiMcpEndpointId", "McpServiceConfigId", "SelectedToolNames")
	}
	return all, err
}

// readTable fills a Row with the text columns, then the flag. Ids are UUIDv7, so the oldest row comes first.
func readTable[Row any](ctx context.Context, tx pgx.Tx, table, flag string, texts ...string) ([]Row, error) {
	var columns strings.Builder
	for _, text := range texts {
		fmt.Fprintf(&columns, "coalesce(%s::text, ''), ", pgx.Identifier{text}.Sanitize())
	}
	query := fmt.Sprintf(`SELECT %s coalesce(%s, false) FROM %s ORDER BY "Id" LIMIT %d`,
		columns.String(), pgx.Identifier{flag}.Sanitize(), pgx.Identifier{table}.Sanitize(), maxRows+1)
	found, _ := tx.Query(ctx, query) // CollectRows returns its error
	rows, err := pgx.CollectRows(found, pgx.RowToStructByPos[Row])
	if err != nil {
		return nil, explainDatabase(err, table)
	}
	if len(rows) > maxRows {
		return nil, tooManyRows.New(table, maxRows)
	}
	return rows, nil
}

// explainDatabase words an error without the driver's text, which names the host and the user.
func explainDatabase(err error, table string) error {
	const undefinedTable, undefinedColumn = "42P01", "42703"
	switch answer, answered := errors.AsType[*pgconn.PgError](err); {
	case !answered:
		return unreachable.New(netguard.Explain(err)).On("database_url")
	case answer.Code == undefinedTable || answer.Code == undefinedColumn:
		return notVerdure.New(table).On("table_prefix")
	default:
		return refused.New(answer.Code).On("database_url")
	}
}
