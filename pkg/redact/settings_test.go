package redact_test

import (
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/redact"
)

func TestAnErrorShowsASubscriberNoPin(t *testing.T) {
	masker := redact.ForSubscriber(&v1.Server{Pin: map[string]string{"shelf": `"public-shelf"`}})
	if got := masker.Error("public-shelf is empty"); got != "*** is empty" {
		t.Errorf("got %q", got)
	}
}
