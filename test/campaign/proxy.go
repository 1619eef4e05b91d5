//go:build unix

package main

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"sluice/app/embedded/child"
)

// proxy relays connections to one server. It cuts a connection only when the
// server has answered, which is when a retry can do the work twice.
type proxy struct {
	net.Listener
	cutting atomic.Pointer[cut]
	dropped atomic.Int64
}

type cut struct{ from, until time.Time }

func newProxy(server string) (*proxy, error) {
	listener, err := net.Listen("tcp", child.Loopback(0))
	if err != nil {
		return nil, err
	}
	p := &proxy{Listener: listener}
	p.cutting.Store(new(cut))
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, server)
		}
	}()
	return p, nil
}

// cut has each connection that is open now lose its next reply, if that comes in time.
func (p *proxy) cut(within time.Duration) { p.cutting.Store(&cut{time.Now(), time.Now().Add(within)}) }

func (p *proxy) relay(client net.Conn, addr string) {
	defer client.Close()
	opened := time.Now()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client) // however it ends, the client is gone
		_ = server.Close()
	}()
	for reply := make([]byte, 64<<10); ; {
		n, err := server.Read(reply)
		if err != nil {
			return
		}
		if c := p.cutting.Load(); opened.Before(c.from) && time.Now().Before(c.until) {
			p.dropped.Add(1)
			return
		}
		if _, err := client.Write(reply[:n]); err != nil {
			return
		}
	}
}
