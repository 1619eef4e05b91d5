package rabbitmq

import (
	"context"
	"net"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Config says how to reach the broker, and what to read.
type Config struct {
	URL                     string
	Exchange, Queue         string
	DeadExchange, DeadQueue string
	RoutingKeys             []string
}

// ValidURL reports whether the broker's address can be read. The library's own error would quote it.
func ValidURL(url string) bool {
	_, err := amqp.ParseURI(url)
	return err == nil
}

// Probe opens a connection, logs in and closes it.
func (c Config) Probe(ctx context.Context) error {
	conn, err := amqp.DialConfig(c.URL, amqp.Config{Dial: func(network, addr string) (net.Conn, error) {
		socket, err := (&net.Dialer{}).DialContext(ctx, network, addr)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() }) // the library takes no context
		}
		return socket, err
	}})
	if err != nil {
		return err
	}
	return conn.Close()
}
