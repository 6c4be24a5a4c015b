package invoke

import (
	"cmp"
	"time"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

const (
	// defaultDeadline is inside the 30 s after which self-hosted Xiaozhi servers give up.
	defaultDeadline = 25 * time.Second

	// cloudResultBytes is the frame size above which the cloud drops the socket.
	cloudResultBytes = 8192
	// defaultResultBytes is about 16,000 tokens, which is already much for a voice model.
	defaultResultBytes = 64 << 10
	// maxResultBytes is a relay's frame limit.
	maxResultBytes = 1 << 20
)

// DeadlineOf returns how long an endpoint's agent waits for an answer at most.
func DeadlineOf(route *clusterv1.Route) time.Duration {
	return cmp.Or(route.GetOptions().GetDeadline().AsDuration(), defaultDeadline)
}

// patience is the part of the deadline spent waiting. The rest is for storing a ticket and writing the frame.
func patience(route *clusterv1.Route) time.Duration {
	deadline := DeadlineOf(route)
	return deadline - min(deadline/10, 500*time.Millisecond)
}

func resultLimit(route *clusterv1.Route) int {
	if limit := route.GetOptions().GetMaxResultBytes(); limit > 0 {
		return int(limit)
	}
	if route.GetProfile() == v1.Profile_PROFILE_CLOUD {
		return cloudResultBytes
	}
	return defaultResultBytes
}
