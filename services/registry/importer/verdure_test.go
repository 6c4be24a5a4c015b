package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"queqiao/internal/pgtest"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

const issuer = "https://sso.test/realms/makers"

// schema has the columns of Verdure's entity mappings that the import reads, and one that it does not.
const schema = `
CREATE TABLE verdure_xiaozhi_mcp_endpoints ("Id" varchar(36) PRIMARY KEY, "UserId" varchar(450) NOT NULL, "Name" varchar(200) NOT NULL,
	"Address" varchar(500) NOT NULL, "IsEnabled" boolean NOT NULL, "Description" varchar(1000), "CreatedAt" timestamptz NOT NULL DEFAULT now());
CREATE TABLE verdure_mcp_service_configs ("Id" varchar(36) PRIMARY KEY, "UserId" varchar(450) NOT NULL, "Name" varchar(200) NOT NULL,
	"Endpoint" varchar(500) NOT NULL, "IsPublic" boolean NOT NULL, "Protocol" varchar(50), "AuthenticationType" varchar(50),
	"AuthenticationConfig" varchar(2000), "Description" varchar(1000));
CREATE TABLE verdure_mcp_service_bindings ("Id" varchar(36) PRIMARY KEY, "UserId" varchar(450) NOT NULL, "XiaozhiMcpEndpointId" varchar(36) NOT NULL,
	"McpServiceConfigId" varchar(36) NOT NULL, "IsActive" boolean NOT NULL, "SelectedToolNames" varchar(4000));`

const twoUsers = `
INSERT INTO verdure_xiaozhi_mcp_endpoints VALUES
	('e1', 'ann', '厨房', 'wss://x.test/mcp?token=SECRET1', true), ('e2', 'ann', '厨房', 'wss://x.test/mcp?token=SECRET2', false),
	('e3', 'bob', 'desk', 'wss://x.test/mcp?token=SECRET3', true), ('e4', 'bob', 'blank', '', true), ('e5', '', 'stray', 'wss://x.test/mcp?token=5', true);
INSERT INTO verdure_mcp_service_configs VALUES
	('s1', 'ann', 'weather', 'https://w.test/sse', true, 'sse', 'Bearer', '{"type":"bearer","token":"SECRET"}'),
	('s2', 'ann', 'diary', 'https://d.test/mcp', false, 'stdio', NULL, NULL),
	('s3', 'bob', 'weather', 'https://b.test/mcp', false, NULL, 'none', ''),
	('s4', 'bob', 'command', 'rm -rf SECRET', false, 'stdio', NULL, NULL),
	('s5', 'bob', 'garbled', 'https://g.test', false, 'http', 'basic', '{SECRET');
INSERT INTO verdure_mcp_service_bindings VALUES
	('b1', 'ann', 'e1', 's1', true, '["now","week"]'), ('b2', 'ann', 'e2', 's2', false, NULL),
	('b3', 'bob', 'e3', 's1', true, '["now"]'), ('b4', 'bob', 'e3', 's2', true, '["read"]'),
	('b5', 'bob', 'e3', 'gone', true, '[]'), ('b6', 'bob', 'e1', 's3', true, '[]'),
	('b7', 'bob', 'e3', 's4', true, '[]'), ('b8', 'bob', 'e3', 's3', true, 'now');`

const twoUsersReport = `endpoint stray SKIPPED verdure_no_owner
user ann CREATED
endpoint 厨房 CREATED
endpoint 厨房 (2) CREATED
server weather CREATED
server diary CREATED
user bob CREATED
endpoint blank SKIPPED endpoint_url_scheme
endpoint desk CREATED
server garbled SKIPPED verdure_bad_auth
server command SKIPPED server_url
server weather CREATED
binding weather → 厨房 CREATED
binding diary → 厨房 (2) CREATED
server weather (2) CREATED
binding weather → desk CREATED
binding diary → desk SKIPPED verdure_private_server
binding b5 SKIPPED verdure_orphan
binding weather → 厨房 SKIPPED verdure_foreign_endpoint
binding command → desk SKIPPED verdure_end_skipped
binding weather → desk SKIPPED verdure_bad_selection
`

