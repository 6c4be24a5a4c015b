package bus

import (
	"context"
	"time"
)

const (
	// fewJobs is how many jobs of a runner may send up to SmallResultBytes whole: 16 MiB in all.
	fewJobs = 256
	// abandonAfter is how long a runner holds a large result for a caller that has stopped checking on the call.
	abandonAfter = 15 * time.Second
)

// isLarge reports whether j's result must wait to be fetched.
func (j *job) isLarge() bool {
	size := len(j.reply.Result)
	return j.reply.Cause == nil && size > MaxUnfetchedBytes && (size > SmallResultBytes || j.inFlight > fewJobs)
}

// serveLarge returns when j's caller has fetched its result, has cancelled it, or has gone.
func (r *runner) serveLarge(j *job) {
	abandon := time.AfterFunc(abandonAfter, j.cancel)
	defer abandon.Stop()
	r.bus.ServeParts(j.ctx, partsSubject(r.id, j.key), j.reply.Result, func() {
		r.mu.Lock()
		j.abandon = abandon
		r.parkIfAsked(j)
		r.mu.Unlock()
		r.announceLarge(j)
	})
}

func (r *runner) announceLarge(j *job) {
	r.bus.signal(replySubject(j.key.caller, kindLarge), signal{From: r.id, Calls: []uint64{j.key.id}, Bytes: len(j.reply.Result)})
}

// receiveLarge starts to fetch a result, unless it has already.
func (c *Caller) receiveLarge(s signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range s.Calls {
		if p := c.pending[id]; p != nil && p.runner == s.From && p.stopFetch == nil {
			var ctx context.Context
			ctx, p.stopFetch = context.WithCancel(context.Background())
			c.fetching.Go(func() { c.fetch(ctx, p, s.From, s.Bytes) })
		}
	}
}

func (c *Caller) fetch(ctx context.Context, p *Pending, runner string, size int) {
	key := callKey{c.id, p.id}
	result, err := c.bus.FetchParts(ctx, p.call.TenantID, partsSubject(runner, key), partsInbox(key), size)
	reply := Reply{Result: result}
	if err != nil {
		reply = failed(OutcomeUnknown, true)
		c.stopTool(runner, p.id)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending[p.id] == p {
		c.finish(p, reply)
	}
}
