package alerts

import (
	"encoding/json"
	"fmt"
	"time"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// An alert is one piece of news. Its JSON is what is queued, and what a webhook gets.
type alert struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Text      string    `json:"text"`
	TextZH    string    `json:"text_zh"`
	Data      subject   `json:"data,omitzero"`
}

type subject struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Cause      string    `json:"cause,omitempty"`
	DownSince  time.Time `json:"down_since,omitzero"`
	ExpireTime time.Time `json:"expire_time,omitzero"`
}

// tokenKind is the one kind in the view alert_subjects that is not in nouns.
const tokenKind = "token"

const tokenType = "endpoint.token_expiring"

var nouns = map[string]struct{ en, zh string }{"endpoint": {"Endpoint", "接入点"}, "server": {"Server", "服务"}}

func (a alert) encode() ([]byte, error) {
	a.Timestamp = time.Now().UTC()
	return json.Marshal(a)
}

func testAlert() alert {
	return alert{Type: "test", Text: "This is a test alert from Queqiao.", TextZH: "这是来自鹊桥的测试告警。"}
}

func downAlert(kind, id, name string, since time.Time, why *v1.Cause) alert {
	return alert{
		Type:   kind + ".down",
		Text:   fmt.Sprintf("%s %q is down. %s", nouns[kind].en, name, why.GetMessage()),
		TextZH: fmt.Sprintf("%s“%s”不可用。%s", nouns[kind].zh, name, why.GetMessageZh()),
		Data:   subject{ID: id, Name: name, Cause: why.GetCode(), DownSince: since.UTC()},
	}
}

func recoveredAlert(kind, id, name string, since time.Time) alert {
	return alert{
		Type:   kind + ".recovered",
		Text:   fmt.Sprintf("%s %q has recovered.", nouns[kind].en, name),
		TextZH: fmt.Sprintf("%s“%s”已恢复。", nouns[kind].zh, name),
		Data:   subject{ID: id, Name: name, DownSince: since.UTC()},
	}
}

func tokenAlert(id, name string, expiry time.Time) alert {
	when := expiry.UTC().Format("2006-01-02 15:04 UTC")
	en, zh := "is valid until "+when, "有效期至 "+when
	if expiry.Before(time.Now()) {
		en, zh = "expired at "+when, "已于 "+when+" 过期"
	}
	return alert{
		Type:   tokenType,
		Text:   fmt.Sprintf("The token of endpoint %q %s. Copy a new URL from Xiaozhi.", name, en),
		TextZH: fmt.Sprintf("接入点“%s”的令牌%s，请从小智复制新的地址。", name, zh),
		Data:   subject{ID: id, Name: name, ExpireTime: expiry.UTC()},
	}
}
