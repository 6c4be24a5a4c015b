package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A question to all roles cannot know how many will answer, so it waits a while for the first and stops at the first lull.
const (
	firstAnswerWait = 2 * time.Second
	nextAnswerWait  = 60 * time.Millisecond
)

// Announce answers Nodes with describe's result until ctx ends.
// It fills in the id, host name, version and start time.
func (b *Bus) Announce(ctx context.Context, describe func() *v1.Node) error {
	started := timestamppb.Now()
	hostname, _ := os.Hostname() // shown to admins only; empty will do
	sub, err := b.conn.Subscribe(nodesSubject, func(msg *nats.Msg) {
		node := describe()
		node.Id, node.Hostname, node.Version, node.StartTime = b.id, hostname, Version(), started
		if data, err := protojson.Marshal(node); err == nil {
			b.send(&nats.Msg{Subject: msg.Reply, Data: data})
		}
	})
	if err != nil {
		return fmt.Errorf("announce node: %w", err)
	}
	defer unsubscribe(sub)
	<-ctx.Done()
	return nil
}

// ShowConnected lets Disconnected tell this role from one that has gone, until stop is called.
func (b *Bus) ShowConnected() (stop func()) {
	sub, _ := b.conn.Subscribe(replySubject(b.id, kindEcho), func(*nats.Msg) {}) // fails only once the connection has closed
	return func() { unsubscribe(sub) }
}

// Disconnected reports whether NATS says that a role has no connection. NATS says nothing of
// one that has, however slow the role is, so that takes until ctx ends.
func (b *Bus) Disconnected(ctx context.Context, id string) bool {
	_, err := b.conn.RequestWithContext(ctx, replySubject(id, kindEcho), nil)
	return errors.Is(err, nats.ErrNoResponders)
}

// Version returns the version that the Go toolchain stamped into this program.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}

// Nodes returns the running roles, by role and then by age.
func (b *Bus) Nodes(ctx context.Context) ([]*v1.Node, error) {
	nodes, err := askAll[v1.Node](ctx, b, nodesSubject, nil)
	if err != nil {
		return nil, fmt.Errorf("ask for nodes: %w", err)
	}
	slices.SortFunc(nodes, func(a, b *v1.Node) int {
		return cmp.Or(cmp.Compare(a.GetRole(), b.GetRole()), a.GetStartTime().AsTime().Compare(b.GetStartTime().AsTime()))
	})
	return nodes, ctx.Err()
}

// askAll returns the answers of all who listen on a subject.
func askAll[T any, M interface {
	*T
	proto.Message
}](ctx context.Context, b *Bus, subject string, question []byte) ([]M, error) {
	replies, err := b.ask(subject, question)
	if err != nil {
		return nil, err
	}
	defer unsubscribe(replies)
	var answers []M
	for wait := firstAnswerWait; ctx.Err() == nil; wait = nextAnswerWait {
		msg, err := replies.NextMsg(wait)
		if err != nil {
			break
		}
		if answer := M(new(T)); (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(msg.Data, answer) == nil {
			answers = append(answers, answer)
		}
	}
	return answers, nil
}
