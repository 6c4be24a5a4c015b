package fault_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestAQuotaAndADisabledUserHoldOnEveryGateway(t *testing.T) {
	t.Parallel()
	const quota = 8
	r := newRig(t, short, layout{})
	r.Start(t, "gateway")
	r.Start(t, "gateway")
	r.registry.WaitReady(t)
	user := r.addUser("limited@example.com")
	update := func(changed *v1.User, path string) {
		changed.Id = user.GetId()
		must(v1.NewUserServiceClient(r.Operator).UpdateUser(harness.Context(t), &v1.UpdateUserRequest{
			User: changed, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{path}},
		}))
	}
	update(&v1.User{Quota: &v1.Quota{CallsPerMinute: quota}}, "quota")
	agents, l := r.addAgents(user, short.endpoints, nil, nil)
	r.agents = agents
	r.awaitSpread(2)
	r.awaitTool(agents)
	conn := r.connectAdmin()
	defer conn.Close()
	usage := must(conn.SubscribeSync("qq.usage.*"))
	must(conn.RTT()) // the subscription has arrived

	// One gateway spends it all. Of so many agents, the other gateway has some too.
	start := time.Now()
	for c := l.call(t, agents[0], false); !strings.Contains(c.text, "calls a minute"); c = l.call(t, agents[0], false) {
		if !c.succeeded() {
			t.Fatal(c)
		}
	}
	must(usage.NextMsgWithContext(harness.Context(t)))
	for _, agent := range agents {
		l.call(t, agent, false)
		time.Sleep(25 * time.Millisecond) // the rest of the usage comes with the next report
	}
	ran := len(l.calls) - len(l.finish(t))
	if most := quota*3/2 + int(quota*time.Since(start)/time.Minute); ran < quota || ran > most {
		t.Errorf("%d calls ran on a quota of %d", ran, quota)
	}

	sockets := r.sockets()
	update(&v1.User{Disabled: true}, "disabled")
	r.forEach(agents, func(ctx context.Context, i int, _ *simulator.Agent) error {
		_, err := sockets[i].CloseCode(ctx)
		return err
	})
	r.agents = nil
	r.awaitSpread(2) // with no socket open
}
