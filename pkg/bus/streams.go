package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"queqiao/pkg/backoff"
)

const (
	// TicketLifetime is how long the bucket of tickets keeps an entry.
	TicketLifetime = 15 * time.Minute

	// checkInterval is how often a role looks at its streams in a NATS of the operator's.
	checkInterval = time.Second
	// unreadyAfter keeps one late answer from taking a role out of its load balancer.
	unreadyAfter = 3 * time.Second
	// NATS says that a stream has no leader once an election is due. That takes under a second if it
	// succeeds, and is tried again within nine if not. Only content that is worth it waits for the second try.
	oneElection, twoElections = 2 * time.Second, 10 * time.Second
)

// A Stream is one of the streams and buckets that Queqiao keeps in NATS's memory.
type Stream struct {
	config jetstream.StreamConfig
	// patience is how long it may have no leader before it is created again, empty.
	patience time.Duration
}

var (
	// Calls is the queue of calls.
	Calls = Stream{patience: oneElection, config: jetstream.StreamConfig{
		Name:     "qq_calls",
		Subjects: []string{callPrefix + ">"},
		// With one consumer for each pool this is a work queue, and unlike WorkQueuePolicy it needs no acknowledgements.
		Retention: jetstream.InterestPolicy,
		// Callers repeat their calls, so old copies would only take other pools' room.
		MaxAge:   3 * republishAfter,
		MaxBytes: 128 << 20,
	}}
	// Leases is the gateways' bucket. Leases take 50 kB, and the lists of busy sockets at most 4 MB for 100,000 endpoints.
	// Direct reads are for the observer.
	Leases = bucket("qq_leases", oneElection, jetstream.StreamConfig{MaxBytes: 16 << 20, AllowDirect: true})
	// Tickets is the bucket of tickets and confirmation codes. Only its leader answers reads: direct ones
	// go to any replica, and to one that has fallen silent for as long as its peers keep their connections to it.
	Tickets = bucket("qq_tickets", twoElections, jetstream.StreamConfig{MaxBytes: 512 << 20, MaxAge: TicketLifetime})
	// Events are the streams that the registry reads.
	Events = []Stream{endpointEvents.stream(), staleServers.stream(), callRecords.stream()}
)

// bucketPrefix makes a bucket's name its stream's.
const bucketPrefix = "KV_"

// bucket completes config to that of a key-value bucket. Unlike the client's own, it lets no write purge other keys.
func bucket(name string, patience time.Duration, config jetstream.StreamConfig) Stream {
	config.Name, config.Subjects = bucketPrefix+name, []string{"$KV." + name + ".>"}
	config.MaxMsgsPerSubject, config.DenyDelete = 1, true
	return Stream{config, patience}
}

// Name returns the name that NATS knows the stream by.
func (s Stream) Name() string { return s.config.Name }

// declareStream makes sure that s exists. Only the first time does it also set an existing stream's
// configuration, since that needs the cluster's own leader, which may be the one that was just lost.
func (b *Bus) declareStream(ctx context.Context, s Stream) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if _, before := b.declared.Load(s.Name()); before {
		if _, err := b.js.Stream(ctx, s.Name()); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	_, err := b.configure(ctx, s)
	return err
}

func (b *Bus) configure(ctx context.Context, s Stream) (jetstream.Stream, error) {
	s.config.Storage, s.config.Discard, s.config.Replicas = jetstream.MemoryStorage, jetstream.DiscardNew, b.replicas
	stream, err := b.place(ctx, s.config)
	if majority := b.replicas/2 + 1; lacksNodes(err) && majority < b.replicas {
		// A restarted node that leads the cluster has never heard from a dead one, and so puts no copy there.
		s.config.Replicas = majority
		stream, err = b.place(ctx, s.config)
	}
	if err != nil {
		return nil, err
	}
	if before, _ := b.declared.Swap(s.Name(), s.config.Replicas); s.config.Replicas < b.replicas && before != s.config.Replicas {
		b.log.Warn("a NATS stream has too few copies until more nodes are up", "stream", s.Name(), "copies", s.config.Replicas)
	}
	return stream, nil
}

func (b *Bus) place(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := b.js.CreateOrUpdateStream(ctx, config)
	if lacksRoom(err) && config.Replicas > 1 {
		// A cluster places a stream by what each node last reported, and a dead node still reports
		// the stream that this one replaces. Growing is judged by what is really reserved.
		small := config
		small.MaxBytes = 1 << 20
		if _, smallErr := b.js.CreateStream(ctx, small); smallErr == nil {
			return b.js.UpdateStream(ctx, config)
		}
	}
	return stream, err
}

