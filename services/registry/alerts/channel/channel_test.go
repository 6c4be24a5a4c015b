package channel_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"queqiao/internal/channeltest"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/alerts/channel"
)

func kindNamed(word string) v1.ChannelKind {
	return v1.ChannelKind(v1.ChannelKind_value["CHANNEL_KIND_"+strings.ToUpper(word)])
}

// forEachKind fails for a kind that has no stand-in.
func forEachKind(t *testing.T, test func(*testing.T, *channeltest.Service, channel.Target)) {
	for kind := v1.ChannelKind(1); int(kind) < len(v1.ChannelKind_name); kind++ {
		t.Run(kind.String(), func(t *testing.T) {
			s := channeltest.Start(t, kind)
			test(t, s, channel.Target{Kind: kind, URL: s.URL, Secret: s.Secret})
		})
	}
}

func send(t *testing.T, to channel.Target, title, text string) *channel.Failure {
	body, _ := json.Marshal(map[string]string{"text": title + "\n" + text})
	return to.Send(t.Context(), http.DefaultTransport, channel.Message{Title: title, Text: text, ID: "1", JSON: body})
}

func deliver(t *testing.T, s *channeltest.Service, to channel.Target, title, text string) channeltest.Shown {
	t.Helper()
	if failure := send(t, to, title, text); failure != nil {
		t.Fatalf("not delivered: %v", failure.Why)
	}
	return <-s.Messages
}

func TestAMessageArrives(t *testing.T) {
	forEachKind(t, func(t *testing.T, s *channeltest.Service, to channel.Target) {
		if err := to.Check(); err != nil {
			t.Error(err)
		}
		if got, want := deliver(t, s, to, "Queqiao：告警", `接入点 "a+b" 100%`).Text, "Queqiao：告警\n"+`接入点 "a+b" 100%`; got != want {
			t.Errorf("shown %q, want %q", got, want)
		}
	})
}

func TestTextMentionsNobodyAndLinksNowhere(t *testing.T) {
	const name = `@all <@zhinu> <at user_id="all">x</at> <!channel> @channel @13800000000 @someone <a href="https://a.test">x</a> [x](https://a.test) *x*`
	forEachKind(t, func(t *testing.T, s *channeltest.Service, to channel.Target) {
		if shown := deliver(t, s, to, "@everyone <@zhinu>", name); shown.Live != "" || !strings.Contains(shown.Text, "13800000000") {
			t.Errorf("shown %q, in which %q is live", shown.Text, shown.Live)
		}
	})
}

func TestALongMessageIsCutToFit(t *testing.T) {
	forEachKind(t, func(t *testing.T, s *channeltest.Service, to channel.Target) {
		for _, unit := range []string{"a", "鹊", "😀", "@", "&", "\x01", "\xff桥"} {
			shown := deliver(t, s, to, strings.Repeat(unit, 50), strings.Repeat(unit, 50_000))
			if !utf8.ValidString(shown.Text) || !to.IsWebhook() && !strings.HasSuffix(shown.Text, "…") {
				t.Errorf("many %q end in %q", unit, shown.Text[len(shown.Text)-12:])
			}
		}
	})
}

func TestARefusalIsAFailureThatQuotesNoKey(t *testing.T) {
	forEachKind(t, func(t *testing.T, s *channeltest.Service, to channel.Target) {
		refused := func(to channel.Target) {
			t.Helper()
			failure := send(t, to, "title", "text")
			if failure == nil {
				t.Fatal("delivered")
			}
			if why := failure.Why.Cause; !strings.HasSuffix(why.GetCode(), "_refused") || strings.Contains(why.String(), channeltest.Key) {
				t.Errorf("failure = %v", why)
			}
		}
		if to.Secret != "" {
			refused(channel.Target{Kind: to.Kind, URL: to.URL, Secret: "another secret altogether"})
		}
		s.Revoke(true)
		refused(to)
	})
}

