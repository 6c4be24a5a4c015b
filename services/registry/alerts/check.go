package alerts

import (
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
)

// Check returns why a new channel with these settings would be refused by a tenant that has some others.
func Check(settings *v1.Channel, others int) error {
	if others >= maxChannels {
		return tooManyChannels.New(maxChannels)
	}
	_, err := newEdit(nil, "", resource.Clean(settings)).complete()
	return err
}