// OpenBucket returns Leases or Tickets, and creates it if need be.
func (b *Bus) OpenBucket(ctx context.Context, s Stream) (jetstream.KeyValue, error) {
	if err := b.declareStream(ctx, s); err != nil {
		return nil, fmt.Errorf("declare %s: %w", s.Name(), err)
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return b.js.KeyValue(ctx, strings.TrimPrefix(s.Name(), bucketPrefix))
}

var errNoLeader = errors.New("it has no leader")

// KeepStreams looks after Config.Streams until ctx ends, and tells Ready how they are.
// It fails if NATS has no room for them to begin with.
func (b *Bus) KeepStreams(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, s := range b.streams {
		g.Go(func() error { return b.keep(ctx, s) })
	}
	return g.Wait()
}

// keep creates s again when it stays without a leader. A NATS node that restarts has lost its copy, and its
// vote then counts only when every node votes. So with one more node down, no election succeeds.
func (b *Bus) keep(ctx context.Context, s Stream) error {
	var leaderless, full streak
	var watched time.Time
	for worked, suspect := false, false; ctx.Err() == nil; {
		// NATS has no conditional delete, so nothing may come between the last look and the deletion.
		couldElect := suspect && b.clusterHasLeader(ctx)
		created, err := b.check(ctx, s)
		suspect = errors.Is(err, errNoLeader)
		if !created.Equal(watched) { // a new stream gets time for its own election
			watched, leaderless = created, streak{}
		}
		b.troubles.note(s.Name(), err)
		worked = worked || err == nil
		if full.lasted(lacksRoom(err), unreadyAfter) && !worked { // two roles that create one stream can count twice for a moment
			return noRoom(err)
		}
		if leaderless.lasted(suspect && couldElect, s.patience) {
			deleting, cancel := context.WithTimeout(ctx, apiTimeout)
			_ = b.js.DeleteStream(deleting, s.Name()) // the next check shows what came of it
			cancel()
			b.log.Warn("a NATS stream has no leader; creating it again, empty", "stream", s.Name())
			leaderless = streak{}
			continue
		}
		if err == nil {
			backoff.Sleep(ctx, checkInterval)
		} else {
			backoff.Sleep(ctx, checkInterval/4)
		}
	}
	return nil
}

// check mends what it can of s. With errNoLeader it returns when the stream was created, which tells it from its successors.
func (b *Bus) check(ctx context.Context, s Stream) (created time.Time, _ error) {
	if err := b.Connected(); err != nil {
		return created, err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, s.Name())
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && hasLeader(stream) && !b.matches(s, stream.CachedInfo().Config) {
		stream, err = b.configure(ctx, s)
	}
	if err == nil && !hasLeader(stream) {
		return stream.CachedInfo().Created, errNoLeader
	}
	return created, err
}

// matches compares the settings that a stream which failed to grow, or that another version declared, has wrong.
func (b *Bus) matches(s Stream, config jetstream.StreamConfig) bool {
	return config.Replicas >= b.replicas && config.MaxBytes >= s.config.MaxBytes && config.AllowDirect == s.config.AllowDirect
}

func hasLeader(stream jetstream.Stream) bool {
	cluster := stream.CachedInfo().Cluster
	return cluster == nil || cluster.Leader != ""
}

// clusterHasLeader reports whether most NATS nodes are up and agree, so that streams could have leaders too.
func (b *Bus) clusterHasLeader(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	_, err := b.js.AccountInfo(ctx)
	return err == nil
}

// lacksRoom reports a stream that NATS's limit on memory does not allow. A cluster's refusal has no code of its own.
func lacksRoom(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && strings.Contains(refusal.Description, "insufficient")
}

func lacksNodes(err error) bool {
	const noSuitablePeers = 10005
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == noSuitablePeers
}

func noRoom(err error) error {
	var bytes int64
	for _, s := range append([]Stream{Calls, Leases, Tickets}, Events...) {
		bytes += s.config.MaxBytes
	}
	return fmt.Errorf("NATS has too little memory store for Queqiao's streams, which reserve %d MiB on each node and use it only for a backlog. "+
		"Set jetstream.max_memory_store to 1GB or more; in NATS's Helm chart, set config.jetstream.memoryStore.enabled=true and maxSize=1Gi (%w)",
		bytes>>20, err)
}

// A streak is how long a condition has held at every look.
type streak struct{ since time.Time }

func (s *streak) lasted(holds bool, limit time.Duration) bool {
	switch {
	case !holds:
		s.since = time.Time{}
	case s.since.IsZero():
		s.since = time.Now()
	}
	return holds && time.Since(s.since) >= limit
}

// troubles are the streams and consumers that do not work, by name.
type troubles struct {
	mu     sync.Mutex
	byName map[string]trouble
}

type trouble struct {
	err   error
	since time.Time
}

// note records how a use of name ended.
func (t *troubles) note(name string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch earlier, known := t.byName[name]; {
	case err == nil:
		delete(t.byName, name)
	case known:
		t.byName[name] = trouble{err, earlier.since}
	default:
		t.byName[name] = trouble{err, time.Now()}
	}
}

// lasting returns a trouble that has gone on for unreadyAfter, if there is one.
func (t *troubles) lasting() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, trouble := range t.byName {
		if time.Since(trouble.since) > unreadyAfter {
			return fmt.Errorf("%s in NATS does not work: %w", name, trouble.err)
		}
	}
	return nil
}
