package registry_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/internal/channeltest"
	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
)

const (
	weCom  = v1.ChannelKind_CHANNEL_KIND_WECOM
	feishu = v1.ChannelKind_CHANNEL_KIND_FEISHU
	ntfy   = v1.ChannelKind_CHANNEL_KIND_NTFY
	slack  = v1.ChannelKind_CHANNEL_KIND_SLACK
)

func addChannel(t *testing.T, tenant *registrytest.Tenant, channel *v1.Channel) result[*v1.Channel] {
	return try(v1.NewAlertServiceClient(tenant.Conn).CreateChannel(t.Context(), &v1.CreateChannelRequest{Channel: channel}))
}

func editChannel(t *testing.T, tenant *registrytest.Tenant, channel *v1.Channel, paths ...string) result[*v1.Channel] {
	request := &v1.UpdateChannelRequest{Channel: channel, UpdateMask: &fieldmaskpb.FieldMask{Paths: paths}}
	return try(v1.NewAlertServiceClient(tenant.Conn).UpdateChannel(t.Context(), request))
}

func listChannels(t *testing.T, tenant *registrytest.Tenant) []*v1.Channel {
	return try(v1.NewAlertServiceClient(tenant.Conn).ListChannels(t.Context(), &v1.ListChannelsRequest{})).ok(t).GetChannels()
}

// testChannel does not wait for the service's rate.
func testChannel(t *testing.T, r *registrytest.Registry, tenant *registrytest.Tenant, id string) result[*v1.Channel] {
	r.Exec(t, "UPDATE channels SET free_at = 'epoch'")
	return try(v1.NewAlertServiceClient(tenant.Conn).TestChannel(t.Context(), &v1.TestChannelRequest{Id: id}))
}

func nextTitle(t *testing.T, service *channeltest.Service) string {
	t.Helper()
	select {
	case shown := <-service.Messages:
		title, _, _ := strings.Cut(shown.Text, "\n")
		return title
	case <-patient(t).Done():
		t.Fatal("no message came")
		return ""
	}
}

// Messages arrive in order, so each one that is expected also shows that no other came before it.
func TestAHundredEndpointsGoingDownIsOneMessageForTheCluster(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t, alertAtOnce)
	r.Replica(t, alertAtOnce)
	r.Replica(t, alertAtOnce)
	operator, robot, chat, hook := r.Operator(t), channeltest.Start(t, feishu), channeltest.Start(t, slack), newReceiver(t)
	addChannel(t, operator, &v1.Channel{Name: "robot", Url: robot.URL, Secret: robot.Secret}).ok(t)
	addChannel(t, operator, &v1.Channel{Name: "chat", Url: chat.URL, Kind: slack}).ok(t)
	addChannel(t, operator, &v1.Channel{Name: "program", Url: hook.url}).ok(t)
	off := channeltest.Start(t, weCom)
	addChannel(t, operator, &v1.Channel{Name: "off", Url: off.URL, Enabled: new(false)}).ok(t)
	config := &v1.Config{}
	for i := range 100 {
		config.Endpoints = append(config.Endpoints, &v1.Endpoint{Name: fmt.Sprint("room ", i), Url: agentURL(i+1, "a")})
	}
	try(operator.ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: config})).ok(t)

	r.Exec(t, "INSERT INTO endpoint_states (endpoint_id, state, tool_count, event_nanos, down_since) SELECT id, 3, 0, 0, now() FROM endpoints")
	same(t, "robot", nextTitle(t, robot), "Queqiao：100 个接入点不可用")
	same(t, "chat", nextTitle(t, chat), "Queqiao: 100 endpoints down")
	told := map[string]bool{}
	for range 100 {
		told[hook.next(t).Data.Name] = true
	}
	same(t, "endpoints that the program was told of", len(told), 100)

	r.Exec(t, "UPDATE endpoint_states SET state = 2, down_since = NULL")
	same(t, "robot", nextTitle(t, robot), "Queqiao：100 个接入点已恢复")
	same(t, "chat", nextTitle(t, chat), "Queqiao: 100 endpoints recovered")
	same(t, "program", hook.next(t).Type, "endpoint.recovered")
	same(t, "messages to the disabled channel", len(off.Messages), 0)
}

