package source

import (
	"bytes"
	"context"
	"io"
	"testing"
	"testing/synctest"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

func TestIntakeIsByTenantAndEndsWithItsJobs(t *testing.T) {
	var intake Intake
	read := func(ctx context.Context) error {
		_, err := io.ReadAll(new(Client).counted(ctx, io.NopCloser(bytes.NewReader([]byte("reply")))))
		return err
	}
	ours := &clusterv1.Spec{TenantId: "ours"}
	full, endFull := intake.Begin(t.Context(), ours)
	full.Value(jobKey{}).(*job).take(maxIntakeBytes - len("reply"))
	beside, endBeside := BeginBeside(t.Context(), full)
	if err := read(beside); err != nil {
		t.Errorf("just under: %v", err)
	}
	if err := read(beside); !TooMuchAtOnce.Is(err) {
		t.Errorf("over: %v", err)
	}
	for _, spec := range []*clusterv1.Spec{{TenantId: "theirs"}, {TenantId: "ours", Trusted: true}} {
		ctx, end := intake.Begin(t.Context(), spec)
		if err := read(ctx); err != nil {
			t.Errorf("%v: %v", spec, err)
		}
		end()
	}

	release, _ := TakeTurn(full)
	impatient, cancel := context.WithCancel(beside)
	cancel()
	if _, err := TakeTurn(impatient); err == nil {
		t.Error("two jobs have the turn")
	}
	release()

	endFull()
	if err := read(beside); err != nil {
		t.Errorf("after the full job: %v", err)
	}
	endBeside()
	if err := read(full); err != nil || len(intake.shares) > 0 {
		t.Errorf("a stream that outlived its job got %v, and left %v", err, intake.shares)
	}
}

func TestASessionsStreamCountsOneMessageAtATime(t *testing.T) {
	client := &Client{Intake: new(Intake), spec: &clusterv1.Spec{TenantId: "ours"}}
	call, end := client.Intake.Begin(t.Context(), client.spec)
	Count(call, maxIntakeBytes-len("one"))
	stream := client.counted(t.Context(), io.NopCloser(bytes.NewReader([]byte("onetwosix"))))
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
	if !Count(call, len("one")) || Count(call, 1) {
		t.Error("closing did not give back exactly what it held")
	}
	if end(); len(client.Intake.shares) > 0 {
		t.Errorf("left %v", client.Intake.shares)
	}
}

func TestWaitingResultsAreBoundedForTrustedTenantsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var intake Intake
		for trusted, limit := range map[bool]int{false: maxIntakeBytes, true: maxTrustedBytes} {
			spec := &clusterv1.Spec{TenantId: "ours", Trusted: trusted}
			waiting, fetched := context.WithCancel(t.Context())
			if !intake.Hold(waiting, spec, limit) || intake.Hold(waiting, spec, 1) {
				t.Errorf("trusted=%v: the limit is not %d", trusted, limit)
			}
			fetched()
			if synctest.Wait(); len(intake.shares) > 0 {
				t.Errorf("trusted=%v: fetched results still count", trusted)
			}
		}
	})
}
