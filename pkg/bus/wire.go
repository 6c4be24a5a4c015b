package bus

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// Calls and replies are JSON-RPC frames with their keys in a fixed order, so the payload is
// sliced out and never scanned.
const (
	frameStart = `{"jsonrpc":"2.0","id":`
	paramsKey  = `"method":"tools/call","params":`
	resultKey  = `"result":`
	errorKey   = `"error":`
)

// The timeout, endpoint and size headers list a value for each frame, with commas between.
const (
	headerReply = "Qq-Reply"
	// The time left, rather than the deadline, so that clocks need not agree.
	headerTimeout  = "Qq-Timeout-Ms"
	headerEndpoint = "Qq-Endpoint"
	headerWhole    = "Qq-Whole-Up-To"
	headerTrusted  = "Qq-Trusted"
	headerFeatures = "Qq-Offer"
)

var errBadFrame = errors.New("not a frame of this bus")

// frameOverhead is the most that a frame adds to its value, with a separator.
const frameOverhead = len(frameStart) + len(paramsKey) + 24

func encodeFrame(id uint64, key string, value []byte) []byte {
	return appendFrame(make([]byte, 0, frameOverhead+len(value)), id, key, value)
}

func appendFrame(dst []byte, id uint64, key string, value []byte) []byte {
	dst = strconv.AppendUint(append(dst, frameStart...), id, 10)
	dst = append(append(dst, ','), key...)
	return append(append(dst, value...), '}')
}

// decodeFrame returns a frame's id, and its remaining members without the closing brace.
func decodeFrame(frame []byte) (id uint64, rest []byte, err error) {
	rest, started := bytes.CutPrefix(frame, []byte(frameStart))
	rest, ended := bytes.CutSuffix(rest, []byte("}"))
	digits, rest, _ := bytes.Cut(rest, []byte(","))
	id, err = strconv.ParseUint(string(digits), 10, 64)
	if !started || !ended || err != nil {
		return 0, nil, errBadFrame
	}
	return id, rest, nil
}

// encodeCalls returns the message for one call, or for batchable calls to one server.
func encodeCalls(calls []*Pending, replyTo string) *nats.Msg {
	first, now := calls[0], time.Now()
	timeouts, endpoints, sizes := make([]byte, 0, 256), make([]byte, 0, 512), make([]byte, 0, 256)
	for _, p := range calls {
		timeouts = strconv.AppendInt(append(timeouts, ','), p.call.Deadline.Sub(now).Milliseconds(), 10)
		endpoints = append(append(endpoints, ','), p.call.EndpointID...)
		sizes = strconv.AppendInt(append(sizes, ','), int64(p.call.WholeUpTo), 10)
	}
	values := []string{replyTo, string(timeouts[1:]), string(endpoints[1:]), string(sizes[1:]), "1"}
	header := nats.Header{headerReply: values[0:1:1], headerTimeout: values[1:2:2], headerEndpoint: values[2:3:3], headerWhole: values[3:4:4]}
	if first.call.Trusted {
		header[headerTrusted] = values[4:5:5]
	}
	if first.call.Client != nil {
		header.Set(headerFeatures, first.call.Client.Features)
	}
	injectSpan(first.span, header)
	data := encodeFrames(calls, paramsKey, func(p *Pending) (uint64, []byte) { return p.id, p.call.Params })
	return &nats.Msg{Subject: first.subject, Header: header, Data: data}
}

// A callKey names a call across the cluster.
type callKey struct {
	caller string
	id     uint64
}

