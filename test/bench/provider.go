package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
)

// provider stands in for a payment service, and completes every charge at once.
// Like caller, it works on raw connections to leave the CPU to Sluice.
type provider struct {
	listener net.Listener

	mu       sync.Mutex
	requests map[string]int // by order id
}

func startProvider() (*provider, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &provider{listener: listener, requests: map[string]int{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(conn)
		}
	}()
	return p, nil
}

func (p *provider) url() string { return "http://" + p.listener.Addr().String() }

func (p *provider) close() error { return p.listener.Close() }

// serve answers a connection's requests until it is closed, or one is not a charge.
func (p *provider) serve(conn net.Conn) {
	defer conn.Close()
	const completed = `{"status":"completed","reference":"stand-in"}`
	reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(completed), completed)
	reader := bufio.NewReader(conn)
	var body bytes.Buffer
	for {
		req, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		body.Reset()
		if _, err := body.ReadFrom(req.Body); err != nil {
			return
		}
		var charge struct {
			OrderID string `json:"order_id"`
		}
		if err := json.Unmarshal(body.Bytes(), &charge); err != nil {
			return
		}
		p.mu.Lock()
		p.requests[charge.OrderID]++
		p.mu.Unlock()
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

// checkChargedOnce fails unless there was exactly one request for each of the orders, and none for any other.
func (p *provider) checkChargedOnce(ids []string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		if p.requests[id] != 1 {
			return fmt.Errorf("order %s was charged %d times", id, p.requests[id])
		}
	}
	if len(p.requests) != len(ids) {
		return fmt.Errorf("%d orders were confirmed, but %d were charged", len(ids), len(p.requests))
	}
	return nil
}
