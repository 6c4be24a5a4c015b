package configfile

import (
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var languages = map[string]string{"en": "en", "zh": "zh-CN", "zhcn": "zh-CN"}

// readChannels reads "alertChannels", which has a URL or an object under each name.
func (r *reader) readChannels(section node) {
	for _, n := range section.entries() {
		channel := &v1.Channel{Name: n.key}
		if problem := r.try(func() { readChannel(n, channel) }); problem == nil {
			r.config.Channels = append(r.config.Channels, channel)
		} else if !isOff(channel.Enabled) { // skipping one that is off would keep what is stored on
			r.skip("channel", n.key, problem)
		}
	}
}

func readChannel(n node, channel *v1.Channel) {
	if n.is('"') {
		channel.Url = n.httpURL()
		return
	}
	o := n.object()
	channel.Enabled = o.enabled()
	channel.Url, channel.Secret = o.require("url").httpURL(), o.get("secret").setting()
	kinds, words := map[string]v1.ChannelKind{}, []string{}
	for kind := v1.ChannelKind(1); int(kind) < len(v1.ChannelKind_name); kind++ {
		word := strings.ToLower(strings.TrimPrefix(kind.String(), "CHANNEL_KIND_"))
		kinds[word], words = kind, append(words, word)
	}
	channel.Kind = choose(o.get("kind"), kinds, strings.Join(words, ", "))
	channel.Language = choose(o.get("language"), languages, "en, zh-CN")
	o.refuseOthers()
}

func (r *reader) readWebhook(n node) {
	if !n.present() {
		return
	}
	webhook := &v1.Webhook{}
	problem := r.try(func() {
		o := n.object()
		webhook.Url, webhook.Secret = o.require("url").httpURL(), o.get("secret").setting()
		o.refuseOthers()
	})
	if problem != nil {
		r.skip("webhook", "webhook", problem)
		return
	}
	r.config.Webhook = webhook
}
