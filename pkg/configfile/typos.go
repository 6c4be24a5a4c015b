package configfile

import (
	"slices"

	"queqiao/pkg/spelling"
)

// minTypoLength leaves out short settings, which are one letter from other programs' own, as "auth" is from "oauth".
const minTypoLength = 5

var mistyped = problem("mistyped_key", "%q is not a setting. Did you mean %q?", "没有 %q 这项设置，是否想写 %q？")

// mistakenFor holds the settings that the manual calls by another word, which is then written in their place.
var mistakenFor = map[string][]string{"allow": {"rule", "rules"}}

// refuseTypos reports a key that nothing asked for and that is one slip from one of settings. It is for
// objects that other programs read too: their keys are passed over, but "disableTools" must not be.
func (o object) refuseTypos(settings ...string) {
	for i, member := range o.members {
		if o.knows(i) {
			continue
		}
		meant := slices.IndexFunc(settings, func(setting string) bool {
			return len(setting) >= minTypoLength && spelling.OneSlipApart(o.folded[i], fold(setting)) || slices.Contains(mistakenFor[setting], o.folded[i])
		})
		if meant >= 0 {
			member.failAtKey(mistyped, member.key, settings[meant])
			return
		}
	}
}
