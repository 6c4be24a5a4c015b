package endpoint

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

var noGateway = &cause.Kind{
	Code: "gateway_unreachable",
	EN:   "None of Queqiao's gateways is running or can be reached. The endpoint connects again when one is.",
	ZH:   "鹊桥没有正在运行或可访问的网关。网关恢复后，接入点会自动连接。",
}

// A Lookout shows every endpoint as down while no gateway answers, since a killed one reports nothing.
// It leaves the stored states alone, so a gateway that was only slow loses none of its reports.
type Lookout struct {
	Store *store.Store
	Bus   *bus.Bus
	Log   *slog.Logger
	// Patience is how long no replica must have seen a gateway.
	Patience time.Duration

	missedSince time.Time // by this replica; zero while it sees one
}

// Look asks for gateways once. Call it several times within Patience, from one goroutine.
func (l *Lookout) Look(ctx context.Context) error {
	nodes, _ := l.Bus.Nodes(ctx) // with NATS away, gateways close their sockets too
	if slices.ContainsFunc(nodes, func(node *v1.Node) bool { return node.GetRole() == "gateway" && node.GetShards() > 0 }) {
		l.missedSince = time.Time{}
		return l.Store.NoteGatewaySeen(ctx)
	}
	if l.missedSince.IsZero() {
		l.missedSince = time.Now()
	}
	if err := l.Store.NoteGatewaysMissed(ctx); err != nil {
		return err
	}
	// An old sighting alone may only mean that the database, or every registry, was away.
	if time.Since(l.missedSince) < l.Patience {
		return nil
	}
	why, err := store.Encode(noGateway.New().Cause)
	if err != nil {
		return err
	}
	noted, err := l.Store.NoteGatewaysGone(ctx, why, l.Patience.Seconds())
	if noted > 0 {
		l.Log.WarnContext(ctx, "no gateway answers, so every endpoint is shown as down")
	}
	return err
}
