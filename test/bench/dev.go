package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

func devInNewFolder(ctx context.Context, t *turn) (result, error) {
	data := filepath.Join(t.dir, t.name)
	r, err := t.dev(ctx, data)
	return r, errors.Join(err, os.RemoveAll(data))
}

func devInExistingFolder(ctx context.Context, t *turn) (result, error) {
	data, err := buildFixture(t, "dev", func() (string, error) {
		data := filepath.Join(t.dir, t.name)
		_, err := t.dev(ctx, data)
		return data, err
	})
	if err != nil {
		return result{}, err
	}
	return t.dev(ctx, data)
}

// dev times the command until /ready says so, and stops it as Ctrl-C would.
func (t *turn) dev(ctx context.Context, data string) (result, error) {
	start := time.Now()
	if err := t.start(t.build.Program, t.withRules("dev", "--kafka-port=0", "--data", data)...); err != nil {
		return result{}, err
	}
	err := t.last().AwaitReady(ctx)
	r := result{count: 1, elapsed: time.Since(start)}
	return r, errors.Join(err, t.last().Stop())
}
