// Package app is Sluice as a library: the whole pipeline, with handlers and signals of your own.
//
// A handler reads a Kafka topic, and gets a consumer group, retries, deduplication, metrics and dead
// letters from Sluice. A signal is a Go function that rules read as a feature. Add both in a [Setup]:
//
//	func setup(a *app.App) {
//		app.Register(a, app.Handler[app.Event]{
//			Name:  "receipts",
//			Topic: a.Topics().DecidedTopic,
//			Handle: func(ctx context.Context, e app.Event) error {
//				return sendReceipt(ctx, e.Order.Email, e.Order.ID)
//			},
//		})
//	}
//
// Most programs then call cli.Main(setup), from package sluice/app/cli, and so have every command
// and flag of sluice. To run Sluice inside another program, call [New] and [App.Run] instead.
// Package sluice/app/apptest tests handlers and signals.
package app

import (
	"context"
	"log/slog"
	"net"

	"github.com/jmoiron/sqlx"

	"sluice/app/internal/server"
)

// App is one Sluice process. Make one with [New].
type App server.Server

// Setup adds handlers and signals to an App. It is called before any server
// has been reached, so work that needs one belongs in a handler's Start.
type Setup = func(*App)

// New checks the configuration, takes the HTTP port and calls the setups. It needs no server to be up.
func New(cfg Config, setups ...Setup) (*App, error) {
	s, err := server.New(cfg)
	if err != nil {
		return nil, err
	}
	a := (*App)(s)
	for _, setup := range setups {
		setup(a)
	}
	return a, nil
}

// Run serves until ctx ends, then finishes what is in flight and closes the App. Call it once.
//
// It waits for a server that is down. It returns an error if a server refuses it,
// or if a handler or a signal was registered wrongly; that error names each mistake.
func (a *App) Run(ctx context.Context) error { return a.server().Run(ctx) }

// Addr is where the App serves HTTP. It has the port that was chosen if Listen asked for port 0.
func (a *App) Addr() net.Addr { return a.server().Addr() }

// Ready is closed once Run has reached the servers, started the handlers and opened the API.
// It stays open if Run fails before that.
func (a *App) Ready() <-chan struct{} { return a.server().Ready() }

// DB is Sluice's pool of connections to PostgreSQL, which handlers may use for tables of their own.
func (a *App) DB() *sqlx.DB { return a.server().DB() }

// Log is the App's logger.
func (a *App) Log() *slog.Logger { return a.server().Log() }

// Topics returns the names of Sluice's topics and of its scoring group, as they are configured.
func (a *App) Topics() Topics { return a.server().Topics() }

func (a *App) server() *server.Server { return (*server.Server)(a) }
