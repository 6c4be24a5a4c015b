package outlet

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/invoke"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

// On 2026-07-28 a question ends the client's request, and the answers come with a retry. The call
// is paused meanwhile on the replica that made it, and the retry joins it: the tool is not called again.

const (
	// A replica that holds a call says at this interval that it still does, to one that serves the retry.
	heartbeatInterval = time.Second
	// silenceLimit lets a replica stall for as long as a NATS node takes to be replaced.
	silenceLimit = 10 * time.Second

	// What the holder sends.
	kindHeartbeat = "beat"
	kindNotice    = "notice"
	kindQuestion  = "asks"
	kindResult    = "result"
	kindLarge     = "large" // the size of a result to fetch
	kindUnknown   = "unknown"
)

var unknownState = &cause.Kind{
	Code: "outlet_unknown_state",
	EN:   "No call is waiting under this requestState: it has ended or was answered. Check whether it took effect before calling again.",
	ZH:   "没有与此 requestState 对应的等待中的调用：它已结束或已得到回答。请先确认是否已生效，再决定是否重新调用。",
}

// An outcome ends one request: a call's reply or, if inputRequired is set, its question.
type outcome struct {
	bus.Reply
	inputRequired bool
}

// resume answers question, which may be nil, and goes on until the call ends or needs more than responses.
func (h *Handler) resume(c *relay, question *bus.Aside, responses []byte, notify func([]byte)) outcome {
	for {
		if question == nil {
			if question = c.next(notify); question == nil {
				return outcome{Reply: c.reply}
			}
		}
		wanted, given := schema.Parse(question.Body), map[string][]byte{}
		for key, value := range jsonwalk.Members(responses) {
			given[string(key)] = value
		}
		for i := range wanted {
			if wanted[i].Value = given[wanted[i].Key]; !mcpconn.IsObject(wanted[i].Value) {
				return h.pause(c, question)
			}
		}
		answer(question, wanted)
		question, responses = nil, nil
	}
}

// pause keeps a call for one retry, until it ends or the replica begins to stop.
func (h *Handler) pause(c *relay, question *bus.Aside) outcome {
	if h.draining.Err() != nil {
		return outcome{Reply: c.abandon()}
	}
	state, retried := h.router.newID(), make(chan *nats.Msg, 1)
	forgetRetry := h.router.expect(c.owner.name("retry", c.tool, state), func(retry *nats.Msg) { retried <- retry })
	forgetHangUp := h.router.expect(c.owner.name("hang-up", state), func(*nats.Msg) { c.cancel() })
	h.paused.Go(func() {
		defer forgetHangUp()
		select {
		case retry := <-retried:
			h.serveRetry(c, question, retry)
			return
		case <-c.ended:
		case <-h.draining.Done():
		}
		if forgetRetry() {
			c.abandon()
		} else { // it came this instant
			h.serveRetry(c, question, <-retried)
		}
	})
	asked := schema.Object{{Key: "inputRequests", Value: question.Body}, {Key: "requestState", Value: rawjson.AppendString(nil, state)}}
	return outcome{bus.Reply{Result: asked.Encode()}, true}
}

// serveRetry is the holder's side of forwardRetry.
func (h *Handler) serveRetry(c *relay, question *bus.Aside, retry *nats.Msg) {
	serving, done := context.WithCancel(context.Background())
	defer done()
	go func() {
		for backoff.Sleep(serving, heartbeatInterval) {
			h.replyToRetry(retry, kindHeartbeat, nil)
		}
	}()
	got := h.resume(c, question, retry.Data, func(notice []byte) { h.replyToRetry(retry, kindNotice, notice) })
	if got.inputRequired {
		h.replyToRetry(retry, kindQuestion, got.Result)
		return
	}
	result := invoke.ResultOf(h.invoker.Hold(serving, c.route, got.Reply))
	if len(result) <= bus.MaxUnfetchedBytes {
		h.replyToRetry(retry, kindResult, result)
		return
	}
	waiting, stop := context.WithTimeout(serving, bus.DrainTimeout) // in case that replica has gone
	defer stop()
	h.bus.ServeParts(waiting, partsSubject(retry.Reply), result, func() { h.replyToRetry(retry, kindLarge, []byte(strconv.Itoa(len(result)))) })
}

// partsSubject is where the holder keeps a large result for the retry that listens at inbox.
func partsSubject(inbox string) string { return inbox + ".parts" }

func (h *Handler) replyToRetry(retry *nats.Msg, kind string, data []byte) {
	h.router.send(&nats.Msg{Subject: retry.Reply, Header: nats.Header{headerKind: {kind}}, Data: data})
}

// forwardRetry takes a retry's responses to the replica that holds its call, and follows the call from there.
func (h *Handler) forwardRetry(r *request, tool, state string, responses []byte, notify func([]byte)) (outcome, error) {
	replica, ok := replicaOf(state)
	if !ok {
		return outcome{}, unknownState.New()
	} else if len(responses) > bus.MaxParamsBytes {
		return outcome{}, answerTooLarge.New()
	}
	lost := outcome{Reply: bus.Reply{Cause: bus.OutcomeUnknown.New().Cause}}
	inbox, err := h.router.conn.SubscribeSync(h.router.conn.NewInbox())
	if err != nil {
		return lost, nil
	}
	defer func() { _ = inbox.Unsubscribe() }() // it fails only when the connection has closed
	retry := newMessage(replica, r.name("retry", tool, state), responses)
	retry.Reply = inbox.Subject
	h.router.send(retry)
	for {
		waiting, stop := context.WithTimeout(r.open, silenceLimit)
		msg, err := inbox.NextMsgWithContext(waiting)
		stop()
		if errors.Is(err, nats.ErrNoResponders) {
			return outcome{}, unknownState.New()
		} else if err != nil {
			h.router.send(newMessage(replica, r.name("hang-up", state), nil))
			return lost, nil
		}
		switch kind := msg.Header.Get(headerKind); kind {
		case kindNotice:
			notify(msg.Data)
		case kindQuestion, kindResult:
			return outcome{bus.Reply{Result: msg.Data}, kind == kindQuestion}, nil
		case kindLarge:
			size, _ := strconv.Atoi(string(msg.Data)) // zero is refused
			result, err := h.bus.FetchParts(r.open, r.route.GetTenantId(), partsSubject(inbox.Subject), h.router.conn.NewInbox(), size)
			if err != nil {
				return lost, nil
			}
			return outcome{Reply: bus.Reply{Result: result}}, nil
		case kindUnknown:
			return outcome{}, unknownState.New()
		}
	}
}
