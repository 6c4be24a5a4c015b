package gateway

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/internal/slowlink"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestDialsToASilentHostTakeShortTurns(t *testing.T) {
	expectTurnsOf(newWorld(t), 128*time.Millisecond)
}

// A gateway that is short of processor time hears NATS late, as one on a slow link does.
func TestTurnsAreLongerWhileTheGatewayIsBehind(t *testing.T) {
	const lag = 100 * time.Millisecond
	w := newWorld(t)
	link := must(slowlink.Link{Target: w.nats.Addr(), RoundTrip: lag}.Start(w.ctx))
	w.natsOptions = []nats.Option{nats.SetCustomDialer(dialerTo(link))}
	expectTurnsOf(w, 128*time.Millisecond+lag)
}

type dialerTo string

func (d dialerTo) Dial(network, _ string) (net.Conn, error) { return net.Dial(network, string(d)) }

// The last dial needs a fourth turn. Turns kept until a handshake's time is up would take 45 s.
func expectTurnsOf(w *world, length time.Duration) {
	const dials, latest = 3*128 + 1, 40 * time.Second
	w.startGateway()
	w.connect("first", simulator.Cloud)
	silent := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer silent.Close()
	var routes []*clusterv1.Route
	for i := range dials {
		routes = append(routes, route(fmt.Sprint(i), fmt.Sprintf("ws://%s/mcp?token=%d", silent.Addr(), i)))
	}

	start := time.Now()
	_ = silent.SetDeadline(start.Add(latest))
	w.put(routes...)
	for i := range dials {
		conn, err := silent.Accept()
		if err != nil {
			w.Fatalf("after %d dials: %v", i, err)
		}
		defer conn.Close()
	}
	if took := time.Since(start); took < 3*length {
		w.Errorf("%d dials were under way after %v", dials, took)
	}
}
