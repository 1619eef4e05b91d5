package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// caller posts to one path on one connection. The load shares its cores with
// the contender, and net/http's client would cost as much as the server does.
type caller struct {
	conn    net.Conn
	replies *bufio.Reader
	head    string
	request []byte
	reply   bytes.Buffer
}

// callers runs work on each of n connections.
func (t *turn) callers(ctx context.Context, n int, path string, work func(context.Context, *caller) error) error {
	host := strings.TrimPrefix(t.api.URL, "http://")
	head := "POST " + path + " HTTP/1.1\r\nHost: " + host + "\r\nContent-Type: application/json\r\n"
	if t.api.APIKey != "" {
		head += "Authorization: Bearer " + t.api.APIKey + "\r\n"
	}
	all, ctx := errgroup.WithContext(ctx)
	for range n {
		all.Go(func() error {
			conn, err := net.Dial("tcp", host)
			if err != nil {
				return err
			}
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			if err := conn.SetDeadline(time.Now().Add(2*t.Turn + stallTimeout)); err != nil {
				return err
			}
			return work(ctx, &caller{conn: conn, replies: bufio.NewReader(conn), head: head})
		})
	}
	return all.Wait()
}

// post is send, and fails unless the answer has the wanted status.
func (c *caller) post(headers string, body []byte, want int) error {
	status, err := c.send(headers, body)
	if err == nil && status != want {
		err = fmt.Errorf("a request was answered with %d, not %d: %.300s", status, want, &c.reply)
	}
	return err
}

// send makes one request, and leaves the answer's body in c.reply. Each of the extra headers ends with its CRLF.
func (c *caller) send(headers string, body []byte) (status int, err error) {
	c.request = fmt.Appendf(c.request[:0], "%s%sContent-Length: %d\r\n\r\n", c.head, headers, len(body))
	c.request = append(c.request, body...)
	if _, err := c.conn.Write(c.request); err != nil {
		return 0, err
	}
	resp, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	c.reply.Reset()
	_, err = c.reply.ReadFrom(resp.Body)
	return resp.StatusCode, err
}
