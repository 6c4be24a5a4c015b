package limits_test

import (
	"errors"
	"io"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"

	"queqiao/e2e/harness"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func (b *bridge) addDialIn(t *testing.T, conn *grpc.ClientConn) (id, url string) {
	server := &v1.Server{Name: t.Name(), Kind: v1.ServerKind_SERVER_KIND_DIAL_IN}
	id = must(v1.NewServerServiceClient(conn).CreateServer(t.Context(), &v1.CreateServerRequest{Server: server})).GetId()
	return id, must(v1.NewDialInServiceClient(conn).IssueDialInUrl(t.Context(), &v1.IssueDialInUrlRequest{ServerId: id})).GetUrl()
}

// dial opens a socket that ends with the test. The error of a refusal is its text.
func dial(t *testing.T, url string) (*websocket.Conn, error) {
	conn, response, err := websocket.DefaultDialer.DialContext(harness.Context(t), url, nil)
	if response != nil {
		defer response.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, errors.New(string(must(io.ReadAll(response.Body))))
	} else if err != nil {
		return nil, err
	}
	t.Cleanup(func() { conn.Close() })
	return conn, nil
}

// serveSocket serves a dial-in socket until it closes.
func (s *server) serveSocket(conn *websocket.Conn, list lister) {
	var writing sync.Mutex
	for {
		_, frame, err := conn.ReadMessage()
		if err != nil {
			return
		}
		if request := gjson.ParseBytes(frame); request.Get("id").Exists() {
			go func() {
				reply := s.reply(nil, request, list)
				writing.Lock()
				defer writing.Unlock()
				_ = conn.WriteMessage(websocket.TextMessage, []byte(reply)) // the next read fails too
			}()
		}
	}
}

func (b *bridge) dialInLimits(user *harness.User) []limit {
	return []limit{
		{name: "dial-in sockets", under: 64, over: 1000, refusal: "64 sockets open", try: func(t *testing.T, count int) (err error) {
			_, url := b.addDialIn(t, user.Conn)
			for i := 0; i < count && err == nil; i++ {
				_, err = dial(t, url)
			}
			return err
		}},
		{name: "a dial-in page", under: 2 * mib, over: 33 * mib, refusal: "reply_too_large", try: func(t *testing.T, size int) (err error) {
			id, url := b.addDialIn(t, user.Conn)
			go b.server.serveSocket(must(dial(t, url)), paged(1, 1, size))
			harness.Eventually(t, func() error {
				if err = expectTools(t, user.Conn, &v1.Server{Id: id}, 1); cause.Of(err).GetCode() == "dial_in_offline" {
					return err
				}
				return nil
			})
			return err
		}},
	}
}
