package channel

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A service is all that differs between kinds of channel.
type service struct {
	name    *cause.Error
	chinese bool
	// known matches the host and path of a URL that can only be this service's.
	known *regexp.Regexp
	// complete matches the path and query of a URL that has all its parts, as example does.
	complete *regexp.Regexp
	example  string
	secret   secretUse
	gap      time.Duration
	write    func(*post, Message)
	read     func(body []byte) reply
	refusals map[string]refusal // by the reply's code
}

type secretUse int

const (
	noSecret secretUse = iota
	signingKey
	bearerToken
)

// A reply is what a service answered. One that is neither accepted nor has a code is not from that service.
type reply struct {
	accepted    bool
	code, words string
	retryAfter  time.Duration
}

// A refusal is what to do about one of a service's codes.
type refusal struct {
	advice *cause.Error
	wait   time.Duration
}

// phrase is a part of a cause's sentence, in both languages.
func phrase(en, zh string) *cause.Error { return cause.Wrap(&v1.Cause{Message: en, MessageZh: zh}) }

var (
	checkURL      = phrase("Check the channel's URL, and its settings in that service.", "请检查渠道的地址，以及它在该服务中的设置。")
	checkToken    = phrase("Give the channel an access token that may write to the topic, as its secret.", "请把有权写入该主题的访问令牌填为渠道的密钥。")
	slowDown      = phrase("It has had too many messages, so alerts will wait.", "消息过于频繁，告警将稍后重发。")
	checkSecurity = phrase(
		"Check the robot's security settings: its signing secret must be the channel's secret, a keyword must be “Queqiao”, and an IP list must include this machine.",
		"请检查机器人的安全设置：加签密钥须与渠道的密钥一致，关键词须为“Queqiao”，IP 白名单须包含本机。")
)

// twentyAMinute leaves room for requests that arrive closer together than they left.
const twentyAMinute = 4 * time.Second

var services = map[v1.ChannelKind]service{
	v1.ChannelKind_CHANNEL_KIND_WEBHOOK: {
		name: phrase("a webhook", "Webhook "), example: "https://example.com/alerts", secret: signingKey, write: writeWebhook,
	},
	v1.ChannelKind_CHANNEL_KIND_WECOM: {
		name: phrase("WeCom", "企业微信"), chinese: true,
		known:    regexp.MustCompile(`^qyapi\.weixin\.qq\.com/|/cgi-bin/webhook/send$`),
		complete: regexp.MustCompile(`[?&]key=[^&]`), example: "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=KEY",
		gap: twentyAMinute, write: writeWeCom, read: readCode("errcode", "0", "errmsg"),
		refusals: map[string]refusal{"45009": {slowDown, time.Minute}},
	},
	v1.ChannelKind_CHANNEL_KIND_FEISHU: {
		name: phrase("Feishu", "飞书"), chinese: true,
		known:    regexp.MustCompile(`^open\.(feishu\.cn|larksuite\.com)/open-apis/bot/|/open-apis/bot/v2/hook/`),
		complete: regexp.MustCompile(`/hook/[^/?]`), example: "https://open.feishu.cn/open-apis/bot/v2/hook/TOKEN",
		secret: signingKey, gap: time.Second, // 100 a minute
		write: writeFeishu, read: readCode("code", "0", "msg"),
		refusals: map[string]refusal{
			"19021": {advice: checkSecurity}, "19022": {advice: checkSecurity}, "19024": {advice: checkSecurity}, "11232": {slowDown, time.Minute},
		},
	},
	v1.ChannelKind_CHANNEL_KIND_DINGTALK: {
		name: phrase("DingTalk", "钉钉"), chinese: true,
		known:    regexp.MustCompile(`^oapi\.dingtalk\.(com|io)/`),
		complete: regexp.MustCompile(`[?&]access_token=[^&]`), example: "https://oapi.dingtalk.com/robot/send?access_token=TOKEN",
		secret: signingKey, gap: twentyAMinute, write: writeDingTalk, read: readCode("errcode", "0", "errmsg"),
		refusals: map[string]refusal{"310000": {advice: checkSecurity}, "410100": {slowDown, 10 * time.Minute}},
	},
	v1.ChannelKind_CHANNEL_KIND_BARK: {
		name: phrase("Bark", "Bark "), chinese: true,
		known:    regexp.MustCompile(`^api\.day\.app(/|$)`),
		complete: regexp.MustCompile(`^/[^/?]`), example: "https://api.day.app/KEY",
		gap: time.Second, write: writeBark, read: readCode("code", "200", "message"),
	},
	v1.ChannelKind_CHANNEL_KIND_SERVERCHAN: {
		name: phrase("ServerChan", "Server酱"), chinese: true,
		known:    regexp.MustCompile(`^(sctapi\.ftqq\.com|\w+\.push\.ft07\.com)(/|$)`),
		complete: regexp.MustCompile(`[^/]\.send(\?|$)`), example: "https://sctapi.ftqq.com/SENDKEY.send",
		gap: twentyAMinute, write: writeServerChan, read: readCode("code", "0", "message"),
	},
	v1.ChannelKind_CHANNEL_KIND_NTFY: {
		name:     phrase("ntfy", "ntfy "),
		known:    regexp.MustCompile(`^ntfy\.sh(/|$)`),
		complete: regexp.MustCompile(`^[^?]*/[\w-]{1,64}/?(\?|$)`), example: "https://ntfy.sh/TOPIC",
		secret: bearerToken, gap: 5 * time.Second, // the rate at which its allowance refills
		write: writeNtfy, read: readNtfy,
		refusals: map[string]refusal{
			"40101": {advice: checkToken}, "40301": {advice: checkToken}, "42901": {slowDown, time.Minute}, "42908": {slowDown, time.Hour},
		},
	},
	v1.ChannelKind_CHANNEL_KIND_TELEGRAM: {
		name:     phrase("Telegram", "Telegram "),
		known:    regexp.MustCompile(`^api\.telegram\.org(/|$)|/bot\d+:[\w-]+/sendMessage$`),
		complete: regexp.MustCompile(`(?i)/bot[^/]+/sendMessage\?(.*&)?chat_id=[^&]`), example: "https://api.telegram.org/botTOKEN/sendMessage?chat_id=CHAT",
		gap: twentyAMinute, write: writeTelegram, read: readTelegram,
		refusals: map[string]refusal{"429": {advice: slowDown}},
	},
	v1.ChannelKind_CHANNEL_KIND_SLACK: {
		name:    phrase("Slack", "Slack "),
		known:   regexp.MustCompile(`^hooks\.slack(-gov)?\.com/services/`), // a workflow's URL takes any JSON, so it is a webhook
		example: "https://hooks.slack.com/services/TEAM/BOT/TOKEN",
		gap:     time.Second, write: writeSlack, read: readSlack,
		refusals: map[string]refusal{"rate_limited": {advice: slowDown}},
	},
}

