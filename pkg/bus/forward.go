package bus

import (
	"context"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A runner passes on the calls and discovery jobs whose session is in another. A call has no permit yet,
// so one that is lost on the way is published again, like any other.
const (
	// headerSubject holds the subject on which a call was queued.
	headerSubject = "Qq-Subject"
	headerHops    = "Qq-Hops"
	// From trustedHops on, runners may be going by old news of each other, so they ask again. maxHops ends any circle.
	trustedHops, maxHops = 2, 4
)

func hopsOf(header nats.Header) int {
	hops, _ := strconv.Atoi(header.Get(headerHops)) // none, if it comes from the queue
	return hops
}

func (r *runner) receiveQueued(msg jetstream.Msg) { r.route(msg.Subject(), msg.Headers(), msg.Data()) }

func (r *runner) receiveForwarded(msg *nats.Msg) {
	r.route(msg.Header.Get(headerSubject), msg.Header, msg.Data)
}

// route takes a message's calls, or passes them on.
func (r *runner) route(subject string, header nats.Header, message []byte) {
	jobs, err := decodeCalls(subject, header, message)
	if err != nil {
		r.bus.log.Warn("call dropped", "subject", subject, "err", err)
		return
	}
	if !r.placer.hasPeers.Load() {
		r.take(jobs)
		return
	}
	serverID := jobs[0].call.ServerID
	if _, known := r.Sessions.SessionOf(serverID, ""); known {
		r.place(subject, jobs)
		return
	}
	go func() {
		r.Sessions.Learn(r.calls, serverID)
		r.place(subject, jobs)
	}()
}

// place keeps calls that go to one runner in one batch, unless their session must first be asked for.
func (r *runner) place(subject string, jobs []*job) {
	var mu sync.Mutex
	batches, hops := map[string][]*job{}, hopsOf(jobs[0].header)
	for _, j := range jobs {
		session, _ := r.Sessions.SessionOf(j.call.ServerID, j.call.EndpointID)
		r.placer.find(session, hops >= trustedHops, func(runner string) {
			mu.Lock()
			late := batches == nil
			if !late {
				batches[runner] = append(batches[runner], j)
			}
			mu.Unlock()
			if late {
				r.hand(runner, subject, []*job{j})
			}
		})
	}
	mu.Lock()
	ready := batches
	batches = nil
	mu.Unlock()
	for runner, batch := range ready {
		r.hand(runner, subject, batch)
	}
}

// hand gives calls from one message to a runner, which may be this one.
func (r *runner) hand(runner, subject string, jobs []*job) {
	if runner == r.id {
		r.take(jobs)
		return
	}
	calls, header := make([]*Pending, len(jobs)), jobs[0].header
	for i, j := range jobs {
		calls[i] = &Pending{id: j.key.id, call: j.call}
	}
	msg := encodeCalls(calls, header.Get(headerReply))
	for name, values := range header { // the trace context
		if msg.Header[name] == nil {
			msg.Header[name] = values
		}
	}
	msg.Header.Set(headerSubject, subject)
	r.forward(peerSubject(runner, kindCall), msg, hopsOf(header))
}

func (r *runner) forward(subject string, msg *nats.Msg, hops int) {
	if hops < maxHops {
		msg.Subject = subject
		msg.Header.Set(headerHops, strconv.Itoa(hops+1))
		r.bus.send(msg)
	}
}

// placeDiscovery reports whether a job is this runner's to do. Otherwise it has been passed on, or given up.
func (r *runner) placeDiscovery(ctx context.Context, job *nats.Msg) bool {
	if !r.placer.hasPeers.Load() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	serverID, hops := string(job.Data), hopsOf(job.Header)
	session, known := r.Sessions.SessionOf(serverID, "")
	if !known {
		r.Sessions.Learn(ctx, serverID)
		session, _ = r.Sessions.SessionOf(serverID, "")
	}
	found := make(chan string, 1)
	r.placer.find(session, hops >= trustedHops, func(runner string) { found <- runner })
	select {
	case runner := <-found:
		if runner == r.id {
			return true
		}
		r.forward(peerSubject(runner, kindDiscover), &nats.Msg{Reply: job.Reply, Header: nats.Header{}, Data: job.Data}, hops)
	case <-ctx.Done():
	}
	return false
}
