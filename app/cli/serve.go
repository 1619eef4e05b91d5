package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"
	"time"

	"sluice/app"
	"sluice/app/api"
)

// process holds the flags that serve and dev share.
type process struct {
	LogLevel slog.Level `help:"Least level to log: debug, info, warn or error." default:"info"`
	Pprof    string     `help:"Serve Go's profiler on this loopback address." placeholder:"ADDR"`
}

type serveCommand struct {
	app.Config
	process
}

func (c *serveCommand) Run(ctx context.Context, setup setups) error {
	c.Log = slog.New(slog.NewJSONHandler(terminalSafeJSON{os.Stderr}, &slog.HandlerOptions{Level: c.LogLevel}))
	if err := c.run(ctx, c.Config, setup, func(*app.App) {}); err != nil {
		c.Log.Error("stopped", "error", err)
		return errReported
	}
	c.Log.Info("stopped")
	return nil
}

// run runs the app, and calls ready when the app is ready.
func (p process) run(ctx context.Context, cfg app.Config, setup setups, ready func(*app.App)) error {
	tuneGC()
	if err := p.serveProfiler(); err != nil {
		return err
	}
	a, err := app.New(cfg, setup...)
	if err != nil {
		return err
	}
	go func() {
		<-a.Ready()
		ready(a)
	}()
	return a.Run(ctx)
}

func (p process) serveProfiler() error {
	if p.Pprof == "" {
		runtime.MemProfileRate = 0 // linking the profiler has turned its sampling on
		return nil
	}
	if !api.IsLoopback(p.Pprof) {
		return fmt.Errorf("--pprof must be a loopback address, not %s", p.Pprof)
	}
	listener, err := net.Listen("tcp", p.Pprof)
	if err != nil {
		return fmt.Errorf("--pprof: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // ends with the process
	return nil
}
