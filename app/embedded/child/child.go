// Package child runs a server as a child process. The server gets no signals
// from the terminal, and is ended if this process dies.
package child

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	pollInterval = 10 * time.Millisecond
	readyTimeout = 5 * time.Minute // Crash recovery can be slow.
	probeTimeout = 3 * time.Second
	stopTimeout  = time.Minute
	crashTimeout = 10 * time.Second
)

// Account is an operating-system user.
type Account struct{ UID, GID int }

// Spec says how to run one server.
type Spec struct {
	// Dir holds Name.log, Name.pid and Name.lock. The caller must be its only
	// user: a server found running there is taken for an orphan and ended.
	Dir, Name string
	Cmd       *exec.Cmd
	// As is the user to run as; nil is the current one.
	As *Account
	// StopSignal asks for a clean shutdown, CrashSignal for an immediate one.
	StopSignal, CrashSignal syscall.Signal
	// Prepare, if set, runs after the previous server has exited and before the new
	// one starts. It is given the previous process id, or 0 if there was none.
	Prepare func(previousPID int) error
	// Log, if set, gets an error when the server exits unexpectedly.
	Log *slog.Logger
}

func (s Spec) path(ext string) string { return filepath.Join(s.Dir, s.Name+ext) }

// Process is a started server.
type Process struct {
	spec    Spec
	serving atomic.Bool
	exited  chan struct{}
}

// Start runs the server, after ending any that an earlier owner left behind.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	lock, previousPID, err := acquireLock(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if spec.Prepare != nil {
		if err := spec.Prepare(previousPID); err != nil {
			return nil, err
		}
	}
	output, err := openLog(spec.path(".log"))
	if err != nil {
		return nil, err
	}
	defer output.Close()

	cmd := spec.Cmd
	cmd.Stdout, cmd.Stderr = output, output
	cmd.ExtraFiles = append(cmd.ExtraFiles, lock)
	cmd.SysProcAttr = attributes(spec.As, spec.CrashSignal)

	p := &Process{spec: spec, exited: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Name, err)
	}
	if err := writePIDFile(spec, p.PID()); err != nil {
		return nil, errors.Join(err, p.Kill())
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// Linux sends the parent-death signal when the starting thread ends, not
	// the process, so that thread is held for as long as the child lives.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	err := p.spec.Cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = p.spec.Cmd.Wait() // ProcessState says how it ended.
	if p.serving.Load() && p.spec.Log != nil {
		p.spec.Log.Error("an embedded server exited; restart Sluice to bring it back",
			"server", p.spec.Name, "status", p.spec.Cmd.ProcessState.String(), "log", p.spec.path(".log"))
	}
	close(p.exited)
}

// Output runs a short-lived helper program and returns what it printed.
func Output(cmd *exec.Cmd, as *Account) (string, error) {
	runtime.LockOSThread() // As in run.
	defer runtime.UnlockOSThread()

	cmd.SysProcAttr = attributes(as, syscall.SIGKILL)
	cmd.WaitDelay = crashTimeout
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, text)
	}
	return text, nil
}

// Await returns once probe succeeds. On any error the server is gone.
func (p *Process) Await(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for pause := pollInterval; ; pause = min(pause+pollInterval, 10*pollInterval) {
		attempt, cancel := context.WithTimeout(ctx, probeTimeout)
		err := probe(attempt)
		cancel()
		if err == nil {
			p.serving.Store(true)
			return nil
		}
		select {
		case <-p.exited:
			return p.failure(fmt.Errorf("exited while starting (%s)", p.spec.Cmd.ProcessState))
		case <-ctx.Done():
			return errors.Join(p.failure(fmt.Errorf("is not ready: %w: %w", ctx.Err(), err)), p.Kill())
		case <-time.After(pause):
		}
	}
}

func (p *Process) failure(err error) error {
	path := p.spec.path(".log")
	return fmt.Errorf("%s %w; %s ends:\n%s", p.spec.Name, err, path, tail(path))
}

// PID is the server's process id.
func (p *Process) PID() int { return p.spec.Cmd.Process.Pid }

// Stop shuts the server down cleanly and waits for it. A server that has
// already exited is not an error.
func (p *Process) Stop() error { return p.end(p.spec.StopSignal, stopTimeout) }

// Kill ends the server as a crash would, and waits for it.
func (p *Process) Kill() error { return p.end(p.spec.CrashSignal, crashTimeout) }

func (p *Process) end(signal syscall.Signal, timeout time.Duration) error {
	p.serving.Store(false)
	process := p.spec.Cmd.Process
	if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop %s: %w", p.spec.Name, err)
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(timeout):
		_ = process.Kill() // Fails only if it has just exited.
		<-p.exited
		return fmt.Errorf("%s did not stop within %s and was killed", p.spec.Name, timeout)
	}
}

// openLog keeps one earlier log, which is the one that explains a crash.
func openLog(path string) (*os.File, error) {
	if err := os.Rename(path, path+".1"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

func tail(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}
