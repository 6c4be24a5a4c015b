package dialin

import (
	"context"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc"

	"queqiao/pkg/backoff"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/rpc"
)

var watchRetry = backoff.Policy{Min: 50 * time.Millisecond, Max: 2 * time.Second}

// followRevocations returns when ctx ends. While the registry is away, open sockets stay.
func (h *Handler) followRevocations(ctx context.Context) {
	watchRetry.Loop(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := h.doorway.WatchDialIns(rpc.WithToken(ctx, h.credential), &clusterv1.WatchDialInsRequest{}, grpc.WaitForReady(true))
		for err == nil {
			var changed *clusterv1.WatchDialInsResponse
			if changed, err = stream.Recv(); err == nil {
				err = h.recheck(ctx, h.sockets(changed.GetServerIds())) // the first message names none
			}
		}
		return err
	}, func(err error) { h.log.Debug("not following dial-in revocations", "err", err) })
}

// sockets returns those of the given servers, or all when none is given.
func (h *Handler) sockets(serverIDs []string) []*socket {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(serverIDs) == 0 {
		serverIDs = slices.Collect(maps.Keys(h.byServer))
	}
	var found []*socket
	for _, id := range serverIDs {
		found = slices.AppendSeq(found, maps.Keys(h.byServer[id]))
	}
	return found
}

// recheck closes the sockets whose tokens no longer open their servers.
func (h *Handler) recheck(ctx context.Context, sockets []*socket) error {
	if len(sockets) == 0 {
		return nil
	}
	opened, err := h.check(ctx, sockets)
	if err != nil {
		return err
	}
	for i, s := range sockets {
		if opened.GetServerIds()[i] != s.serverID {
			s.revoke()
		}
	}
	return nil
}

// check returns the server that each socket's token opens, or "".
func (h *Handler) check(ctx context.Context, sockets []*socket) (*clusterv1.CheckDialInTokensResponse, error) {
	req := &clusterv1.CheckDialInTokensRequest{}
	for _, s := range sockets {
		req.Tokens = append(req.Tokens, s.token)
	}
	ctx, cancel := context.WithTimeout(rpc.WithToken(ctx, h.credential), checkTimeout)
	defer cancel()
	return h.doorway.CheckDialInTokens(ctx, req)
}

func plausible(token string) bool {
	return token != "" && len(token) <= maxTokenBytes && utf8.ValidString(token)
}
