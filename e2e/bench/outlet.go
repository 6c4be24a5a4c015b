package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
)

// gatewayToken is what the clients of another gateway send, since Queqiao checks a key too.
const gatewayToken = "bench"

// An outlet is where a bridge or a gateway serves MCP clients.
type outlet struct{ url, token string }

// writeGatewayConfig writes the form that tbxark/mcp-proxy reads.
func writeGatewayConfig(dir string, work workload, echoURL string) (path string, served outlet, err error) {
	type object = map[string]any
	self, selfErr := os.Executable()
	address, addressErr := freeAddress()
	server := object{"transportType": "streamable-http", "url": echoURL + "/http/0"}
	if work.transport == "stdio" {
		server = object{"command": self, "args": []string{echoCommand}}
	}
	data, err := json.Marshal(object{"mcpServers": object{"server0": server}, "mcpProxy": object{
		"addr": address, "baseURL": "http://" + address, "name": "bench", "version": "1", "type": "streamable-http",
		"options": object{"authTokens": []string{gatewayToken}},
	}})
	path = filepath.Join(dir, "gateway.json")
	return path, outlet{"http://" + address + "/server0/mcp", gatewayToken}, errors.Join(selfErr, addressErr, err, os.WriteFile(path, data, 0o600))
}

// queqiaoOutlet makes a key, and returns the outlet of the first endpoint.
func queqiaoOutlet(ctx context.Context, dataDir string) (outlet, error) {
	addresses, addressesErr := os.ReadFile(filepath.Join(dataDir, "addresses.json"))
	operator, operatorErr := os.ReadFile(filepath.Join(dataDir, "client.json"))
	if err := errors.Join(addressesErr, operatorErr); err != nil {
		return outlet{}, err
	}
	registry, err := rpc.Dial(gjson.GetBytes(addresses, "grpc").Str, nil, gjson.GetBytes(operator, "token").Str)
	if err != nil {
		return outlet{}, err
	}
	defer registry.Close()
	list, err := v1.NewEndpointServiceClient(registry).ListEndpoints(ctx, &v1.ListEndpointsRequest{})
	if err != nil {
		return outlet{}, err
	}
	key, err := v1.NewAccountServiceClient(registry).CreateKey(ctx, &v1.CreateKeyRequest{Name: "bench"})
	return outlet{"http://" + gjson.GetBytes(addresses, "http").Str + "/mcp/" + list.GetEndpoints()[0].GetId(), key.GetSecret()}, err
}

// An outletClient is one MCP client, with a session and a connection of its own.
type outletClient struct {
	x       *xiaozhi
	conn    net.Conn
	reader  *bufio.Reader
	head    string // of each request, without its length
	request []byte
	reply   bytes.Buffer
}

// connectClients gives each caller a client, which lasts until ctx ends. It fails until the outlet lists every server's tool.
func (x *xiaozhi) connectClients(ctx context.Context, to outlet) error {
	target, err := url.Parse(to.url)
	if err != nil {
		return err
	}
	x.clients = nil
	for range x.callers {
		conn, err := net.Dial("tcp", target.Host)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		c := &outletClient{x: x, conn: conn, reader: bufio.NewReader(conn), head: fmt.Sprintf(
			"POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n",
			target.Path, target.Host, to.token)}
		if err := c.handshake(); err != nil {
			return err
		}
		x.clients = append(x.clients, c)
	}
	return nil
}

func (c *outletClient) handshake() error {
	const version = "2025-06-18"
	header, err := c.post([]byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + version +
		`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`))
	if err != nil {
		return err
	}
	c.head += "Mcp-Protocol-Version: " + version + "\r\n"
	if session := header.Get("Mcp-Session-Id"); session != "" {
		c.head += "Mcp-Session-Id: " + session + "\r\n"
	}
	for _, rest := range []string{`"method":"notifications/initialized"}`, `"id":2,"method":"tools/list","params":{}}`} {
		if _, err := c.post([]byte(`{"jsonrpc":"2.0",` + rest)); err != nil {
			return err
		}
	}
	names, complete := c.x.findTools(gjson.GetBytes(c.reply.Bytes(), "result"))
	if !complete {
		return fmt.Errorf("the outlet lists %.300s", c.reply.Bytes())
	}
	c.x.tools.Store(&names)
	return nil
}

// write returns once the reply has been checked.
func (c *outletClient) write(frame []byte) error {
	_, err := c.post(frame)
	if err == nil {
		c.x.receive(c, c.reply.Bytes())
	}
	return err
}

// post leaves the response's body in c.reply.
func (c *outletClient) post(body []byte) (http.Header, error) {
	c.request = strconv.AppendInt(append(append(c.request[:0], c.head...), "Content-Length: "...), int64(len(body)), 10)
	c.request = append(append(c.request, "\r\n\r\n"...), body...)
	_ = c.conn.SetDeadline(time.Now().Add(replyTimeout)) // it fails only where the write does
	if _, err := c.conn.Write(c.request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.reply.Reset()
	if _, err = c.reply.ReadFrom(response.Body); err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %.300s", response.Status, c.reply.Bytes())
	}
	return response.Header, err
}
