package gateway

import (
	"time"

	"queqiao/pkg/toolset"
)

const (
	// conversationGap is well inside the time for which a toolrunner keeps things ready.
	conversationGap = 30 * time.Second
	// conversationsPerSecond bounds what a gateway asks when all its peers list their tools at once.
	conversationsPerSecond = 100
	// maxPrepared is more servers than one agent usually has.
	maxPrepared = 16
)

// noteConversation has the toolrunners get ready for e's calls. Only a relay says when one begins, by
// listing the tools. Other peers list them when the socket opens, or by the clock.
func (e *endpoint) noteConversation(set *toolset.Set) {
	now := time.Now()
	if !e.relay || now.UnixNano()-e.conversed.Load() < int64(conversationGap) || !e.fleet.conversations.Allow() {
		return
	}
	e.conversed.Store(now.UnixNano())
	byPool, catalogs := map[string][]string{}, set.Catalogs()
	for _, catalog := range catalogs[:min(len(catalogs), maxPrepared)] {
		byPool[catalog.GetPool()] = append(byPool[catalog.GetPool()], catalog.GetServerId())
	}
	for pool, serverIDs := range byPool {
		e.fleet.bus.Conversation(pool, e.id, serverIDs)
	}
}
