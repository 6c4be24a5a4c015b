// Package channel posts one message to a chat service, a push service or a webhook, and reads the reply.
// It does not decide what to say or when, and it stores nothing.
package channel

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/redact"
)

const (
	// Timeout is generous for a receiver that only has to accept a few kilobytes.
	Timeout = 10 * time.Second
	// maxReplyBytes holds a reply that repeats the message with every character escaped, as Telegram's does.
	maxReplyBytes = 64 << 10
	// maxRetryAfter keeps one odd reply from silencing a channel for days.
	maxRetryAfter = time.Hour
)

var (
	badURL = &cause.Kind{
		Code: "bad_webhook_url", Status: codes.InvalidArgument,
		EN: "A URL for %s must look like %s",
		ZH: "%s的地址应形如 %s",
	}
	needlessSecret = &cause.Kind{
		Code: "channel_takes_no_secret", Status: codes.InvalidArgument,
		EN: "%s takes no secret, because its URL holds the key. Leave the secret empty.",
		ZH: "%s的密钥已包含在地址中，请将密钥留空。",
	}
	refused = &cause.Kind{
		Code: "channel_refused",
		EN:   "%s refused the message (%s). %s",
		ZH:   "%s拒绝了消息（%s）。%s",
	}
	strangeReply = &cause.Kind{
		Code: "channel_strange_reply",
		EN:   "The reply, with status %[2]d, is not one that %[1]s gives. Check the channel's URL and kind.",
		ZH:   "收到的响应（状态码 %[2]d）不像来自%[1]s，请检查渠道的地址和类型。",
	}
)

// A Message is one thing to tell. Title and Text are plain text, and may hold anything.
type Message struct {
	Title, Text string
	// A webhook gets JSON in their place, under an ID that stays the same on a retry.
	ID   string
	JSON []byte
}

// A Target is where messages go. A Kind that is unspecified is inferred from the URL.
type Target struct {
	Kind        v1.ChannelKind
	URL, Secret string
}

// A Failure says why a message was not accepted.
type Failure struct {
	Why *cause.Error
	// RetryAfter is how long the service wants to be left alone, or zero.
	RetryAfter time.Duration
}

// IsRefusal reports whether a failure is the service's own no, so that the message surely did not arrive.
func IsRefusal(err error) bool { return refused.Is(err) || webhookRefused.Is(err) }

// EffectiveKind is t's kind or else the one that its URL shows. Any other URL is a webhook's.
func (t Target) EffectiveKind() v1.ChannelKind {
	if _, known := services[t.Kind]; known {
		return t.Kind
	}
	if u, err := url.Parse(t.URL); err == nil {
		// In order of number, so that a URL which fits two always gets the same.
		for kind := range v1.ChannelKind(len(v1.ChannelKind_name)) {
			if s := services[kind]; s.known != nil && s.known.MatchString(strings.ToLower(u.Hostname())+u.EscapedPath()) {
				return kind
			}
		}
	}
	return v1.ChannelKind_CHANNEL_KIND_WEBHOOK
}

func (t Target) service() service { return services[t.EffectiveKind()] }

// IsWebhook reports whether a program reads t, rather than a person.
func (t Target) IsWebhook() bool { return t.EffectiveKind() == v1.ChannelKind_CHANNEL_KIND_WEBHOOK }

// Gap is the time to leave between two messages, to stay within the service's rate.
func (t Target) Gap() time.Duration { return t.service().gap }

// Chinese reports whether most of the service's users read Chinese.
func (t Target) Chinese() bool { return t.service().chinese }

// Signs reports whether t's secret signs messages, and so is never sent itself.
func (t Target) Signs() bool { return t.service().secret == signingKey }

// Host is the part of the URL that may be shown.
func (t Target) Host() string {
	u, err := url.Parse(t.URL)
	if err != nil {
		return ""
	}
	return u.Host
}

// Check refuses a URL or a secret that cannot work with t's kind.
func (t Target) Check() error {
	s := t.service()
	if _, problem := t.parse(); problem != nil {
		return problem.On("url")
	}
	if t.Secret != "" && s.secret == noSecret {
		return needlessSecret.New(s.name).On("secret")
	}
	if t.IsWebhook() && len(webhookKey(t.Secret)) < minKeyBytes {
		return badSecret.New(minKeyBytes).On("secret")
	}
	return nil
}

func (t Target) parse() (*url.URL, *cause.Error) {
	s := t.service()
	u, err := url.Parse(t.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || s.complete != nil && !s.complete.MatchString(u.RequestURI()) {
		return nil, badURL.New(s.name, s.example)
	}
	return u, nil
}

// Send posts m, cut to the size that the service takes. It returns nil only if the service said that it accepted m.
// It follows no redirect: most turn a POST into a GET, which would pass for a delivery.
func (t Target) Send(ctx context.Context, transport http.RoundTripper, m Message) *Failure {
	s := t.service()
	u, problem := t.parse()
	if problem != nil {
		return &Failure{Why: problem}
	}
	p := &post{url: u, secret: t.Secret, header: http.Header{"User-Agent": {"Queqiao"}}}
	s.write(p, m)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url.String(), bytes.NewReader(p.body))
	if err != nil {
		return &Failure{Why: badURL.New(s.name, s.example)}
	}
	req.Header = p.header
	client := http.Client{
		Transport: transport, Timeout: Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return &Failure{Why: netguard.Explain(err)}
	}
	defer resp.Body.Close()
	failure := t.judge(resp)
	if failure != nil {
		seconds, _ := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
		failure.RetryAfter = min(max(failure.RetryAfter, time.Duration(seconds)*time.Second), maxRetryAfter)
	}
	return failure
}

func (t Target) judge(resp *http.Response) *Failure {
	s, success := t.service(), resp.StatusCode/100 == 2
	if t.IsWebhook() {
		if success {
			return nil
		}
		return &Failure{Why: webhookRefused.New(resp.StatusCode)}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if err != nil {
		return &Failure{Why: netguard.Explain(err)}
	}
	r := s.read(body)
	switch {
	case r.accepted && success:
		return nil
	case r.accepted, r.code == "":
		return &Failure{Why: strangeReply.New(s.name, resp.StatusCode)}
	}
	masker := redact.ForOwner(&v1.Server{Url: t.URL}) // Bark, for one, quotes the key that it refuses
	masker.AddKey(t.Secret)
	known := s.refusals[r.code]
	return &Failure{
		Why:        refused.New(s.name, masker.Error(strings.TrimSpace(r.code+" "+r.words)), cmp.Or(known.advice, checkURL)),
		RetryAfter: max(r.retryAfter, known.wait),
	}
}
