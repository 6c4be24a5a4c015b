package node

import (
	"context"
	"fmt"

	"google.golang.org/grpc"

	"queqiao/cmd/queqiao/demo"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// startDemo adds the demo's agents and servers, and returns calls between them and a way to look at those.
func (n *node) startDemo(operator *grpc.ClientConn) ([]fact, error) {
	d, err := demo.Start()
	if err != nil {
		return nil, fmt.Errorf("start the demo: %w", err)
	}
	// The gateway would report the agent as lost if that went first.
	n.stops = append([]func(){d.Close}, n.stops...)
	if err := d.Register(n.ctx, operator); err != nil {
		return nil, fmt.Errorf("set up the demo: %w", err)
	}
	exchanges, err := d.FirstCalls(n.ctx)
	if err != nil {
		return nil, fmt.Errorf("make the demo's calls: %w", err)
	}
	link, err := v1.NewUserServiceClient(operator).CreateSignInLink(n.ctx, &v1.CreateSignInLinkRequest{})
	if err != nil {
		return nil, fmt.Errorf("make the demo's link: %w", err)
	}
	n.spawn(func(ctx context.Context) error {
		d.KeepCalling(ctx)
		return nil
	})
	var facts []fact
	for _, made := range exchanges {
		facts = append(facts, fact{made.Caller + " called", made.CallerZH + "调用", made.Call}, fact{"and was told", "得到回答", made.Answer})
	}
	return append(facts, fact{"Open the demo", "打开演示", link.GetUrl()}), nil
}