func newVerdure(t testing.TB, sql string) (databaseURL string) {
	databaseURL = pgtest.NewDB(t)
	conn, err := pgx.Connect(t.Context(), databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
	return databaseURL
}

func run(t testing.TB, r *registrytest.Registry, request *v1.ImportVerdureRequest) (report *v1.ConfigReport, summary string) {
	t.Helper()
	request.Issuer = issuer
	report, err := v1.NewVerdureServiceClient(r.Operator(t).Conn).ImportVerdure(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range report.GetEntries() {
		action := strings.TrimPrefix(entry.GetAction().String(), "CONFIG_ACTION_")
		summary += strings.TrimSpace(strings.Join([]string{entry.GetKind(), entry.GetName(), action, entry.GetCause().GetCode()}, " ")) + "\n"
	}
	return report, summary
}

func query(t *testing.T, r *registrytest.Registry, sql string) (text string) {
	t.Helper()
	if err := r.DB.QueryRow(t.Context(), sql).Scan(&text); err != nil {
		t.Fatal(err)
	}
	return text
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestImportsEachUsersOwnAndReportsTheRest(t *testing.T) {
	t.Parallel()
	r, from := registrytest.Start(t), newVerdure(t, schema+twoUsers)
	const counts = `SELECT concat_ws(' ', (SELECT count(*) FROM users), (SELECT count(*) FROM endpoints), (SELECT count(*) FROM servers), (SELECT count(*) FROM bindings))`

	_, summary := run(t, r, &v1.ImportVerdureRequest{DatabaseUrl: from, DryRun: true})
	expect(t, "dry run", summary, twoUsersReport)
	expect(t, "rows after a dry run", query(t, r, counts), "0 0 0 0")

	report, summary := run(t, r, &v1.ImportVerdureRequest{DatabaseUrl: from})
	expect(t, "import", summary, twoUsersReport)
	if strings.Contains(report.String()+r.Log.String(), "SECRET") {
		t.Errorf("a secret is in the report or the log:\n%v\n%s", report, r.Log)
	}
	expect(t, "bindings", query(t, r, `
		SELECT string_agg(concat_ws(' ', t.owner_id, t.trusted, e.name, e.enabled, s.name, s.id IN (SELECT id FROM server_listings WHERE published), s.listing_id IS NOT NULL, b.enabled), '; ' ORDER BY b.id)
		FROM bindings b JOIN endpoints e ON e.id = b.endpoint_id JOIN servers s ON s.id = b.server_id JOIN tenants t ON t.id = b.tenant_id`),
		"ann f 厨房 t weather t f t; ann f 厨房 (2) f diary f f f; bob f desk t weather (2) f t t")

	r.Exec(t, `UPDATE server_listings SET offered = false, published = false`)
	if _, summary = run(t, r, &v1.ImportVerdureRequest{DatabaseUrl: from}); strings.Contains(summary, "CREATED") {
		t.Errorf("a second import added:\n%s", summary)
	}
	expect(t, "rows", query(t, r, counts), "2 3 4 3")
	expect(t, "published again", query(t, r, `SELECT count(*)::text FROM server_listings WHERE published`), "0")
}

func TestServersAreSentWhatVerdureSentThem(t *testing.T) {
	t.Parallel()
	cases := [][3]string{
		{"bearer", `{"Token":"t","HeaderName":"authorization"}`, `bearer:{token:"t"}`},
		{"bearer", `{"TOKEN":"t","headerName":"X-Token"}`, `api_key:{key:"t"header:"X-Token"}`},
		{"Basic", `{"username":"u","password":"p"}`, `basic:{username:"u"password:"p"}`},
		{"apikey", `{"apiKey":"k","headerName":"H","prefix":"Key "}`, `api_key:{key:"k"header:"H"prefix:"Key"}`},
		{"apikey", `{"ApiKey":"k","Prefix":"key="}`, `api_key:{key:"key=k"}`},
		{"oauth2", `{"ClientId":"i","ClientSecret":"s","GrantType":"client_credentials"}`, `client_credentials:{}`},
		{"oauth2", `{"ClientId":"i","Scope":"a b","TokenEndpoint":null}`, `authorization_code:{}`},
	}
	sql := strings.ReplaceAll(schema, "verdure_", "")
	for i, c := range cases {
		sql += fmt.Sprintf(`INSERT INTO mcp_service_configs VALUES ('%d', 'ann', 's', 'https://a.test', false, NULL, '%s', '%s');`, i, c[0], c[1])
	}
	r := registrytest.Start(t)
	report, _ := run(t, r, &v1.ImportVerdureRequest{DatabaseUrl: newVerdure(t, sql), TablePrefix: new("")})
	specs := clusterv1.NewSpecServiceClient(r.Dial(t, registrytest.ToolrunnerToken))
	for i, c := range cases {
		spec, err := specs.GetSpec(t.Context(), &clusterv1.GetSpecRequest{ServerId: report.GetEntries()[i+1].GetId()})
		if err != nil || !spec.GetServer().GetForwardIdentity() || spec.GetUserId() != "ann" {
			t.Fatalf("%s gave %v, %v", c[1], spec, err)
		}
		expect(t, c[1], strings.ReplaceAll(spec.GetServer().GetAuth().String(), " ", ""), c[2])
	}
}

func TestSaysWhyADatabaseCannotBeRead(t *testing.T) {
	t.Parallel()
	r, from := registrytest.Start(t), newVerdure(t, schema)
	for want, request := range map[string]*v1.ImportVerdureRequest{
		"verdure_no_issuer":   {DatabaseUrl: from},
		"verdure_bad_url":     {Issuer: issuer, DatabaseUrl: "Host=db;Username=u;Password=SECRET"},
		"verdure_no_table":    {Issuer: issuer, DatabaseUrl: from, TablePrefix: new(`x"; DROP TABLE y; --`)},
		"verdure_refused":     {Issuer: issuer, DatabaseUrl: from + "&dbname=SECRET"},
		"verdure_unreachable": {Issuer: issuer, DatabaseUrl: "postgres://u:SECRET@/d?host=" + t.TempDir()},
	} {
		_, err := v1.NewVerdureServiceClient(r.Operator(t).Conn).ImportVerdure(t.Context(), request)
		if got := cause.Of(err); got.GetCode() != want || strings.Contains(got.String(), "SECRET") {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

// manyUsers gives each user an endpoint, a server and a binding.
func manyUsers(users int) string {
	return schema + fmt.Sprintf(`
		INSERT INTO verdure_xiaozhi_mcp_endpoints SELECT n, n, 'e', 'wss://x.test/mcp?token=' || n, true FROM generate_series(1, %[1]d) n;
		INSERT INTO verdure_mcp_service_configs SELECT n, n, 's', 'https://a.test', n = 1 FROM generate_series(1, %[1]d) n;
		INSERT INTO verdure_mcp_service_bindings SELECT n, n, n, 1, true, '["t"]' FROM generate_series(1, %[1]d) n;`, users)
}

// The import's time stays linear only while PostgreSQL knows how large the tables have grown.
func TestALargeImportRefreshesStatisticsAsItDoubles(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	run(t, r, &v1.ImportVerdureRequest{DatabaseUrl: newVerdure(t, manyUsers(501))}) // at 500 and 1,000 entries, and at 500 bindings
	expect(t, "refreshes", query(t, r, `
		SELECT string_agg(relname || ' ' || analyze_count, ', ' ORDER BY relname) FROM pg_stat_user_tables WHERE analyze_count > 0`),
		"bindings 3, endpoints 3, group_bindings 3, groups 3, removed_bindings 3, server_health 3, server_jobs 3, server_listings 3, servers 3, tenants 3, users 3")
	expect(t, "most bindings are known", query(t, r, `SELECT (reltuples >= 500)::text FROM pg_class WHERE relname = 'bindings'`), "true")
}

func BenchmarkImport(b *testing.B) {
	for _, users := range []int{100, 1000} {
		b.Run(fmt.Sprint(users, " users"), func(b *testing.B) {
			r := registrytest.Start(b)
			from := newVerdure(b, manyUsers(users))
			for b.Loop() {
				if _, summary := run(b, r, &v1.ImportVerdureRequest{DatabaseUrl: from, DryRun: true}); strings.Contains(summary, "SKIPPED") {
					b.Fatal(summary)
				}
			}
		})
	}
}
