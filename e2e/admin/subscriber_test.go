package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// must stops the test at an error in its set-up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// talkativeServers returns servers of three kinds whose tool "tell" repeats all that it knows of its address and keys.
func talkativeServers(t *testing.T, folder, key string) []*v1.Server {
	repeat := func(r *http.Request) string {
		return fmt.Sprintf("http://%s%s, that is %s, with %s", r.Host, r.RequestURI, r.URL.Path, r.Header.Get("Authorization"))
	}
	api := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"answer": "forty-two", "next": repeat(r)})
	}))
	remote := harness.ServeHTTP(t, mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
		said := "forty-two at " + repeat(r)
		server.AddTool(&mcp.Tool{Name: "tell", Description: said, InputSchema: object{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil
			})
		return server
	}, nil))
	auth := &v1.ServerAuth{Method: &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: key}}}
	return []*v1.Server{
		{Name: "mcp", Url: remote + "/" + folder + "?key=" + key, Auth: auth},
		{Name: "defined", Url: api + "/" + folder + "/" + key, Auth: auth, HttpTools: &v1.HttpToolsSource{
			Tools: []*v1.HttpTool{{Name: "tell", Path: "/items?key=" + key}},
		}},
		{Name: "openapi", Auth: auth, Openapi: &v1.OpenApiSource{Document: fmt.Sprintf(
			`{"openapi":"3.0.0","servers":[{"url":%q}],"paths":{"/items":{"get":{"operationId":"tell","summary":"Reads %[1]s/items"}}}}`, api+"/"+folder,
		)}},
	}
}

func TestASubscriberLearnsNothingThatTheServerRepeats(t *testing.T) {
	t.Parallel()
	const folder, key = "private-folder", "k3y0123456789abcdef"
	q := harness.Serve(t, harness.Options{Args: []string{"--allow-range", "127.0.0.0/8"}})
	user, xiaozhi := q.AddUser(t, "subscriber@example.test"), harness.Xiaozhi(t)
	market := v1.NewMarketServiceClient(user.Conn)

	for _, settings := range talkativeServers(t, folder, key) {
		t.Run(settings.GetName(), func(t *testing.T) {
			ctx, agent := harness.Context(t), xiaozhi.NewAgent(v1.Profile_PROFILE_GENERIC)
			expectNothing := func(where string, seen any) {
				t.Helper()
				for _, secret := range []string{"127.0.0.1", folder, key} {
					if text := fmt.Sprintf("%s", seen); strings.Contains(text, secret) {
						t.Errorf("%s holds %s: %s", where, secret, text)
					}
				}
			}
			published := must(v1.NewServerServiceClient(q.Operator).CreateServer(ctx, &v1.CreateServerRequest{Server: settings}))
			harness.WaitForServer(t, q.Operator, settings.GetName(), "")
			must(v1.NewMarketServiceClient(q.Operator).PublishServer(ctx, &v1.PublishServerRequest{
				ServerId: published.GetId(), Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_SHARED,
			}))
			listing := must(market.GetListing(ctx, &v1.GetListingRequest{Id: published.GetId()}))
			if expectNothing("the listing", listing); len(listing.GetTools()) != 1 {
				t.Errorf("the listing's tools = %v", listing.GetTools())
			}

			subscription := must(market.Subscribe(ctx, &v1.SubscribeRequest{ListingId: published.GetId()}))
			harness.WaitForServer(t, user.Conn, settings.GetName(), "")
			endpoint := must(v1.NewEndpointServiceClient(user.Conn).CreateEndpoint(ctx, &v1.CreateEndpointRequest{
				Endpoint: &v1.Endpoint{Url: agent.URL(), Options: &v1.EndpointOptions{RecordPayloads: true}},
			}))
			must(v1.NewBindingServiceClient(user.Conn).CreateBinding(ctx, &v1.CreateBindingRequest{
				Binding: &v1.Binding{EndpointId: endpoint.GetId(), ServerId: subscription.GetId(), AllTools: true},
			}))
			expectNothing("the result", harness.ExpectCall(t, agent, "tell", "{}", "forty-two").Frame)
			tools, err := agent.Tools(ctx)
			if expectNothing("the list", tools); err != nil {
				t.Error(err)
			}
			harness.Eventually(t, func() error {
				calls, err := v1.NewHistoryServiceClient(user.Conn).ListCalls(ctx, &v1.ListCallsRequest{Filter: &v1.CallFilter{EndpointId: endpoint.GetId()}})
				if !strings.Contains(calls.String(), "forty-two") {
					return fmt.Errorf("the history is %v (%w)", calls, err)
				}
				expectNothing("the history", calls)
				return nil
			})
		})
	}
}

func TestASubscriberDoesNotLearnAKeyThatIsPinnedLater(t *testing.T) {
	t.Parallel()
	q, ctx := harness.Serve(t, harness.Options{Args: []string{"--allow-range", "127.0.0.0/8"}}), harness.Context(t)
	user, agent := q.AddUser(t, "subscriber@example.test"), harness.Xiaozhi(t).NewAgent(v1.Profile_PROFILE_GENERIC)
	api := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "got (%s)", r.FormValue("token"))
	}))
	servers := v1.NewServerServiceClient(q.Operator)
	published := must(servers.CreateServer(ctx, &v1.CreateServerRequest{Server: &v1.Server{
		Name: "shop", Url: api, HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{{Name: "tell", Path: "/items?token={token}"}}},
	}}))
	harness.WaitForServer(t, q.Operator, "shop", "")
	must(v1.NewMarketServiceClient(q.Operator).PublishServer(ctx, &v1.PublishServerRequest{
		ServerId: published.GetId(), Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_SHARED,
	}))
	subscription := must(v1.NewMarketServiceClient(user.Conn).Subscribe(ctx, &v1.SubscribeRequest{ListingId: published.GetId()}))
	harness.WaitForServer(t, user.Conn, "shop", "")

	must(servers.UpdateServer(ctx, &v1.UpdateServerRequest{
		Server:     &v1.Server{Id: published.GetId(), Pin: map[string]string{"token": `"the-publishers-own"`}},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"pin"}},
	}))
	harness.WaitForServer(t, user.Conn, "shop", "")
	endpoint := must(v1.NewEndpointServiceClient(user.Conn).CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Url: agent.URL()}}))
	must(v1.NewBindingServiceClient(user.Conn).CreateBinding(ctx, &v1.CreateBindingRequest{
		Binding: &v1.Binding{EndpointId: endpoint.GetId(), ServerId: subscription.GetId(), AllTools: true},
	}))
	harness.ExpectCall(t, agent, "tell", "{}", "got (***)")
}
