// Package channeltest has a stand-in, on loopback, for each service that a channel posts to.
// Each keeps that service's published rules for format, signing, size and rate, and refuses in its words.
// It shares no code with package channel.
package channeltest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// Key is the credential in every stand-in's URL.
const Key = "q7Rk2VxN9bTz4LmW8sYc3H"

// A Shown is a message as its reader sees it.
type Shown struct {
	Text string // with its title, if it has one, as the first line
	// Live is the first part that the service took for a mention or for markup.
	Live string
}

// A Service is one stand-in.
type Service struct {
	URL, Secret string
	// Messages has those that it accepted.
	Messages chan Shown

	rules rules

	mu      sync.Mutex
	revoked bool
	times   []time.Time
}

type rules struct {
	path, secret string
	// most messages are accepted within window. Zero means any number.
	most   int
	window time.Duration
	// live matches mentions and markup.
	live string
	// read returns the text to show, or else the refusal.
	read                     func(r request, secret string) (string, *answer)
	ok, unknownKey, tooOften answer
}

type request struct {
	*http.Request
	body []byte
}

func (r request) json(path string) string {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") || !gjson.ValidBytes(r.body) {
		return ""
	}
	return gjson.GetBytes(r.body, path).String()
}

type answer struct {
	status int
	body   string
}

// Start runs a stand-in until the test ends.
func Start(t testing.TB, kind v1.ChannelKind) *Service {
	s := &Service{rules: byKind[kind], Secret: byKind[kind].secret, Messages: make(chan Shown, 1000)}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		a := s.answer(request{r, body})
		if a.body == "rate_limited" {
			w.Header().Set("Retry-After", "30")
		}
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.body)
	}))
	t.Cleanup(site.Close)
	s.URL = site.URL + s.rules.path
	return s
}

// Revoke makes the service forget the key, or know it again.
func (s *Service) Revoke(revoked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked = revoked
}

// Rate returns how many messages the service takes in what time. Zero means any number.
func (s *Service) Rate() (int, time.Duration) { return s.rules.most, s.rules.window }

func (s *Service) answer(r request) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	path, _, _ := strings.Cut(s.rules.path, "?")
	switch most := s.rules.most; {
	case r.Method != http.MethodPost || !strings.HasPrefix(r.URL.Path, strings.Split(path, Key)[0]):
		return answer{404, "<html>Not Found</html>"}
	case s.revoked || !strings.Contains(r.RequestURI, Key):
		return s.rules.unknownKey
	case most > 0 && len(s.times) >= most && time.Since(s.times[len(s.times)-most]) < s.rules.window:
		return s.rules.tooOften
	}
	text, refusal := s.rules.read(r, s.Secret)
	if refusal != nil {
		return *refusal
	}
	s.times = append(s.times, time.Now())
	s.Messages <- Shown{Text: text, Live: regexp.MustCompile(s.rules.live).FindString(text)}
	return s.rules.ok
}

