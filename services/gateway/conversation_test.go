package gateway

import (
	"testing"

	"golang.org/x/time/rate"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/toolset"
)

func TestOnlyARelaysListingBeginsAConversation(t *testing.T) {
	t.Parallel()
	conn := natstest.NewServer(t).Connect(t)
	heard := must(conn.SubscribeSync("qq.runner.default.any.conversation"))
	f := &fleet{bus: must(bus.New(bus.Config{Conn: conn})), conversations: rate.NewLimiter(rate.Inf, 0)}
	set := toolset.Build(route("e", "", "t"), func(id string) *clusterv1.Catalog { return catalog(id, 1, id+"1", id+"2") })

	first := &endpoint{fleet: f, id: "first", relay: true}
	for _, e := range []*endpoint{{fleet: f, id: "cloud"}, first, first, {fleet: f, id: "second", relay: true}} {
		e.noteConversation(set)
	}
	for _, want := range []string{"first s t", "second s t"} {
		if got := string(must(heard.NextMsgWithContext(t.Context())).Data); got != want {
			t.Fatalf("toolrunners heard %q, want %q", got, want)
		}
	}
}
