// Package conformance runs the official MCP conformance suite's client scenarios against the built binary.
package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"queqiao/e2e/harness"
)

// The suite's command learns by these how to reach the Queqiao under test.
const (
	addressVariable = "TEST_GRPC_ADDRESS"
	urlVariable     = "TEST_URL"
	tokenVariable   = "TEST_GRPC_TOKEN"
)

// TestMain lets the suite run this binary as its client.
func TestMain(m *testing.M) {
	scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO")
	if scenario == "" {
		os.Exit(m.Run())
	}
	if err := playUser(scenario, os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// scenarios must pass; docs/testing.md says why the others do not. Each runs on the revision that the suite
// picks for it, or on the one after its "@".
var scenarios = []string{
	"initialize", "tools_call", "tools_call@2026-07-28", "sse-retry",
	"http-standard-headers", "http-custom-headers", "http-invalid-tool-headers",
	"json-schema-ref-no-deref", "json-schema-2020-12-preservation",
	"sep-2322-client-request-state", "elicitation-sep1034-client-defaults",

	"auth/metadata-default", "auth/metadata-default@2026-07-28", "auth/metadata-var1", "auth/metadata-var2", "auth/metadata-var3",
	"auth/metadata-issuer-mismatch", "auth/resource-mismatch", "auth/authorization-server-migration",
	"auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback",
	"auth/scope-from-www-authenticate", "auth/scope-from-scopes-supported", "auth/scope-omitted-when-undefined",
	"auth/scope-step-up", "auth/scope-retry-limit", "auth/offline-access-scope", "auth/offline-access-not-supported",
	"auth/token-endpoint-auth-basic", "auth/token-endpoint-auth-post", "auth/token-endpoint-auth-none",
	"auth/pre-registration", "auth/client-credentials-basic",
	"auth/iss-supported", "auth/iss-not-advertised", "auth/iss-supported-missing",
	"auth/iss-wrong-issuer", "auth/iss-unexpected", "auth/iss-normalized",
}

func TestClientScenarios(t *testing.T) {
	instance := harness.Serve(t, harness.Options{})
	for _, scenario := range scenarios {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			name, revision, _ := strings.Cut(scenario, "@")
			args := []string{"client", "--command", os.Args[0], "--scenario", name, "--timeout", fmt.Sprint(harness.Patience.Milliseconds())}
			if revision != "" {
				args = append(args, "--spec-version", revision)
			}
			suite := harness.NodeOnLoopback(t, "@modelcontextprotocol/conformance/dist/index.js", args...)
			suite.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0",
				urlVariable+"="+instance.URL, addressVariable+"="+instance.GRPCAddress, tokenVariable+"="+instance.OperatorToken)
			if output, err := suite.CombinedOutput(); err != nil || !strings.Contains(string(output), "OVERALL: PASSED") {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
