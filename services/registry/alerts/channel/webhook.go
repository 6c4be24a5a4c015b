package channel

import (
	"crypto/rand"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

const (
	// secretPrefix marks a secret in base64, as Standard Webhooks writes it.
	secretPrefix = "whsec_"
	// minKeyBytes keeps a signature from being forged by guessing.
	minKeyBytes = 16
)

var (
	badSecret = &cause.Kind{
		Code: "bad_webhook_secret", Status: codes.InvalidArgument,
		EN: "A webhook's secret needs at least %d bytes, in base64 if it starts with whsec_. Leave it empty to have one made.",
		ZH: "Webhook 密钥至少需要 %d 字节；以 whsec_ 开头时须为 base64。留空则自动生成。",
	}
	webhookRefused = &cause.Kind{
		Code: "webhook_refused",
		EN:   "The webhook answered with status %d. It must answer 2xx, with no redirect.",
		ZH:   "Webhook 返回了状态码 %d，应返回 2xx 且不能重定向。",
	}
)

// NewWebhookSecret returns a secret for a webhook whose owner gave none.
func NewWebhookSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// IsWebhookSecret reports whether secret has the form that NewWebhookSecret gives.
func IsWebhookSecret(secret string) bool { return strings.HasPrefix(secret, secretPrefix) }

func webhookKey(secret string) []byte {
	encoded, ok := strings.CutPrefix(secret, secretPrefix)
	if !ok {
		return []byte(secret)
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil
	}
	return key
}

// writeWebhook signs as Standard Webhooks lays down.
func writeWebhook(p *post, m Message) {
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	p.header.Set("Content-Type", "application/json")
	p.header.Set("Webhook-Id", m.ID)
	p.header.Set("Webhook-Timestamp", timestamp)
	p.header.Set("Webhook-Signature", "v1,"+sign(webhookKey(p.secret), m.ID+"."+timestamp+"."+string(m.JSON)))
	p.body = m.JSON
}
