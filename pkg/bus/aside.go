package bus

import (
	"strconv"

	"github.com/nats-io/nats.go"
)

// An Aside is what a running call says to its client before its reply: a notice or a question.
// The bus does not read it. Like a reply it can be lost; the call's deadline then ends the wait.
type Aside struct {
	Body []byte

	bus    *Bus
	runner string
	call   callKey
	number uint64 // zero for a notice
}

// IsQuestion reports whether the call waits for Answer. A question withdraws any earlier one.
func (a Aside) IsQuestion() bool { return a.number != 0 }

// Answer sends up to MaxAsideBytes to the question's asker. Only the first answer counts.
func (a Aside) Answer(body []byte) {
	a.bus.send(asideMsg(runnerSubject(a.runner, kindAnswer), a.call.caller, a.call.id, a.number, body))
}

const (
	headerFrom     = "Qq-From"
	headerCall     = "Qq-Call"
	headerQuestion = "Qq-Question"
)

func asideMsg(subject, from string, call, question uint64, body []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: body, Header: nats.Header{
		headerFrom: {from}, headerCall: {strconv.FormatUint(call, 10)}, headerQuestion: {strconv.FormatUint(question, 10)},
	}}
}

// readAside returns zero for a number that it cannot read, which names no call and no question.
func readAside(msg *nats.Msg) (from string, call, question uint64) {
	call, _ = strconv.ParseUint(msg.Header.Get(headerCall), 10, 64)
	question, _ = strconv.ParseUint(msg.Header.Get(headerQuestion), 10, 64)
	return msg.Header.Get(headerFrom), call, question
}

// receiveAside listens only to the runner that holds the call's permit.
func (c *Caller) receiveAside(msg *nats.Msg) {
	runner, id, number := readAside(msg)
	c.mu.Lock()
	p := c.pending[id]
	heard := p != nil && p.call.Client != nil && p.started() && p.runner == runner
	c.mu.Unlock()
	if heard {
		p.call.Client.Hear(Aside{Body: msg.Data, bus: c.bus, runner: runner, call: callKey{c.id, id}, number: number})
	}
}
