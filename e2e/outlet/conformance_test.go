package outlet

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
)

// The scenarios that must pass. docs/testing.md says why the others do not.
var (
	onBothRevisions = []string{
		"tools-list", "tools-call-simple-text", "tools-call-image", "tools-call-audio", "tools-call-embedded-resource",
		"tools-call-mixed-content", "tools-call-error", "tools-call-with-progress", "json-schema-2020-12",
	}
	withSessions = []string{
		"server-initialize", "ping", "logging-set-level", "tools-call-with-logging", "tools-call-sampling", "tools-call-elicitation",
		"elicitation-sep1034-defaults", "elicitation-sep1330-enums",
	}
	stateless = []string{
		"caching", "http-header-validation", "http-custom-header-server-validation",
		"input-required-result-basic-elicitation", "input-required-result-basic-sampling", "input-required-result-basic-list-roots",
		"input-required-result-request-state", "input-required-result-multiple-input-requests", "input-required-result-multi-round",
		"input-required-result-missing-input-response", "input-required-result-result-type", "input-required-result-unsupported-methods",
		"input-required-result-tampered-state", "input-required-result-capability-check", "input-required-result-ignore-extra-params",
		"input-required-result-validate-input",
	}
)

// TestConformance has a server of the client's revision behind the outlet.
func TestConformance(t *testing.T) {
	t.Parallel()
	older := newOutlet(t)
	newer := addOutlet(t, older.operator, "newer", withoutSessions(newServer())).on(older.app)
	for _, group := range []struct {
		revision  string
		outlet    *outlet
		scenarios []string
	}{{olderRevision, older, withSessions}, {newerRevision, newer, stateless}} {
		t.Run(group.revision, func(t *testing.T) {
			results := runSuite(t, group.outlet.inTurn(t, older.app.URL), group.revision)
			for _, scenario := range slices.Concat(onBothRevisions, group.scenarios) {
				t.Run(scenario, func(t *testing.T) { wantPass(t, results, scenario) })
			}
		})
	}
}

// runSuite runs all of a revision's scenarios, and returns the directory of their results. The suite
// takes either one scenario or all, and it takes longer to start than to run them.
func runSuite(t *testing.T, address, revision string) string {
	results := t.TempDir()
	suite := harness.NodeOnLoopback(t, "@modelcontextprotocol/conformance/dist/index.js",
		"server", "--url", address, "--suite", "all", "--spec-version", revision, "--output-dir", results)
	// Its exit status tells nothing: the scenarios for what the outlet does not offer fail.
	if output, err := suite.CombinedOutput(); !bytes.Contains(output, []byte("SUMMARY")) {
		t.Fatalf("the suite did not finish: %v\n%s", err, output)
	}
	return results
}

func wantPass(t *testing.T, results, scenario string) {
	paths, _ := filepath.Glob(filepath.Join(results, "server-"+scenario+"-[0-9][0-9][0-9][0-9]-*", "checks.json"))
	if len(paths) != 1 {
		t.Fatalf("it left %d results, want one", len(paths))
	}
	checks, err := os.ReadFile(paths[0])
	must(t, err)
	has := func(status string) bool { return gjson.GetBytes(checks, `#(status=="`+status+`")`).Exists() }
	if !has("SUCCESS") || has("FAILURE") || has("WARNING") {
		t.Errorf("%s", checks)
	}
}