func TestAlertsFromSeveralScansWaitForEachOtherForAMinuteAtMost(t *testing.T) {
	t.Parallel()
	r, chat := registrytest.Start(t), channeltest.Start(t, slack)
	addChannel(t, r.Operator(t), &v1.Channel{Name: "chat", Url: chat.URL, Kind: slack}).ok(t)
	queue := func(age string) {
		id := store.NewID()
		r.Exec(t, "INSERT INTO alerts (id, channel_id, body, created_at) SELECT $1, id, $2, now() - $3::text::interval FROM channels",
			id, fmt.Appendf(nil, `{"type": "server.down", "text": "Down.", "data": {"id": %q}}`, id), age)
	}
	queue("0 s")
	registrytest.Eventually(t, func() error { // a sender's own claim is longer
		if countRows(t, r, "channels, alerts WHERE claimed_until BETWEEN created_at + '14 s' AND created_at + '24 s'") != 1 {
			return errors.New("the alert is not held back")
		}
		return nil
	})
	queue("61 s")
	r.Exec(t, "UPDATE channels SET claimed_until = 'epoch'")
	same(t, "title", nextTitle(t, chat), "Queqiao: 2 servers down")
}

func TestAlertsAreInTheChannelsLanguageOrElseTheOwners(t *testing.T) {
	t.Parallel()
	r, chat := registrytest.Start(t), channeltest.Start(t, slack)
	operator := r.Operator(t)
	id := addChannel(t, operator, &v1.Channel{Name: "chat", Url: chat.URL, Kind: slack}).ok(t).GetId()
	title := func() string {
		testChannel(t, r, operator, id).ok(t)
		return nextTitle(t, chat)
	}
	r.AddMember(t, operator, "editor@example.com", editorRole)
	r.Exec(t, "UPDATE users SET language = 'zh-CN'")
	same(t, "with an editor's choice", title(), "Queqiao: test")
	r.Exec(t, "UPDATE members SET role = 3")
	same(t, "with an owner's", title(), "Queqiao：测试")
	editChannel(t, operator, &v1.Channel{Id: id, Language: "en"}).ok(t)
	same(t, "with the channel's", title(), "Queqiao: test")
}

func TestAChannelThatKeepsFailingNeedsAttentionAndLosesNothing(t *testing.T) {
	t.Parallel()
	r, robot := registrytest.Start(t, alertAtOnce), channeltest.Start(t, feishu)
	operator := r.Operator(t)
	troubled := func() []*v1.Channel {
		return try(operator.GetOverview(t.Context(), &v1.GetOverviewRequest{})).ok(t).GetTroubledChannels()
	}
	id := addChannel(t, operator, &v1.Channel{Name: "robot", Url: robot.URL}).ok(t).GetId()
	testChannel(t, r, operator, id).fails(t, "channel_refused") // with status 200
	same(t, "troubled after one failure", len(troubled()), 0)

	addEndpoint(t, operator, "kitchen", agentURL(1, "a"))
	r.Exec(t, "UPDATE endpoints SET token_expires_at = now()")
	registrytest.Eventually(t, func() error {
		if channels := troubled(); len(channels) != 1 || !strings.Contains(channels[0].GetStatus().GetLastFailure().GetMessage(), "19021") {
			return fmt.Errorf("troubled channels = %v", channels)
		}
		return nil
	})
	if renamed := editChannel(t, operator, &v1.Channel{Id: id, Name: "renamed"}).ok(t); renamed.GetStatus().GetFailureCount() < 3 {
		t.Errorf("a new name hid the failures: %v", renamed)
	}
	editChannel(t, operator, &v1.Channel{Id: id, Secret: " " + robot.Secret + "\n"}).ok(t)
	same(t, "the alert that waited", nextTitle(t, robot), "Queqiao：1 个令牌需要更换")
}

func TestAChannelWithADamagedSecretNeedsAttentionOnAnOpenOverview(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t, alertAtOnce)
	operator := r.Operator(t)
	id := addChannel(t, operator, &v1.Channel{Name: "robot", Url: channeltest.Start(t, weCom).URL}).ok(t).GetId()
	r.Exec(t, "UPDATE channels SET sealed_settings = sealed_settings || 'x'")
	states := try(operator.WatchState(patient(t), &v1.WatchStateRequest{})).ok(t)
	try(states.Recv()).ok(t)
	for range 3 {
		testChannel(t, r, operator, id).fails(t, "secret_unreadable")
		try(states.Recv()).ok(t)
	}
	troubled := try(operator.GetOverview(t.Context(), &v1.GetOverviewRequest{})).ok(t).GetTroubledChannels()
	same(t, "troubled", names(troubled), "robot")
	same(t, "cause", troubled[0].GetStatus().GetLastFailure().GetCode(), "secret_unreadable")
}

