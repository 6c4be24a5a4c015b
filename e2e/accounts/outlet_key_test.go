package accounts

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestAnOutletsKeyWorksThereAndNowhereElse(t *testing.T) {
	t.Parallel()
	app, ctx := harness.Serve(t, harness.Options{}), harness.Context(t)
	add := func(name string) string {
		return try(v1.NewEndpointServiceClient(app.Operator).CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: name}})).ok(t).GetId()
	}
	own, other := add("editor"), add("kitchen")
	key := try(v1.NewAccountServiceClient(app.Operator).CreateKey(ctx, &v1.CreateKeyRequest{Name: "editor", EndpointId: own})).ok(t).GetSecret()

	for path, want := range map[string]int{"/mcp/" + own: http.StatusOK, "/mcp/" + other: http.StatusNotFound, "/api/v1/keys": http.StatusForbidden} {
		if status, said := askForTools(t, app.URL+path, key); status != want {
			t.Errorf("%s = %d %s, want %d", path, status, said, want)
		}
	}
}

func TestARemovedMembersOutletKeyStops(t *testing.T) {
	t.Parallel()
	app, ctx := harness.Serve(t, harness.Options{}), harness.Context(t)
	owner, ann := app.AddOwner(t, "owner@example.com"), app.AddUser(t, "ann@example.com")
	endpoint := try(v1.NewEndpointServiceClient(owner.Conn).CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "editor"}})).ok(t).GetId()
	_, key := join(t, owner, ann, v1.Role_ROLE_EDITOR)
	request := &v1.CreateKeyRequest{Name: "editor", EndpointId: endpoint}
	outletKey := try(v1.NewAccountServiceClient(harness.Dial(t, app.GRPCAddress, key)).CreateKey(ctx, request)).ok(t).GetSecret()
	if status, said := askForTools(t, app.URL+"/mcp/"+endpoint, outletKey); status != http.StatusOK {
		t.Fatalf("a member's outlet key got %d %s", status, said)
	}

	try(v1.NewTenantServiceClient(owner.Conn).RemoveMember(ctx, &v1.RemoveMemberRequest{UserId: ann.GetId()})).ok(t)
	removed := time.Now()
	harness.Eventually(t, func() error {
		if status, said := askForTools(t, app.URL+"/mcp/"+endpoint, outletKey); status != http.StatusUnauthorized {
			return fmt.Errorf("a former member's outlet key got %d %s", status, said)
		}
		return nil
	})
	t.Logf("refused %v after the removal", time.Since(removed))
}

func askForTools(t *testing.T, url, key string) (status int, said []byte) {
	// The padding is more than a stranger may send.
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/list"` + strings.Repeat(" ", 100<<10) + "}"
	request := try(http.NewRequestWithContext(harness.Context(t), http.MethodPost, url, strings.NewReader(body))).ok(t)
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	said, _ = io.ReadAll(response.Body)
	return response.StatusCode, said
}
