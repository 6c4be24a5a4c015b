package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
)

// listenPlain serves Streamable HTTP at /http/<server> until ctx ends, and returns its URL. It knows only
// the HTTP that bridges send, because Go's server would take a sixth of the cores from them.
func (e *echoServer) listenPlain(ctx context.Context) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go e.servePlain(conn)
		}
	}()
	return "http://" + listener.Addr().String(), nil
}

// servePlain returns when the bridge closes the connection.
func (e *echoServer) servePlain(conn net.Conn) {
	defer conn.Close()
	reader := bufio.NewReaderSize(conn, 8<<10)
	var body, response []byte
	for {
		first, length, err := readHead(reader)
		if err != nil {
			return
		}
		body = slices.Grow(body[:0], length)[:length]
		if _, err := io.ReadFull(reader, body); err != nil {
			return
		}
		status, reply := "405 Method Not Allowed", []byte(nil)
		if server, isPost := strings.CutPrefix(strings.TrimSuffix(first, " HTTP/1.1\r\n"), "POST /http/"); isPost {
			if status, reply = "200 OK", e.answer(server, body); reply == nil {
				status = "202 Accepted"
			}
		}
		response = append(append(append(response[:0], "HTTP/1.1 "...), status...), "\r\nContent-Type: application/json\r\nContent-Length: "...)
		response = append(append(strconv.AppendInt(response, int64(len(reply)), 10), "\r\n\r\n"...), reply...)
		if _, err := conn.Write(response); err != nil {
			return
		}
	}
}

// readHead returns a request's first line and the length of its body.
func readHead(reader *bufio.Reader) (first string, length int, err error) {
	first, err = reader.ReadString('\n')
	for err == nil {
		var line []byte
		line, err = reader.ReadSlice('\n')
		name, value, isHeader := bytes.Cut(line, []byte(":"))
		if !isHeader {
			break
		}
		if bytes.EqualFold(name, []byte("Content-Length")) {
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
	}
	return first, length, err
}
