package bus

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
)

// Conversation tells a pool that an endpoint may soon call these servers. It can be lost, which only makes the first call slower.
func (b *Bus) Conversation(pool, endpointID string, serverIDs []string) {
	if ValidToken(pool) {
		b.send(&nats.Msg{Subject: conversationSubject(pool), Data: []byte(endpointID + " " + strings.Join(serverIDs, " "))})
	}
}

func (r *runner) serveConversations() (stop func(), err error) {
	shared, err := r.bus.conn.QueueSubscribe(conversationSubject(r.Pool), "runners", r.receiveConversation)
	if err != nil {
		return nil, fmt.Errorf("subscribe to conversations: %w", err)
	}
	forwarded, err := r.bus.conn.Subscribe(peerSubject(r.id, kindConversation), r.receiveConversation)
	if err != nil {
		unsubscribe(shared)
		return nil, fmt.Errorf("subscribe to forwarded conversations: %w", err)
	}
	return func() { unsubscribe(shared); unsubscribe(forwarded) }, nil
}

// receiveConversation has each server prepared by the runner that its calls will go to.
func (r *runner) receiveConversation(msg *nats.Msg) {
	if r.Prepare == nil {
		return
	}
	endpointID, serverIDs, _ := strings.Cut(string(msg.Data), " ")
	for serverID := range strings.FieldsSeq(serverIDs) {
		var session Session
		if r.placer.hasPeers.Load() {
			session, _ = r.Sessions.SessionOf(serverID, endpointID)
		}
		hops := hopsOf(msg.Header)
		r.placer.find(session, hops >= trustedHops, func(runner string) {
			if runner != r.id {
				r.forward(peerSubject(runner, kindConversation), &nats.Msg{Header: nats.Header{}, Data: []byte(endpointID + " " + serverID)}, hops)
				return
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			if !r.draining {
				r.busy.Go(func() { r.Prepare(r.calls, serverID, endpointID) })
			}
		})
	}
}