func TestReplicasShareAChannelsRate(t *testing.T) {
	t.Parallel()
	r, robot := registrytest.Start(t), channeltest.Start(t, weCom)
	id := addChannel(t, r.Operator(t), &v1.Channel{Name: "robot", Url: robot.URL}).ok(t).GetId()
	other := v1.NewAlertServiceClient(r.Replica(t).Operator(t).Conn)
	testChannel(t, r, r.Operator(t), id).ok(t)
	same(t, "channels that rest after a message", countRows(t, r, "channels WHERE free_at > delivered_at"), 1)
	r.Exec(t, "UPDATE channels SET free_at = now() + '1 hour'")
	try(other.TestChannel(t.Context(), &v1.TestChannelRequest{Id: id})).fails(t, "channel_busy")
	same(t, "messages", len(robot.Messages), 1)
}

func TestChannelSettings(t *testing.T) {
	t.Parallel()
	r, push, elsewhere := registrytest.Start(t), channeltest.Start(t, ntfy), channeltest.Start(t, ntfy)
	operator := r.Operator(t)
	addChannel(t, operator, &v1.Channel{Name: "phone"}).fails(t, "field_missing")
	addChannel(t, operator, &v1.Channel{Name: "phone", Url: push.URL, Language: "fr"}).fails(t, "field_unknown_value")
	addChannel(t, operator, &v1.Channel{Name: "phone", Url: push.URL, Kind: slack, Secret: "s"}).fails(t, "channel_takes_no_secret")
	made := addChannel(t, operator, &v1.Channel{Name: "phone", Url: push.URL}).ok(t)
	if made.GetSecret() == "" || made.GetUrl() != "" || listChannels(t, operator)[0].GetSecret() != "" {
		t.Errorf("new webhook = %v, want no URL, and a secret just once", made)
	}
	id := made.GetId()
	addChannel(t, operator, &v1.Channel{Name: "phone", Url: push.URL}).fails(t, "channel_name_taken")

	hasSecret := func(edit *v1.Channel, paths ...string) bool {
		edit.Id = id
		return editChannel(t, operator, edit, paths...).ok(t).GetStatus().GetHasSecret()
	}
	same(t, "a secret after a new kind", hasSecret(&v1.Channel{Kind: ntfy}), false)
	hasSecret(&v1.Channel{Secret: "Bearer " + push.Secret})
	same(t, "a secret after a whole update without it", hasSecret(&v1.Channel{Name: "pager", Kind: ntfy}, "*"), true)
	testChannel(t, r, operator, id).ok(t)
	editChannel(t, operator, &v1.Channel{Id: id, Url: elsewhere.URL}).fails(t, "secret_needed_again")
	same(t, "a token that is given again", hasSecret(&v1.Channel{Url: elsewhere.URL, Secret: push.Secret}), true)
	editChannel(t, operator, &v1.Channel{Id: id, Name: "late", Version: made.GetVersion()}).fails(t, "stale_version")
	if all := dump(t, r, "--data-only"); strings.Contains(all, channeltest.Key) || strings.Contains(all, push.Secret) || !strings.Contains(all, "pager") {
		t.Error("the database has a channel's URL or secret in the open, or lacks its name")
	}

	for i := range 19 {
		addChannel(t, operator, &v1.Channel{Name: fmt.Sprint(i), Url: push.URL}).ok(t)
	}
	addChannel(t, operator, &v1.Channel{Name: "one more", Url: push.URL}).fails(t, "too_many_channels")
}

func TestAMembersChannelReachesPublicAddressesOnly(t *testing.T) {
	t.Parallel()
	r, robot := registrytest.Start(t), channeltest.Start(t, weCom) // on loopback
	operator := r.Operator(t)
	member := r.AddMember(t, operator, "member@example.com", editorRole)
	id := addChannel(t, member, &v1.Channel{Name: "robot", Url: robot.URL}).ok(t).GetId()
	after := func(by *registrytest.Tenant, edit *v1.Channel) result[*v1.Channel] {
		edit.Id = id
		editChannel(t, by, edit).ok(t)
		return testChannel(t, r, operator, id)
	}
	after(operator, &v1.Channel{Name: "renamed by an admin"}).fails(t, "private_address")
	after(operator, &v1.Channel{Url: robot.URL}).ok(t)
	after(member, &v1.Channel{Name: "renamed by a member"}).ok(t)
	after(member, &v1.Channel{Kind: slack}).fails(t, "private_address")
	after(operator, &v1.Channel{Url: robot.URL, Kind: weCom}).ok(t)
	after(member, &v1.Channel{Url: robot.URL + "&other"}).fails(t, "private_address")
}