// decodeCalls returns at least one job, all from one caller.
func decodeCalls(subject string, header nats.Header, message []byte) (jobs []*job, err error) {
	caller, _, _ := strings.Cut(strings.TrimPrefix(header.Get(headerReply), replyPrefix), ".")
	call := Call{Trusted: header.Get(headerTrusted) != ""}
	if features := header.Get(headerFeatures); features != "" {
		call.Client = &Client{Features: features}
	}
	call.Pool, subject, _ = strings.Cut(strings.TrimPrefix(subject, callPrefix), ".")
	call.TenantID, call.ServerID, _ = strings.Cut(subject, ".")
	timeouts, endpoints, sizes, now := header.Get(headerTimeout), header.Get(headerEndpoint), header.Get(headerWhole), time.Now()
	for frame := range frames(message) {
		var timeout, size string
		timeout, timeouts, _ = strings.Cut(timeouts, ",")
		call.EndpointID, endpoints, _ = strings.Cut(endpoints, ",")
		size, sizes, _ = strings.Cut(sizes, ",")
		call.WholeUpTo, _ = strconv.Atoi(size) // without a number, the whole result is sent
		id, rest, err := decodeFrame(frame)
		params, isCall := bytes.CutPrefix(rest, []byte(paramsKey))
		millis, timeoutErr := strconv.ParseInt(timeout, 10, 64)
		if err != nil || timeoutErr != nil || !isCall {
			return nil, errBadFrame
		}
		call.Params, call.Deadline = params, now.Add(time.Duration(millis)*time.Millisecond)
		jobs = append(jobs, &job{key: callKey{caller, id}, call: call, header: header})
	}
	if len(jobs) == 0 || !ValidToken(caller) {
		return nil, errBadFrame
	}
	return jobs, nil
}

type wireError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Cause      string `json:"cause"`
		MessageZh  string `json:"messageZh"`
		MayHaveRun bool   `json:"mayHaveRun"`
	} `json:"data"`
}

// serverErrorCode is the first code that JSON-RPC leaves to implementations.
const serverErrorCode = -32000

// encodeReplies returns the message for one job's reply, or for batchable results.
func encodeReplies(jobs []*job) ([]byte, error) {
	id, reply := jobs[0].key.id, jobs[0].reply
	if reply.Cause == nil {
		return encodeFrames(jobs, resultKey, func(j *job) (uint64, []byte) { return j.key.id, j.reply.Result }), nil
	}
	failure := wireError{Code: serverErrorCode, Message: reply.Cause.GetMessage()}
	failure.Data.Cause = reply.Cause.GetCode()
	failure.Data.MessageZh = reply.Cause.GetMessageZh()
	failure.Data.MayHaveRun = reply.MayHaveRun
	encoded, err := json.Marshal(failure)
	if err != nil {
		return nil, fmt.Errorf("encode failure: %w", err)
	}
	return encodeFrame(id, errorKey, encoded), nil
}

func decodeReply(frame []byte) (uint64, Reply, error) {
	id, rest, err := decodeFrame(frame)
	if err != nil {
		return 0, Reply{}, err
	}
	if result, ok := bytes.CutPrefix(rest, []byte(resultKey)); ok {
		return id, Reply{Result: result}, nil
	}
	var failure wireError
	if err := json.Unmarshal(bytes.TrimPrefix(rest, []byte(errorKey)), &failure); err != nil {
		return 0, Reply{}, errBadFrame
	}
	return id, Reply{
		Cause:      &v1.Cause{Code: failure.Data.Cause, Message: failure.Message, MessageZh: failure.Data.MessageZh},
		MayHaveRun: failure.Data.MayHaveRun,
	}, nil
}

// A signal is any message between a caller and a runner other than a call or its reply.
type signal struct {
	// From is the sender's id.
	From string `json:"from"`
	// Claim numbers a runner's request for permits, and comes back with the grant.
	Claim uint64   `json:"claim,omitzero"`
	Calls []uint64 `json:"calls,omitempty"`
	// Ticket goes with park.
	Ticket string `json:"ticket,omitempty"`
	// Declined goes with parked: the runner stores no replies.
	Declined bool `json:"declined,omitzero"`
	// Bytes goes with large: the size of the result.
	Bytes int `json:"bytes,omitzero"`
	// Draining goes with a runner's heartbeat: it finishes its calls but takes no more.
	Draining bool `json:"draining,omitzero"`
}

func (b *Bus) signal(subject string, s signal) {
	data, err := json.Marshal(&s)
	if err != nil {
		b.log.Error("signal not encoded", "subject", subject, "err", err)
		return
	}
	b.send(&nats.Msg{Subject: subject, Data: data})
}

func decodeSignal(data []byte) (s signal, ok bool) {
	err := json.Unmarshal(data, &s)
	return s, err == nil && validSender(s.From)
}
