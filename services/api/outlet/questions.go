package outlet

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/nats-io/nats.go"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

var (
	clientLeft = &cause.Kind{
		Code: "outlet_client_left",
		EN:   "The client hung up before it answered.",
		ZH:   "客户端在回答前已断开连接。",
	}
	badAnswer = &cause.Kind{
		Code: "outlet_bad_answer",
		EN:   `A message with no "method" must have an object as its "result" or "error".`,
		ZH:   `没有 "method" 的消息，其 "result" 或 "error" 必须是对象。`,
	}
	answerTooLarge = &cause.Kind{
		Code: "outlet_answer_too_large",
		EN:   "The client's answer is over 1 MB.",
		ZH:   "客户端的回答超过了 1 MB。",
	}
)

// refusal stands in for a client's answer.
func refusal(why *cause.Kind) []byte {
	return mcpconn.Message{ID: []byte("0")}.Fail(jsonrpc.CodeInternalError, why.EN)
}

// askOnStream follows a call to its reply for a client before 2026-07-28, which is asked on the call's stream.
func (h *Handler) askOnStream(r *request, c *relay, notify func([]byte)) bus.Reply {
	var asking sync.WaitGroup
	for question := c.next(notify); question != nil; asking.Wait() {
		ctx, withdraw := context.WithCancel(r.open)
		asked := question
		asking.Go(func() {
			defer context.AfterFunc(h.draining, c.interrupt)()
			h.askAll(ctx, r, asked)
		})
		question = c.next(notify)
		withdraw()
	}
	return c.reply
}

// askAll puts a question's inputRequests to the client in turn, and stops at its first error.
func (h *Handler) askAll(ctx context.Context, r *request, question *bus.Aside) {
	responses, size := schema.Parse(question.Body), 0
	for i, wanted := range responses {
		said := h.ask(ctx, r, schema.Parse(wanted.Value))
		result := jsonwalk.Get(said, "result")
		if !mcpconn.IsObject(result) {
			question.Answer(said)
			return
		}
		if responses[i].Value, size = result, size+len(result); size > bus.MaxAsideBytes {
			break
		}
	}
	answer(question, responses)
}

// ask returns the client's JSON-RPC answer to one request.
func (h *Handler) ask(ctx context.Context, r *request, wanted schema.Object) []byte {
	id := h.router.newID()
	said := make(chan []byte, 1)
	defer h.router.expect(r.name("answer", id), func(msg *nats.Msg) { said <- msg.Data })()
	quoted := rawjson.AppendString(nil, id)
	message := schema.Object{{Key: "jsonrpc", Value: []byte(`"2.0"`)}, {Key: "id", Value: quoted}, {Key: "method", Value: wanted.Get("method")}}
	if params := wanted.Get("params"); params != nil {
		message = message.With("params", params)
	}
	if !r.stream.send(message.Encode()) {
		return refusal(clientLeft)
	}
	select {
	case data := <-said:
		return data
	case <-ctx.Done():
		r.stream.send(mcpconn.Encode(0, mcpconn.MethodCancelled, fmt.Appendf(nil, `{"requestId":%s}`, quoted)))
		return refusal(clientLeft)
	}
}

// serveAnswer takes a client's answer to the replica that asked. It does not say whether any did.
func (h *Handler) serveAnswer(w http.ResponseWriter, r *request, message schema.Object) {
	said := schema.Object{{Key: "error", Value: message.Get("error")}}
	if result := message.Get("result"); mcpconn.IsObject(result) {
		said = schema.Object{{Key: "result", Value: result}}
	} else if !mcpconn.IsObject(said[0].Value) {
		refuse(w, http.StatusBadRequest, badAnswer.New())
		return
	}
	data := said.Encode()
	if len(data) > bus.MaxAsideBytes {
		data = refusal(answerTooLarge)
		refuse(w, http.StatusRequestEntityTooLarge, answerTooLarge.New())
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
	id := string(jsonwalk.Text(r.id))
	if replica, ok := replicaOf(id); ok {
		h.router.send(newMessage(replica, r.name("answer", id), data))
	}
}