// A post is a request that is being written.
type post struct {
	url    *url.URL
	secret string
	header http.Header
	body   []byte
}

type object = map[string]any

func (p *post) setJSON(value object) {
	p.header.Set("Content-Type", "application/json; charset=utf-8")
	p.body, _ = json.Marshal(value) // only strings, flags and objects
}

// editQuery sets parameters of the URL, and removes those that would replace the message or have it read as markup.
func (p *post) editQuery(set url.Values, remove ...string) {
	query := p.url.Query()
	for _, name := range remove {
		query.Del(name)
	}
	for name, values := range set {
		query[name] = values
	}
	p.url.RawQuery = query.Encode()
}

func sign(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Chat services find mentions and links even in plain text, and most have no way to escape them.
// So these characters become their full-width twins.
var (
	inert = strings.NewReplacer("@", "＠", "<", "＜", ">", "＞", "](", "]（").Replace
	// Slack has escapes of its own for the angle brackets.
	inertInSlack = strings.NewReplacer("@", "＠", "&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	asMarkdown   = strings.NewReplacer(
		"\n", "\n\n", `\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "#", `\#`, "|", `\|`, "~", `\~`, "&", `\&`).Replace
)

func (m Message) whole() string { return strings.TrimSpace(m.Title + "\n" + m.Text) }

// clip cuts text to at most limit bytes. Where a service counts characters, that is within its limit too.
func clip(text string, limit int) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}

// clipJSON is clip for a service that counts the bytes of the text as JSON, in which a character can take six.
func clipJSON(text string, limit int) string {
	for text = clip(text, limit); ; {
		encoded, _ := json.Marshal(text) // a string always encodes
		if len(encoded) <= limit {
			return text
		}
		text = clip(text, len(text)*limit/len(encoded))
	}
}

func writeWeCom(p *post, m Message) {
	p.setJSON(object{"msgtype": "text", "text": object{"content": clip(inert(m.whole()), 2048)}})
}

func writeFeishu(p *post, m Message) {
	body := object{"msg_type": "text", "content": object{"text": clipJSON(inert(m.whole()), 19_000)}} // of 20 kB for the whole request
	if p.secret != "" {
		seconds := strconv.FormatInt(time.Now().Unix(), 10)
		body["timestamp"], body["sign"] = seconds, sign([]byte(seconds+"\n"+p.secret), "")
	}
	p.setJSON(body)
}

func writeDingTalk(p *post, m Message) {
	if p.secret != "" {
		millis := strconv.FormatInt(time.Now().UnixMilli(), 10)
		p.editQuery(url.Values{"timestamp": {millis}, "sign": {sign([]byte(p.secret), millis+"\n"+p.secret)}})
	}
	p.setJSON(object{"msgtype": "text", "text": object{"content": clipJSON(inert(m.whole()), 4000)}}) // what a phone shows of a message
}

// barkKey matches a URL up to the end of its key: the first segment at the public server, and one of the usual form at any other.
var barkKey = regexp.MustCompile(`^(?i:api\.day\.app)/[^/]+|^.*?/[0-9A-Za-z]{22}(/|$)`)

func writeBark(p *post, m Message) {
	// The app's URLs come with a sample text after the key, which would take the message's place.
	if upToKey := barkKey.FindString(p.url.Host + p.url.Path); upToKey != "" {
		p.url.Path, p.url.RawPath = strings.TrimSuffix(upToKey[len(p.url.Host):], "/"), ""
	}
	p.editQuery(nil, "title", "body", "markdown")
	p.setJSON(object{"title": clipJSON(m.Title, 250), "body": clipJSON(m.Text, 3000), "group": "Queqiao"}) // of Apple's 4,096 for a push
}

func writeServerChan(p *post, m Message) {
	const maxTitleRunes = 32
	title := []rune(inert(strings.Join(strings.Fields(m.Title), " ")))
	text := m.Text
	if len(title) > maxTitleRunes {
		title, text = append(title[:maxTitleRunes-1], '…'), m.whole()
	}
	p.editQuery(nil, "title", "text", "desp")
	p.setJSON(object{"title": string(title), "desp": clip(asMarkdown(inert(text)), 32_000)})
}

func writeNtfy(p *post, m Message) {
	p.url.Path, p.url.RawPath = strings.TrimSuffix(p.url.Path, "/"), ""
	p.editQuery(url.Values{"title": {clip(m.Title, 250)}}, "markdown", "md", "template", "tpl")
	if p.secret != "" {
		p.header.Set("Authorization", "Bearer "+p.secret)
	}
	p.header.Set("Content-Type", "text/plain; charset=utf-8")
	p.body = []byte(clip(m.Text, 4000)) // from 4,096 it becomes an attachment
}

func writeTelegram(p *post, m Message) {
	form := p.url.Query()
	form.Del("parse_mode")
	form.Set("text", clip(inert(m.whole()), 4096))
	form.Set("link_preview_options", `{"is_disabled":true}`)
	p.header.Set("Content-Type", "application/x-www-form-urlencoded")
	p.url.RawQuery, p.body = "", []byte(form.Encode())
}

func writeSlack(p *post, m Message) {
	p.setJSON(object{"text": clip(inertInSlack(m.whole()), 4000), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

// readCode reads a JSON reply that has a number for its outcome, and words beside it.
func readCode(codeMember, success, wordsMember string) func([]byte) reply {
	return func(body []byte) reply {
		code := gjson.GetBytes(body, codeMember)
		if !gjson.ValidBytes(body) || code.Type != gjson.Number {
			return reply{}
		}
		return reply{accepted: code.Raw == success, code: code.Raw, words: gjson.GetBytes(body, wordsMember).String()}
	}
}

func readNtfy(body []byte) reply {
	r := readCode("code", "", "error")(body)
	r.accepted = gjson.ValidBytes(body) && gjson.GetBytes(body, "event").String() == "message"
	return r
}

func readTelegram(body []byte) reply {
	r := readCode("error_code", "", "description")(body)
	r.accepted = gjson.ValidBytes(body) && gjson.GetBytes(body, "ok").Type == gjson.True
	r.retryAfter = time.Duration(int32(gjson.GetBytes(body, "parameters.retry_after").Int())) * time.Second
	return r
}

// slackWord is all that Slack answers: "ok", or the likes of "no_service".
var slackWord = regexp.MustCompile(`^[a-z_]{2,64}$`)

func readSlack(body []byte) reply {
	word := slackWord.FindString(strings.TrimSpace(string(body)))
	return reply{accepted: word == "ok", code: word}
}