func TestTheGapKeepsToTheRateAndAThrottledChannelWaits(t *testing.T) {
	forEachKind(t, func(t *testing.T, s *channeltest.Service, to channel.Target) {
		most, window := s.Rate()
		if most == 0 {
			return
		}
		if time.Duration(most)*to.Gap() < window {
			t.Errorf("a gap of %v allows more than %d in %v", to.Gap(), most, window)
		}
		for range most {
			deliver(t, s, to, "title", "text")
		}
		want := map[v1.ChannelKind]time.Duration{
			kindNamed("wecom"): time.Minute, kindNamed("feishu"): time.Minute, kindNamed("dingtalk"): 10 * time.Minute,
			kindNamed("ntfy"): time.Minute, kindNamed("telegram"): 35 * time.Second, kindNamed("slack"): 30 * time.Second,
		}[to.Kind]
		if failure := send(t, to, "title", "text"); failure == nil || failure.RetryAfter != want {
			t.Errorf("one too many = %+v, want a wait of %v", failure, want)
		}
	})
}

func TestStatus200FromSomethingElseIsNoDelivery(t *testing.T) {
	for _, body := range []string{"", "<html>Sign in</html>", "{}", `{"errcode":null,"code":"0","ok":"true"}`, `{"errcode":0,"code":0,"ok":true,`} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		forEachKind(t, func(t *testing.T, _ *channeltest.Service, to channel.Target) {
			to.URL = site.URL + "/" + strings.SplitN(to.URL, "/", 4)[3]
			if failure := send(t, to, "title", "text"); !to.IsWebhook() && (failure == nil || failure.Why.Cause.GetCode() != "channel_strange_reply") {
				t.Errorf("the reply %q gave %+v", body, failure)
			}
		})
		site.Close()
	}
}

// Nothing is sent to these addresses.
func TestTheURLShowsTheKind(t *testing.T) {
	for _, c := range []struct{ url, kind, problem string }{
		{"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=k", "wecom", ""},
		{"https://QYAPI.weixin.qq.com:443/cgi-bin/webhook/send?key=", "wecom", "bad_webhook_url"},
		{"https://open.feishu.cn/open-apis/bot/v2/hook/k", "feishu", ""},
		{"https://open.larksuite.com/open-apis/bot/v2/hook/k", "feishu", ""},
		{"https://oapi.dingtalk.com/robot/send?access_token=k", "dingtalk", ""},
		{"https://api.day.app/k/Sample", "bark", ""},
		{"https://api.day.app", "bark", "bad_webhook_url"},
		{"https://sctapi.ftqq.com/SCT1.send", "serverchan", ""},
		{"https://12.push.ft07.com/send/sctp12tk.send", "serverchan", ""},
		{"https://ntfy.sh/topic", "ntfy", ""},
		{"https://ntfy.sh/", "ntfy", "bad_webhook_url"},
		{"https://api.telegram.org/bot1:k/sendMessage?chat_id=1", "telegram", ""},
		{"https://api.telegram.org/bot1:k/sendMessage", "telegram", "bad_webhook_url"},
		{"https://hooks.slack.com/services/T/B/k", "slack", ""},
		{"https://hooks.slack.com/triggers/T/1/k", "webhook", "bad_webhook_secret"},
		{"https://ntfy.sh.example.com/ntfy.sh/topic", "webhook", "bad_webhook_secret"},
		{"file:///alerts", "webhook", "bad_webhook_url"},
	} {
		target := channel.Target{URL: c.url}
		if kind, problem := target.EffectiveKind(), cause.Of(target.Check()).GetCode(); kind != kindNamed(c.kind) || problem != c.problem {
			t.Errorf("%s is %v with problem %q, want %s and %q", c.url, kind, problem, c.kind, c.problem)
		}
	}
	if got := cause.Of(channel.Target{URL: "https://api.day.app/k", Secret: "s"}.Check()).GetCode(); got != "channel_takes_no_secret" {
		t.Errorf("a secret for Bark gave %q", got)
	}
}
