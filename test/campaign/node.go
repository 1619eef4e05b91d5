//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"sluice/test/rig"
)

// node is a Sluice process that keeps its address through restarts.
type node struct {
	program    rig.Program
	dir, addr  string
	name       target
	starts     int
	process    *rig.Process // nil while it is down
	misconduct error        // exits that no fault explains
}

func (n *node) logName() string { return fmt.Sprintf("%s-%03d", n.name, n.starts) }

func (n *node) start(ctx context.Context) error { return n.launch(ctx, (*rig.Process).AwaitReady) }

// startHeld starts on a restored database, where /ready fails until the repair.
func (n *node) startHeld(ctx context.Context) error {
	return n.launch(ctx, func(p *rig.Process, ctx context.Context) error {
		return p.Await(ctx, func(context.Context) error {
			if !strings.Contains(p.Log(), "scoring is held back") {
				return errors.New("scoring is not held")
			}
			return nil
		})
	})
}

func (n *node) launch(ctx context.Context, await func(*rig.Process, context.Context) error) error {
	n.starts++
	process, err := n.program.StartAt(n.addr, n.dir, n.logName(), "serve")
	if err != nil {
		return err
	}
	n.process = process
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	return await(process, ctx)
}

// killed is the exit code of a process that a signal ended.
const killed = -1

func (n *node) kill() { n.end((*rig.Process).Kill, killed) }

func (n *node) stop() { n.end((*rig.Process).Stop, 0) }

// end notes a bad exit and lets the campaign go on, as a supervisor would.
func (n *node) end(how func(*rig.Process) error, wantCode int) {
	if n.process == nil {
		return
	}
	err := how(n.process)
	if code := n.process.ExitCode(); err == nil && code != wantCode {
		err = fmt.Errorf("%s exited with code %d; see its log", n.logName(), code)
	}
	n.process, n.misconduct = nil, errors.Join(n.misconduct, err)
}

func (n *node) freeze(span time.Duration) error {
	if err := n.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	time.Sleep(span)
	return n.signal(syscall.SIGCONT)
}

func (n *node) signal(signal syscall.Signal) error {
	if n.process == nil {
		return os.ErrProcessDone
	}
	return syscall.Kill(n.process.PID(), signal)
}
