package mcpsource

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"queqiao/services/toolrunner/source"
)

// An eventStream reads server-sent events.
type eventStream struct {
	body   io.ReadCloser
	reader *bufio.Reader
	limit  int

	// lastID and retry are what the server has said about resuming.
	lastID string // of the last whole event
	retry  time.Duration
}

// Most servers answer each call with a stream of its own.
var streamReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 8<<10) }}

func isEventStream(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

// open starts on a new body, and keeps what earlier ones said about resuming.
func (s *eventStream) open(body io.ReadCloser) {
	s.body, s.reader = body, streamReaders.Get().(*bufio.Reader)
	s.reader.Reset(body)
}

func (s *eventStream) close() {
	s.body.Close()
	s.reader.Reset(nil)
	streamReaders.Put(s.reader)
}

// finish waits a moment for the stream's end, without which its connection cannot be used again.
func (s *eventStream) finish() {
	const patience = 50 * time.Millisecond
	body := s.body
	giveUp := time.AfterFunc(patience, func() { body.Close() })
	defer giveUp.Stop()
	_, _ = s.reader.Discard(s.limit) // the answer is in hand, whatever follows
}

// next returns the next event that has data. The caller may keep the data.
func (s *eventStream) next() (name string, data []byte, err error) {
	defer source.MessageRead(s.body)
	id := s.lastID
	for {
		held := len(data)
		grown, err := readLine(s.reader, data, s.limit)
		if errors.Is(err, io.EOF) && held > 0 { // some servers leave out the last blank line
			return name, data, nil
		} else if err != nil {
			return "", nil, err
		}
		field, value, _ := bytes.Cut(bytes.TrimPrefix(grown[held:], []byte("\uFEFF")), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		data = grown[:held]
		switch string(field) {
		case "data":
			if held == 0 {
				data = value
			} else {
				data = append(append(data, '\n'), value...)
			}
		case "event":
			name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if millis, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				s.retry = time.Duration(millis) * time.Millisecond
			}
		case "":
			if len(grown) > held { // a comment
				continue
			}
			if s.lastID = id; held > 0 {
				return name, data, nil
			}
			name = ""
		}
	}
}

// nextMessage skips events of other kinds, such as keep-alives.
func (s *eventStream) nextMessage() ([]byte, error) {
	for {
		name, data, err := s.next()
		if err != nil || name == "" || name == "message" {
			return data, err
		}
	}
}