func TestTheConfigFilesChannels(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := r.Operator(t)
	outcome := func(report *v1.ConfigReport) (words []string) {
		for _, entry := range report.GetEntries() {
			words = append(words, entry.GetName()+" "+strings.TrimPrefix(entry.GetAction().String(), "CONFIG_ACTION_"))
		}
		return words
	}
	apply := func(channels string) []string {
		config := try(configfile.Read([]byte(`{"mcpServers": {}, "alertChannels": {`+channels+`}}`), configfile.Options{})).ok(t)
		return outcome(try(operator.ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: config})).ok(t))
	}
	addChannel(t, operator, &v1.Channel{Name: "mine", Url: "https://mine.test"}).ok(t)
	const both = `"a": "https://a.test", "b": {"url": "https://b.test/topic", "kind": "ntfy", "secret": "tk_1"}`
	same(t, "first apply", apply(both), []string{"a CREATED", "b CREATED"})
	same(t, "second apply", apply(both), []string{"a UNCHANGED", "b UNCHANGED"})
	editChannel(t, operator, &v1.Channel{Id: listChannels(t, operator)[0].GetId(), Name: "x"}).fails(t, "managed")
	same(t, "a broken entry, and one without its secret", apply(`"a": "nowhere", "b": {"url": "https://b.test/topic", "kind": "ntfy"}`), []string{"a SKIPPED", "b UPDATED"})
	same(t, "an apply without them", apply(""), []string{"a REMOVED", "b REMOVED"})

	text := &v1.ImportConfigRequest_Text{Text: `{"alertChannels": {"mine": "https://other.test", "new": "https://new.test"}}`}
	same(t, "an import", outcome(try(operator.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: text})).ok(t)), []string{"mine SKIPPED", "new CREATED"})
	same(t, "host", listChannels(t, operator)[0].GetStatus().GetHost(), "mine.test")
}

// The rows are as release 0.1 wrote them: a webhook, an incident that it was told of, and an alert that waits.
func TestAWebhookOfRelease01BecomesAChannel(t *testing.T) {
	t.Parallel()
	hook, rows := channeltest.Start(t, v1.ChannelKind_CHANNEL_KIND_WEBHOOK), filepath.Join(t.TempDir(), "rows.sql")
	box := try(secret.NewBox([]byte(strings.Repeat("k", 32)))).ok(t)
	sealed := box.Seal(store.OperatorTenant, fmt.Appendf(nil, `{"url":%q,"secret":%q}`, hook.URL, hook.Secret))
	try(0, os.WriteFile(rows, fmt.Appendf(nil, `
		INSERT INTO webhooks (id, sealed_target, host, managed) VALUES ('%[1]s', '\x%[2]x', 'host', false);
		INSERT INTO incidents SELECT gen_random_uuid(), tenant_id, id, 'endpoint', now() FROM endpoints;
		INSERT INTO alerts (id, tenant_id, body) VALUES ('%[1]s', '%[1]s', '{"text": "It waited."}');`, store.OperatorTenant, sealed), 0o600)).ok(t)
	r := startOn(t, "testdata/releases/0.1.sql", rows)
	operator := r.Operator(t)

	same(t, "the alert that waited, signed with the same secret", nextTitle(t, hook), "It waited.")
	same(t, "incidents that need no second alert", countRows(t, r, "incidents WHERE alerted"), 1)
	channel := listChannels(t, operator)[0]
	same(t, "name", channel.GetName(), "webhook")
	editChannel(t, operator, &v1.Channel{Id: channel.GetId(), Language: "en"}).ok(t)
	same(t, "a test after an edit", testWebhook(t, operator).ok(t).GetLastFailure().GetCode(), "")
}

func TestAWebhookAtARobotsURLReportsItsRefusal(t *testing.T) {
	t.Parallel()
	r, robot := registrytest.Start(t), channeltest.Start(t, weCom)
	setWebhook(t, r.Operator(t), &v1.Webhook{Url: robot.URL, Secret: "the secret of this webhook"}).ok(t)
	robot.Revoke(true)
	same(t, "failure", testWebhook(t, r.Operator(t)).ok(t).GetLastFailure().GetCode(), "channel_refused")
}
