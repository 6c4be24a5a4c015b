package limits_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestSettings(t *testing.T) {
	t.Parallel()
	b := startBridge(t, usualGrowth)
	user := b.AddUser(t, "user@example.com")
	b.tryEach(t, slices.Concat(b.endpointLimits(user), b.serverLimits(user), b.accountLimits(t)))
}

func millis(count int) *durationpb.Duration {
	return durationpb.New(time.Duration(count) * time.Millisecond)
}

// padURL adds a query parameter that brings a URL to size bytes.
func padURL(url string, size int) string {
	url += map[bool]string{false: "?pad=", true: "&pad="}[strings.Contains(url, "?")]
	return url + filler(size-len(url))
}

func (b *bridge) endpointLimits(user *harness.User) []limit {
	create := func(of func(size int) *v1.Endpoint) func(*testing.T, int) error {
		return func(t *testing.T, size int) error {
			endpoint := of(size)
			if endpoint.Enabled = new(false); endpoint.Name == "" {
				endpoint.Name = t.Name()
			}
			return errOf(v1.NewEndpointServiceClient(user.Conn).CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: endpoint}))
		}
	}
	option := func(name string, under, over int, of func(size int) *v1.EndpointOptions) limit {
		return limit{name: name, under: under, over: over, refusal: "field_out_of_range",
			try: create(func(size int) *v1.Endpoint { return &v1.Endpoint{Options: of(size)} })}
	}
	deadline := func(size int) *v1.EndpointOptions { return &v1.EndpointOptions{Deadline: millis(size)} }
	frame := func(size int) *v1.EndpointOptions { return &v1.EndpointOptions{MaxResultBytes: int32(size)} }
	return []limit{
		{name: "endpoint URL", under: 8192, over: mib / 2, refusal: "endpoint_url_too_long",
			try: create(func(size int) *v1.Endpoint { return &v1.Endpoint{Url: padURL(b.agent.URL(), size)} })},
		{name: "name", under: 200, over: 100_000, refusal: "limit of 200",
			try: create(func(size int) *v1.Endpoint { return &v1.Endpoint{Name: strings.Repeat("鹊", size)} })},
		{name: "description", under: 4000, over: 100_000, refusal: "limit of 4000",
			try: create(func(size int) *v1.Endpoint { return &v1.Endpoint{Description: strings.Repeat("鹊", size)} })},
		option("shortest deadline", 100, 1, deadline),
		option("longest deadline", 300_000, 1<<40, deadline),
		option("smallest frame", 512, 1, frame),
		option("largest frame", mib, 1024*mib, frame),
		option("list budget", mib, 1024*mib, func(size int) *v1.EndpointOptions { return &v1.EndpointOptions{ListBudgetBytes: int32(size)} }),
	}
}

func (b *bridge) serverLimits(user *harness.User) []limit {
	create := func(t *testing.T, server *v1.Server) (*v1.Server, error) {
		if server.Name, server.Enabled = t.Name(), new(false); server.Url == "" {
			server.Url = b.server.url
		}
		return v1.NewServerServiceClient(user.Conn).CreateServer(t.Context(), &v1.CreateServerRequest{Server: server})
	}
	token := func(t *testing.T, size int) error {
		return importAll(t, user.Conn, fmt.Sprintf(`{"mcpServers":{%q:{"type":"dial-in","disabled":true,"token":%q}}}`, t.Name(), filler(size)))
	}
	return []limit{
		{name: "server URL", under: 8192, over: mib / 2, refusal: "limit of 8192", try: func(t *testing.T, size int) error {
			return errOf(create(t, &v1.Server{Url: padURL(b.server.url+"/", size)}))
		}},
		{name: "server settings", under: mib - kib, over: 4 * mib, refusal: "limit of 1048576", try: func(t *testing.T, size int) error {
			return errOf(create(t, &v1.Server{Headers: map[string]string{"X-Filler": filler(size)}}))
		}},
		{name: "timeout", under: 3_600_000, over: 1 << 40, refusal: "field_out_of_range", try: func(t *testing.T, size int) error {
			return errOf(create(t, &v1.Server{Timeout: millis(size)}))
		}},
		{name: "binding settings", under: 511 * kib, over: 4 * mib, refusal: "limit of 524288", try: func(t *testing.T, size int) error {
			binding := &v1.Binding{ServerId: must(create(t, &v1.Server{})).GetId(), Tools: []string{filler(size)}}
			return errOf(v1.NewBindingServiceClient(user.Conn).BindServer(t.Context(), &v1.BindServerRequest{Binding: binding, AllEndpoints: true}))
		}},
		{name: "shortest dial-in token", under: 24, over: 8, refusal: "dial_in_token_weak", try: token},
		{name: "longest dial-in token", under: 256, over: 100_000, refusal: "dial_in_token_weak", try: token},
		{name: "chart", under: 999, over: 20_000, refusal: "time_span_too_long", try: func(t *testing.T, days int) error {
			filter := &v1.CallFilter{StartTime: timestamppb.New(time.Now().AddDate(0, 0, -days))}
			return errOf(v1.NewHistoryServiceClient(user.Conn).GetCallStats(t.Context(), &v1.GetCallStatsRequest{Filter: filter}))
		}},
	}
}

func (b *bridge) accountLimits(t *testing.T) []limit {
	// Each user's quota is tried by a dry run, which stores nothing.
	user := b.AddUser(t, "quota@example.com")
	dryRun := func(t *testing.T, text string) error {
		request := &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: text}, DryRun: true}
		return firstSkipped(v1.NewConfigServiceClient(user.Conn).ImportConfig(t.Context(), request))
	}
	accounts, password := v1.NewAccountServiceClient(user.Conn), harness.Password
	changePassword := func(t *testing.T, size int) error {
		_, err := accounts.ChangePassword(t.Context(), &v1.ChangePasswordRequest{OldPassword: password, NewPassword: filler(size)})
		if err == nil {
			password = filler(size)
		}
		return err
	}
	return []limit{
		{name: "a user's endpoints", under: 100, over: 1000, refusal: "endpoint_quota", try: func(t *testing.T, count int) error {
			return dryRun(t, `{"endpoints":{`+numbered(count, `"%d":{"outletOnly":true}`)+`}}`)
		}},
		{name: "a user's servers", under: 100, over: 101, refusal: "server_quota", try: func(t *testing.T, count int) error {
			return dryRun(t, `{"mcpServers":{`+numbered(count, `"%d":{"url":"`+b.server.url+`"}`)+`}}`)
		}},
		{name: "API keys", under: 100, over: 1, refusal: "too_many_keys", try: func(t *testing.T, more int) (err error) {
			for i := 0; i < more && err == nil; i++ {
				_, err = accounts.CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "key"})
			}
			return err
		}},
		{name: "watches", under: 256, over: 10_000, refusal: "ResourceExhausted", try: func(t *testing.T, count int) (err error) {
			states := v1.NewStateServiceClient(b.addTenant(t, false).Conn)
			for i := 0; i < count && err == nil; i++ {
				_, err = must(states.WatchState(t.Context(), &v1.WatchStateRequest{})).Recv()
			}
			return err
		}},
		{name: "shortest password", under: 8, over: 1, refusal: "password_length", try: changePassword},
		{name: "longest password", under: 1024, over: mib / 2, refusal: "password_length", try: changePassword},
	}
}
