package app

import "context"

// Tracing says where traces go.
type Tracing struct{}

func (a *App) startTracing(context.Context) (stop func(), err error) { return func() {}, nil }
