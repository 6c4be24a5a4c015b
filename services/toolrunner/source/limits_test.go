package source

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/limit"
)

func TestRepliesCountByTenantUntilTheirCallEnds(t *testing.T) {
	var limits Limits
	read := func(spec *clusterv1.Spec, memory *limit.Hold) error {
		body := (&Client{Limits: &limits, spec: spec}).For(Caller{Memory: memory}).counted(io.NopCloser(strings.NewReader("reply")))
		defer body.Close()
		_, err := io.ReadAll(body)
		return err
	}
	ours := &clusterv1.Spec{TenantId: "ours"}
	full, second := limits.NewHold(ours), limits.NewHold(ours)
	full.Add(maxTenantBytes - len("reply"))
	if under, over := read(ours, second), read(ours, second); under != nil || !TooMuchAtOnce.Is(over) {
		t.Errorf("just under: %v; over: %v", under, over)
	}
	for _, spec := range []*clusterv1.Spec{{TenantId: "theirs"}, {TenantId: "ours", Trusted: true}} {
		if err := read(spec, nil); err != nil {
			t.Errorf("%v: %v", spec, err)
		}
	}
	full.Close()
	if err := read(ours, second); err != nil {
		t.Errorf("after the full call: %v", err)
	}
	second.Close()
	if err := read(ours, full); err != nil || limits.bytes.Total() > 0 {
		t.Errorf("a stream that outlived its call got %v, and left %d bytes", err, limits.bytes.Total())
	}
}

func TestATenantParsesOneDocumentAtATime(t *testing.T) {
	client := &Client{Limits: new(Limits), spec: &clusterv1.Spec{TenantId: "ours"}}
	done, _ := client.WaitToParse(t.Context())
	defer done()
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := client.WaitToParse(impatient); err == nil {
		t.Error("two are parsed at once")
	}
}

func TestASessionsStreamCountsOneMessageAtATime(t *testing.T) {
	client := &Client{Limits: new(Limits), spec: &clusterv1.Spec{TenantId: "ours"}}
	call := client.NewHold()
	call.Add(maxTenantBytes - len("one"))
	stream := client.counted(io.NopCloser(strings.NewReader("onetwosix")))
	read := func() error {
		_, err := stream.Read(make([]byte, len("one")))
		return err
	}
	first := read()
	MessageRead(stream)
	if second, third := read(), read(); first != nil || second != nil || !TooMuchAtOnce.Is(third) {
		t.Errorf("got %v, %v and %v", first, second, third)
	}
	stream.Close()
	stream.Close()
	if !call.Add(len("one")) || call.Add(1) {
		t.Error("closing did not give back exactly what it held")
	}
}

func TestWaitingResultsAreBoundedForTrustedTenantsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limits Limits
		for trusted, most := range map[bool]int{false: maxTenantBytes, true: maxTrustedBytes} {
			spec := &clusterv1.Spec{TenantId: "ours", Trusted: trusted}
			waiting, fetched := context.WithCancel(t.Context())
			if !limits.HoldResult(waiting, spec, most) || limits.HoldResult(waiting, spec, 1) {
				t.Errorf("trusted=%v: the limit is not %d", trusted, most)
			}
			fetched()
			if synctest.Wait(); limits.bytes.Total() > 0 {
				t.Errorf("trusted=%v: fetched results still count", trusted)
			}
		}
	})
}
