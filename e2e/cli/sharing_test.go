package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
)

func TestAUserSharesHandDefinedTools(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, harness.Options{Args: []string{"--allow-range", "127.0.0.1/32"}})
	admin := local(t, app)
	ann := admin.with("QUEQIAO_TOKEN=" + app.AddUser(t, "ann@example.com").Token)
	api := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.ReplaceAll(r.URL.Path, "/", " ")) // the path itself is hidden from subscribers
	}))

	ann.piping(`{"look": {"path": "/old/{room}"}}`).prints(`Tools: +1`, "server add lamps --http-tools - --url "+api)
	ann.piping(`{"look": {"path": "/new/{room}", "description": "Looks."}}`).prints(`healthy`, "server update lamps --http-tools -")
	ann.comesToPrint(`look was changed\n-\n\+ Looks\.`, "server changes lamps")
	ann.prints(`Offered: +yes`, "market offer lamps --credentials shared")
	admin.prints(`lamps +ann@example.com`, "market servers --offered")
	admin.prints(`Name: +lamps`, "market publish lamps")
	admin.prints(`Tools: +1`, "market subscribe lamps --name borrowed")
	admin.prints(`lamps +1 +shared +yes`, "market list")
	admin.prints(`^new hall$`, "call look room=hall --server borrowed")

	admin.prints(`outlet only`, "endpoint add editor --outlet-only")
	admin.prints(`1 created`, "binding add borrowed editor --tools look")
	admin.prints(`borrowed +editor +look`, "binding list --server borrowed")
	admin.fails(`no tool named "lok"`, "binding shape borrowed editor lok --confirm")
	admin.prints(`Deleted`, "binding delete borrowed editor")
	admin.fails("is not bound", "binding get borrowed editor")
	ann.prints(`Name: +lamps`, "market withdraw lamps")
	admin.comesToPrint(`Health: +failing`, "server get borrowed")

	admin.prints(`Max servers: +1`, "user update ann@example.com --max-servers 1")
	ann.fails("quota", "template use godot")
	admin.prints(`Disabled: +yes`, "user disable ann@example.com")
	admin.fails("--yes", "user delete ann@example.com")
	admin.prints(`Deleted`, "user delete ann@example.com --yes")

	admin.piping(pgtest.NewDB(t)).fails(`no table "v_xiaozhi_mcp_endpoints"`, "import --verdure - --table-prefix v_ --issuer https://sso.test")
}