func mac(key, text string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// recent reports whether a count of units since 1970 is within an hour of now.
func recent(count string, unit time.Duration) bool {
	n, err := strconv.ParseInt(count, 10, 64)
	return err == nil && time.Since(time.Unix(0, n*int64(unit))).Abs() < time.Hour
}

func errcode(code int, words string) *answer {
	return &answer{200, fmt.Sprintf(`{"errcode":%d,"errmsg":%q}`, code, words)}
}

var byKind = map[v1.ChannelKind]rules{
	v1.ChannelKind_CHANNEL_KIND_WEBHOOK: {
		path: "/hooks/" + Key, secret: "the secret of this webhook",
		ok: answer{204, ""}, unknownKey: answer{410, ""},
		read: func(r request, secret string) (string, *answer) {
			timestamp := r.Header.Get("Webhook-Timestamp")
			if !recent(timestamp, time.Second) || r.Header.Get("Webhook-Signature") != "v1,"+mac(secret, r.Header.Get("Webhook-Id")+"."+timestamp+"."+string(r.body)) {
				return "", &answer{401, ""}
			}
			return r.json("text"), nil
		},
	},
	v1.ChannelKind_CHANNEL_KIND_WECOM: {
		path: "/cgi-bin/webhook/send?key=" + Key, most: 20, window: time.Minute, live: `<@\w+>|@all|<a `,
		ok: *errcode(0, "ok"), unknownKey: *errcode(93000, "invalid webhook url"), tooOften: *errcode(45009, "api freq out of limit"),
		read: func(r request, _ string) (string, *answer) {
			switch text := r.json("text.content"); {
			case r.json("msgtype") != "text":
				return "", errcode(40008, "invalid message type")
			case text == "":
				return "", errcode(44004, "empty content")
			case len(text) > 2048:
				return "", errcode(40058, "text.content exceed max length 2048")
			default:
				return text, nil
			}
		},
	},
	v1.ChannelKind_CHANNEL_KIND_FEISHU: {
		path: "/open-apis/bot/v2/hook/" + Key, secret: "Fs8kQ2mZ7xWp4Lr9Tn3Vb6", most: 100, window: time.Minute, live: `<at |\[[^\]]*\]\(`,
		ok:         answer{200, `{"StatusCode":0,"StatusMessage":"success","code":0,"data":{},"msg":"success"}`},
		unknownKey: answer{200, `{"code":19001,"data":{},"msg":"param invalid: incoming webhook access token invalid"}`},
		tooOften:   answer{200, `{"code":11232,"data":{},"msg":"frequency limited"}`},
		read: func(r request, secret string) (string, *answer) {
			switch timestamp := r.json("timestamp"); {
			case r.json("msg_type") != "text" || r.json("content.text") == "" || len(r.body) > 20_000:
				return "", &answer{400, `{"code":9499,"msg":"Bad Request","data":{}}`}
			case !recent(timestamp, time.Second) || r.json("sign") != mac(timestamp+"\n"+secret, ""):
				return "", &answer{200, `{"code":19021,"data":{},"msg":"sign match fail or timestamp is not within one hour from current time"}`}
			}
			return r.json("content.text"), nil
		},
	},
	v1.ChannelKind_CHANNEL_KIND_DINGTALK: {
		path: "/robot/send?access_token=" + Key, secret: "SEC5d1f0c7a9e3b48d2a6f4", most: 20, window: time.Minute, live: `@\w+`,
		ok: *errcode(0, "ok"), unknownKey: *errcode(400101, "access_token不存在"), tooOften: *errcode(410100, "发送速度太快而限流"),
		read: func(r request, secret string) (string, *answer) {
			switch timestamp := r.URL.Query().Get("timestamp"); {
			case !recent(timestamp, time.Millisecond):
				return "", errcode(310000, "invalid timestamp")
			case r.URL.Query().Get("sign") != mac(secret, timestamp+"\n"+secret):
				return "", errcode(310000, "sign not match")
			case r.json("msgtype") != "text" || r.json("text.content") == "":
				return "", errcode(400105, "不支持的消息类型")
			case len(r.body) > 20_000:
				return "", errcode(460101, "message too long, exceed 20000 bytes")
			}
			return r.json("text.content"), nil
		},
	},
	v1.ChannelKind_CHANNEL_KIND_BARK: {
		path:       "/" + Key + "/Sample?body=Sample", // as the app offers it
		ok:         answer{200, `{"code":200,"message":"success","timestamp":1}`},
		unknownKey: answer{400, `{"code":400,"message":"failed to get device token: failed to get [` + Key + `] device token from database"}`},
		read: func(r request, _ string) (string, *answer) {
			if len(r.body) > 4096-200 { // less what the server adds for Apple
				return "", &answer{500, `{"code":500,"message":"push failed: PayloadTooLarge"}`}
			}
			// The path comes before the query, and that before the body.
			for _, text := range []string{strings.Trim(strings.TrimPrefix(r.URL.Path, "/"+Key), "/"), r.URL.Query().Get("body")} {
				if text != "" {
					return text, nil
				}
			}
			return r.json("title") + "\n" + r.json("body"), nil
		},
	},
	v1.ChannelKind_CHANNEL_KIND_SERVERCHAN: {
		path: "/SCT" + Key + ".send", most: 30, window: time.Minute, live: `<\w|(^|[^\\])[*\[]`,
		ok:         answer{200, `{"code":0,"message":"","data":{"pushid":"1","error":"SUCCESS","errno":0}}`},
		unknownKey: answer{400, `{"message":"[AUTH]错误的Key","code":40001,"info":"错误的Key"}`},
		tooOften:   answer{400, `{"message":"[AUTH]超过分钟的发送次数限制","code":40001}`},
		read: func(r request, _ string) (string, *answer) {
			title, text := r.json("title"), r.json("desp")
			if title == "" || utf8.RuneCountInString(title) > 32 || strings.Contains(title, "\n") || len(text) > 32<<10 {
				return "", &answer{400, `{"message":"[INPUT]参数错误","code":20001}`}
			}
			return title + "\n" + text, nil
		},
	},
	v1.ChannelKind_CHANNEL_KIND_NTFY: {
		path: "/" + Key, secret: "tk_3gd7d2yftt4b8ixyfe9mnmro88o76", most: 60, window: 5 * time.Minute,
		ok:         answer{200, `{"id":"hwQ2YpKdmg","time":1,"event":"message","topic":"` + Key + `"}`},
		unknownKey: answer{403, `{"code":40301,"http":403,"error":"forbidden"}`},
		tooOften:   answer{429, `{"code":42901,"http":429,"error":"limit reached: too many requests"}`},
		read: func(r request, secret string) (string, *answer) {
			switch {
			case r.Header.Get("Authorization") != "Bearer "+secret:
				return "", &answer{401, `{"code":40101,"http":401,"error":"unauthorized"}`}
			case len(r.body) >= 4096 || !utf8.Valid(r.body):
				return "", &answer{400, `{"code":40014,"http":400,"error":"invalid request: attachments not allowed"}`}
			}
			return r.URL.Query().Get("title") + "\n" + string(r.body), nil
		},
	},
	v1.ChannelKind_CHANNEL_KIND_TELEGRAM: {
		path: "/bot1234:" + Key + "/sendMessage?chat_id=-100&parse_mode=HTML", most: 20, window: time.Minute, live: `@\w{5,}`,
		ok:         answer{200, `{"ok":true,"result":{"message_id":1}}`},
		unknownKey: answer{401, `{"ok":false,"error_code":401,"description":"Unauthorized"}`},
		tooOften:   answer{429, `{"ok":false,"error_code":429,"description":"Too Many Requests: retry after 35","parameters":{"retry_after":35}}`},
		read: func(r request, _ string) (string, *answer) {
			form, _ := url.ParseQuery(r.URL.RawQuery + "&" + string(r.body))
			problem := ""
			switch text := form.Get("text"); {
			case form.Get("chat_id") != "-100":
				problem = "chat not found"
			case text == "":
				problem = "message text is empty"
			case utf8.RuneCountInString(text) > 4096:
				problem = "message is too long"
			case form.Has("parse_mode"):
				problem = "can't parse entities"
			default:
				return text, nil
			}
			return "", &answer{400, `{"ok":false,"error_code":400,"description":"Bad Request: ` + problem + `"}`}
		},
	},
	v1.ChannelKind_CHANNEL_KIND_SLACK: {
		path: "/services/T01/B01/" + Key, most: 60, window: time.Minute, live: `<[@!#h]|@(channel|here|everyone)`,
		ok: answer{200, "ok"}, unknownKey: answer{404, "no_service"}, tooOften: answer{429, "rate_limited"},
		read: func(r request, _ string) (string, *answer) {
			switch text := r.json("text"); {
			case text == "":
				return "", &answer{400, "no_text"}
			case utf8.RuneCountInString(text) > 40_000:
				return "", &answer{400, "invalid_payload"}
			default:
				return text, nil
			}
		},
	},
}
